# Minutes hold the register as it was read.
usage_1m,device_id=meter-1 total=100 2025-07-01T10:03Z
usage_1m,device_id=meter-1 total=101 2025-07-01T10:04Z
usage_1m,device_id=meter-1 total=103 2025-07-01T10:05Z
usage_1m,device_id=meter-1 total=110 2025-07-01T10:09Z
usage_1m,device_id=meter-1 total=114 2025-07-01T10:12Z

# Windows hold its rise, so they add up to 14. The reading at 10:05 closes the window before it.
usage_5m,device_id=meter-1 total=3,samples=2i 2025-07-01T10:00Z
usage_5m,device_id=meter-1 total=7,samples=2i 2025-07-01T10:05Z
usage_5m,device_id=meter-1 total=4,samples=1i 2025-07-01T10:10Z

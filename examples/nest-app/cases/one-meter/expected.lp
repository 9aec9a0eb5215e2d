usage_15m,device_id=meter-1 samples=2i,usage=0.75 2025-07-01T10:00Z
usage_1m,device_id=meter-1 usage=0.25 2025-07-01T10:00Z
usage_1m,device_id=meter-1 usage=0.5 2025-07-01T10:01Z

# The deltas of a minute add up across files, and a correction on the minute replaces its reading.
usage_1m,device_id=fast usage=7 2025-07-01T10:00:00Z
usage_1m,device_id=restamped usage=7 2025-07-01T10:00:00Z
usage_5m,device_id=fast samples=1i,usage=7 2025-07-01T10:00:00Z
usage_5m,device_id=restamped samples=1i,usage=7 2025-07-01T10:00:00Z

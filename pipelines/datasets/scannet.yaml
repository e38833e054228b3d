# ScanNet v2. Whether boxes turn and are completed is recorded in the scenes file, on import.

"""The fault campaign. From the top of a clone: python -m benchmarks.faults --help"""

"""Times evofuse beside its peers: `python -m benchmarks [NAME ...] [--json FILE]`."""

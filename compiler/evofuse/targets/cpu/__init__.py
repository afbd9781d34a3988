"""The CPU target: lanes, threads and an object file."""

"""A stand-in for a GPU and its driver, which runs PTX on this machine and is strict about it."""

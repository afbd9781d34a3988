"""Running compiled code on a CPU or a GPU."""

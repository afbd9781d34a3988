"""What the targets must know about a kernel to choose its shape."""

"""Passes over the graph and over kernels."""

"""Tracing the `evolve` loop, and what a run reports after it."""

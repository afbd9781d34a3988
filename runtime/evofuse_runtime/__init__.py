"""Loads a compiled experiment, runs it and keeps its results."""

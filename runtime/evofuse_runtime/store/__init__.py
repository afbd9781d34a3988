"""Compiled files, run folders and checkpoints."""

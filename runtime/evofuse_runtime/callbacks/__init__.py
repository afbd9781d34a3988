"""Calling a user's Python functions."""

"""What is read out of a run: populations, the history and the result."""

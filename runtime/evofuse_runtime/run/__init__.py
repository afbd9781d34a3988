"""A run: its session, its state between generations, and the loop that takes it to its end."""

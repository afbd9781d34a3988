"""The rule of each operator."""

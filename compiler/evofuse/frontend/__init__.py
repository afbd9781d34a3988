"""From source text to the graph dialects."""

"""From the tree to the graph dialects."""

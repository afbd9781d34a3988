"""From text to a tree of `ast` nodes."""

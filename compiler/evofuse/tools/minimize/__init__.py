"""`minimize` and `maximize`: a whole search in one call."""

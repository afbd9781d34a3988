"""Running on the workers of a Ray cluster, which need nothing of evofuse but this package."""

"""The order of the passes, the options of a compile, and its cache."""

"""Types, ops and their checks."""

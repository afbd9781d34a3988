"""The kinds of genome, as Python sees them."""

"""How each kind of genome is stored."""

"""The kinds of genome. `kind.py` is the interface, and the rest of the compiler knows a kind only through it."""

"""The built-in names. Importing a module registers its own."""

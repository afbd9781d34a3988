"""The rules that belong to one kind of genome."""

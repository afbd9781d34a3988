"""Populations as columns and a pool of genomes, on which every operator is lowered."""

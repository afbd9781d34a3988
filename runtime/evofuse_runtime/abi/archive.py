"""Where the runtime finds an archive's settings, and what it calls its figures."""

BEHAVIOUR = "behaviour"  # Followed by a number, a column of a population.
CELL = "cell"  # The column that an archive gets when it is read, and its empty cells are left out.
COVERAGE, QD_SCORE = "coverage", "qd_score"  # Columns of the history.

# Buffers of float64, of which an archive has one: a grid's lowest and highest corner, or a row for each centroid.
BOUNDS, CENTROIDS = "archive.bounds", "archive.centroids"
OFFSET = "archive.offset"

# One int64: the generation for which the code has prepared its free rows and the other half of the archive, or -1.
READY_FOR = "archive.ready_for"


def behaviour(axis: int) -> str:
    return f"{BEHAVIOUR}{axis}"

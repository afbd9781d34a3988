"""The names by which the runtime and an experiment's PTX meet. Every entry takes (arena, scratch, one int64)."""

# On one thread: the first is given the last generation to run, and the second ends each generation.
BEGIN, COUNT = "evofuse_begin", "evofuse_count"

LAST_GENERATION = "cuda.last_generation"
GOES_ON = "cuda.goes_on"  # Whether another generation is due. If not, the launches of `step` do nothing.


def entry_of(kernel: str) -> str:
    """This entry is given the round."""
    return f"evofuse_{kernel}"

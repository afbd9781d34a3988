"""What every contender provides: a function that sets a workload up and returns a Trial."""

from collections.abc import Callable
from typing import NamedTuple


class Sample(NamedTuple):
    work: float  # simulation steps made, or populations evaluated
    reached: float | None = None  # the fitness or the like, to show that the contenders did the same job
    seconds: float | None = None  # only from a contender that times itself


Trial = Callable[[], Sample]

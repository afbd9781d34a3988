"""What a run needs from the hardware that it runs on."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np


class Device(Protocol):
    """One experiment's code and arena, which starts as zeros."""

    def read(self, buffer: str, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Elements of a buffer. They may be a view, which the next `run` changes."""

    def read_later(self, size: int, read: Callable[[], list[np.ndarray]]) -> Sequence[np.ndarray]:
        """What `read` would give now, by reading `size` bytes. It may be put off until the arrays are used."""

    def write(self, buffer: str, values: np.ndarray | float, start: int = 0) -> None: ...

    def run(self, phase: str, last_generation: int = 0, answer: Callable[[], None] = lambda: None) -> None:
        """Runs a phase. `step` is repeated up to `last_generation`, a fault, or the pipeline's own stop.

        It calls `answer` after each launch that has asked for a Python function.
        """

    def forget(self, buffer: str, start: int, stop: int) -> None:
        """Tells that these elements will be written before they are next read."""

    def interrupt(self) -> None:
        """Makes a `run` on another thread end soon, and later ones at once, until the fault is cleared."""

    def close(self) -> None: ...

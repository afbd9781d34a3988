"""Numbers that operators keep from one generation to the next."""

import itertools
import math
from dataclasses import dataclass, field

from evofuse.builder.control import Var
from evofuse.builder.ops import F64
from evofuse.builder.scalar import Scalar


@dataclass
class Memory:
    """The loop carries each of `cells`, and logs those in `columns` beside the user's own `logs`."""

    logs: list[str]
    wanted: dict[str, Scalar] = field(default_factory=dict)  # Each cell that was asked for, with its first value.
    cells: dict[str, Var] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)

    def cell(self, name: str) -> Var:
        """A float64 that is NaN until it is first set. The name must be one that no variable can have."""
        self.wanted[name] = Scalar(math.nan, F64)
        return self.cells.get(name) or Var(self.wanted[name])

    def log(self, name: str, column: str) -> None:
        """Makes a cell a column of the history, which gets a number if its name is taken."""
        if name not in self.columns:
            candidates = itertools.chain([column], (f"{column}_{number}" for number in itertools.count(2)))
            self.columns[name] = next(free for free in candidates if free not in (*self.logs, *self.columns.values()))

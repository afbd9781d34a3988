"""Values that operators keep from one generation to the next."""

import ast
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

from evofuse.builder.control import Var
from evofuse.builder.ops import F64
from evofuse.builder.scalar import Scalar
from evofuse.frontend.tracing.joins import Storage, join
from evofuse.frontend.tracing.values import PopulationValue, Value
from evofuse_runtime.abi.manifest import CONDITION


@dataclass(frozen=True)
class Grouping:
    """How `ga.evaluate_groups` draws. Each population is scored at one of `sites`, and this one's is number `side`."""

    populations: tuple[PopulationValue, ...]
    sizes: tuple[int | None, ...]
    rounds: int
    sites: tuple[int, ...] = ()
    side: int = 0


@dataclass(frozen=True)
class Scorer:
    """The functions that an evaluation was given. `calls` led to it through `helpers`, and the last is its own."""

    calls: tuple[ast.AST, ...]
    helpers: tuple[ast.AST, ...]
    functions: dict[str, Value]
    grouping: Grouping | None = None


@dataclass
class OperatorState:
    """The loop carries each of `cells`, and logs those in `columns` beside the user's own `logs`."""

    logs: list[str]
    scorers: dict[int, Scorer] = field(default_factory=dict)  # By the site of each evaluation.
    evolving: Callable[[], Value] = lambda: None  # What the loop's variable holds now.
    wanted: dict[str, Callable[[], Value]] = field(default_factory=dict)  # What makes the first value of each cell.
    cells: dict[str, Storage] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    stop_reasons: list[str] = field(default_factory=lambda: [CONDITION])  # A reason's code is its place, from 1.
    logged: dict[str, Var] = field(default_factory=dict)  # What this generation has logged so far.
    stop: Var | None = None  # The code of the first reason to stop that a function has given in this generation.

    def storage(self, name: str, first: Callable[[], Value]) -> Storage:
        """Room that holds `first()` until something is put there. The name must be one that no variable can have."""
        self.wanted[name] = first
        if name in self.cells:
            return self.cells[name]
        fresh = Storage(join([value := first()]))
        fresh.put(value)
        return fresh

    def cell(self, name: str) -> Var:
        """A float64 that is NaN until it is first set."""
        return self.storage(name, lambda: Scalar(math.nan, F64)).number

    def number_columns(self) -> None:
        """Anew, since a function may have logged under a name after an operator took it."""
        columns, self.columns = self.columns, {}
        for name, column in columns.items():
            self.log(name, column)

    def log(self, name: str, column: str) -> None:
        """Makes a cell a column of the history, which gets a number if its name is taken."""
        if name not in self.columns:
            candidates = itertools.chain([column], (f"{column}_{number}" for number in itertools.count(2)))
            self.columns[name] = next(free for free in candidates if free not in (*self.logs, *self.columns.values()))

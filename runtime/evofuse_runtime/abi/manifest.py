"""What the compiler tells the runtime about a compiled experiment.

All of a run's memory is one arena, in which each buffer has a fixed place. A run is the launches of `setup`, then
those of `step` once for each generation, then those of `finish`.
"""

import dataclasses
import types
import typing
from dataclasses import dataclass, field
from typing import Any

from evofuse_runtime.abi.faults import CODES_OF_OLD_MESSAGES, FaultCode
from evofuse_runtime.errors import Span

UNRECORDED = "0.1.0"  # The release whose files do not name it.

PHASES = ("setup", "step", "finish")

# Buffers of one int64 that every experiment has.
SEED = "seed"
GENERATION = "generation"  # The last one that was completed. Kernels read it; whoever runs them counts it up.
LIMIT = "limit"  # The number of generations that the pipeline asks for, or -1.
STOPPED = "stopped"  # 0, or the place in `stop_reasons`, from 1, of why `stop when` has held.
CONDITION = "condition"  # The reason of a `stop when` that gives none.
EVALUATIONS = "evaluations"  # Written by `finish`.

# Three int64: the state, then the individual and the float64 bits of the value that the message shows.
FAULT = "fault"
HEALTHY, INTERRUPTED = 0, -1  # Any other state is one more than an index into `sites`.

# Code for one island of several reads its number here. At a migration it fills its share of each buffer that begins
# with `MAIL` and the call's site, and then stops with the fault `AWAITS_MIGRANTS`, unless the buffer
# `DELIVERED` and the site holds the generation.
ISLAND, MAIL, DELIVERED = "island", "mail.", "delivered."
OWN = "own "  # Begins the columns of such an island's history, but for those that the pipeline logs.

# One int64: after a launch that `pauses`, one more than the index in `calls` of the function to call.
ASKED = "host.asked"
SCORES = "scores"  # The kind of `ValueLayout` of what a fitness function returns.

# What every loop carries, under names that no variable can have.
CHAMPION, EVALUATION_COUNT = "best ever", "evaluation count"

# The columns of a population. `OBJECTIVE` is followed by a number.
ROW, FRONT, VIOLATION, OBJECTIVE = "row", "front", "violation", "objective"

# A ring of float64 rows, one for each generation.
HISTORY = "history"
HISTORY_ROWS = 4096


def objective(number: int) -> str:
    """The column of a population that holds this objective."""
    return f"{OBJECTIVE}{number}"


def statistic(name: str, number: int, objectives: int) -> str:
    """The history's column for a statistic of one objective, such as `best`, or `best1` if there are several."""
    return f"{name}{number}" if objectives > 1 else name


def best_columns(directions: tuple[str, ...]) -> dict[str, str]:
    """The history's column for the best value of each objective, with that objective's direction."""
    return {statistic("best", number, len(directions)): way for number, way in enumerate(directions)}


@dataclass(frozen=True)
class Slot:
    offset: int
    dtype: str
    length: int


@dataclass(frozen=True)
class Param:
    """`kind` is bool, int, float, str, array, path or function. With a `buffer`, a new value needs no compile.

    `default` is None if the pipeline computes it. `value` is what it was compiled with, or None for the default.
    """

    name: str
    kind: str
    default: Any
    value: Any
    buffer: str | None


@dataclass(frozen=True)
class Input:
    """Data that a pipeline reads from `path`, or from wherever `param` points.

    Other data fits if its arrays have these shapes and dtypes and, where compiling looked at them, this `digest`.
    """

    kind: str
    path: str | None
    param: str | None
    span: Span
    arrays: dict[str, tuple[str, tuple[int, ...]]]
    buffers: dict[str, str]
    rows: int | None = None
    digest: str | None = None
    options: dict[str, Any] = field(default_factory=dict)  # What the pipeline says of a table's layout.


@dataclass(frozen=True)
class Site:
    """A check in a kernel. `{}` in the message stands for a value."""

    span: Span
    message: str
    help: str
    code: FaultCode


@dataclass(frozen=True)
class Launch:
    """A kernel over `items`, `rounds` times in a row, if the int64 in the buffer `guard` is not 0.

    `width` is how many items share a vector or, on a GPU, how many threads share an item.
    """

    kernel: str
    items: int
    rounds: int = 1
    guard: str | None = None
    span: Span | None = None
    width: int = 1
    strategy: str = ""
    grid: tuple[int, int] = (1, 1)  # On a GPU: the blocks, and the threads in each.
    pauses: bool = False
    reason: str = ""  # Why it has no better strategy.
    item_width: int = 1  # The lanes or threads that share the work of one item.
    loops: tuple[str, ...] = ()  # Neighbouring launches repeat while a buffer that they all name here is not 0.
    merged: str = ""  # On a GPU: the launch in which one block runs this kernel and its neighbours.
    host_loops: int = 0  # How many of the `loops` are around that launch. The block repeats the others.


@dataclass(frozen=True)
class ValueLayout:
    """How to read a value: an array, a text, a choice of `labels`, a tuple, a record, a constant, or a kind of genome.

    An array's `lengths` name the buffers that hold those of its dimensions that are -1.
    """

    kind: str
    buffer: str = ""
    dtype: str = ""
    shape: tuple[int, ...] = ()
    lengths: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    parts: dict[str, "ValueLayout"] = field(default_factory=dict)
    constant: str | None = None
    network: dict[str, Any] = field(default_factory=dict)  # The settings of a network.
    offset: int = 0  # Where its genes begin in each row, since like fields of a record share a buffer.
    symbols: dict[str, Any] = field(default_factory=dict)  # What the nodes of a tree or a formula stand for.
    items: dict[str, "ValueLayout"] = field(default_factory=dict)  # The fields of each item of a list.


@dataclass(frozen=True)
class PopulationLayout:
    """A population. Individual i is entry i of each column: `row`, `objective0` and so on, and perhaps `violation`.

    Its genes are in the row `row[i]` of each buffer in `genome`. Those have `capacity` rows, and are shared by all
    populations with this genome.
    """

    count: int
    capacity: int
    genome: ValueLayout
    columns: dict[str, str]
    directions: tuple[str, ...]
    islands: int = 1  # They stand one after another, and `count` is of them all.
    cells: tuple[int, ...] = ()  # Only of an archive: the shape of its cells. An empty one has a NaN fitness.


@dataclass(frozen=True)
class HostCall:
    """A call of the Python function in `param`. The buffers of each value have one row for each of `count`."""

    param: str
    span: Span
    count: int
    arguments: tuple[ValueLayout, ...]
    answer: ValueLayout
    batch: bool
    cache: bool
    where: str = ""  # A buffer that is 0 for each row to skip.
    group_sizes: tuple[int, ...] = ()  # The `arguments` are passed in lists of these lengths. 0 is one, without a list.


@dataclass(frozen=True)
class Manifest:
    """`carried` and `populations` are the loop's whole state, by name.

    Each of their buffers is double, and copy `generation % 2` is current. A generation writes only the other
    copy and rows that no one refers to, so the state is whole whenever a run ends. `pinned` are the populations from
    before the loop that it still reads, and that hold on to their rows.
    """

    target: str
    triple: str
    cpu: str
    features: tuple[str, ...]
    arena_bytes: int
    scratch_bytes: int  # For each thread of a CPU; for a whole GPU.
    buffers: dict[str, Slot]
    launches: dict[str, tuple[Launch, ...]]
    sites: tuple[Site, ...]
    sources: dict[str, str]  # The text of each file, the pipeline's own first.
    params: dict[str, Param]
    inputs: tuple[Input, ...]
    columns: tuple[str, ...]
    outputs: dict[str, ValueLayout]
    carried: dict[str, str]
    populations: dict[str, PopulationLayout]
    pinned: tuple[PopulationLayout, ...]
    last: PopulationLayout | None
    winners: (
        PopulationLayout | None
    )  # The best individual, or the last population with a column `front`, 1 on the first.
    calls: tuple[HostCall, ...] = ()
    fitness_changes: bool = False  # Scores from different generations cannot be compared, so the best is the latest.
    score_params: tuple[str, ...] = ()  # The params on which a carried score may depend.
    fitness_call: int | None = None  # Which of `calls` gives the last population its scores, if one alone does.
    release: str = UNRECORDED  # That of the compiler.
    # Each name that was sought on the search path, such as `algorithms/cma_es.ga`, and which of `sources` it is.
    imports: dict[str, str | None] = dataclasses.field(default_factory=dict)
    stop_reasons: tuple[str, ...] = (CONDITION,)
    stop_params: tuple[str, ...] = ()  # The params that a `stop when` may read.
    one_block_slowdown: float | None = None  # About how many times as long a generation takes in one block of a GPU.

    @property
    def can_overflow(self) -> bool:
        """Whether a genome may outgrow its row."""
        return any(site.code == FaultCode.CAPACITY for site in self.sites)

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @staticmethod
    def from_json(content: dict[str, Any]) -> "Manifest":
        sites = [
            {"code": CODES_OF_OLD_MESSAGES.get(site["message"], FaultCode.CHECK)} | site for site in content["sites"]
        ]
        return _build(Manifest, content | {"sites": sites})


def current_value(param: Param) -> Any:
    return param.default if param.value is None else param.value


def fields(genome: ValueLayout) -> list[ValueLayout]:
    return list(genome.parts.values()) or [genome]


def stride_of(described: Manifest, layout: PopulationLayout, field: ValueLayout) -> int:
    return described.buffers[field.buffer].length // layout.capacity


def _build(kind: Any, content: Any) -> Any:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if content is None:
        return None
    if kind == "ValueLayout" or dataclasses.is_dataclass(kind):
        record: Any = ValueLayout if kind == "ValueLayout" else kind
        # A field that an earlier release did not write takes its default.
        written = [part for part in dataclasses.fields(record) if part.name in content]
        return record(**{part.name: _build(part.type, content[part.name]) for part in written})
    if kind is FaultCode:
        return FaultCode(content)
    if origin is types.UnionType:
        return _build(parts[0], content)
    if origin is dict:
        return {name: _build(parts[1], item) for name, item in content.items()}
    if origin is tuple:
        return tuple(_build(parts[0] if parts[-1] is ... else parts[i], item) for i, item in enumerate(content))
    return content

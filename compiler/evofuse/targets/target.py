"""What the shared head of the pipeline hands to a target, and gets back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from evofuse.analysis.costs import Lanes
from evofuse.analysis.schedule import Kernel
from evofuse.builder.locations import position_of
from evofuse.passes.collectives.workers import Tuning
from evofuse.passes.tile_products import Tiling
from evofuse.targets.arena import Arena
from evofuse.targets.emitter import Site
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.manifest import PHASES, Launch
from evofuse_runtime.errors import Span


@dataclass
class Build:
    """One compile. Each step fills in a little more."""

    inspected: bool  # Whether anyone will ask for `text`.
    source_lines: Mapping[str, Sequence[str]] = field(init=False)  # Of each file.
    module: ir.Module = field(init=False)
    arena: Arena = field(init=False)
    optimized: Any = field(init=False)
    code: bytes = field(init=False)
    scratch_bytes: int = 0
    one_block_slowdown: float | None = None
    sites: dict[Site, int] = field(default_factory=dict)
    launches: dict[str, list[Launch]] = field(default_factory=lambda: {phase: [] for phase in PHASES})
    text: Callable[[], str] | None = None  # Once the program is no longer `module`.

    def span(self, location: ir.Location | None) -> Span | None:
        if (location := position_of(location)) is None:
            return None
        line, column = location.start_line, location.start_col
        return Span(
            location.filename,
            line,
            column,
            location.end_col - column,
            self.source_lines[location.filename][line - 1],
        )

    def launched(self, kernel: Kernel, **strategy: Any) -> None:
        """`strategy` has the fields of the `Launch` that the target has chosen."""
        span = self.span(kernel.location)
        launch = Launch(kernel.name, kernel.items, kernel.rounds, kernel.guard, span, **strategy)
        self.launches[kernel.phase].append(replace(launch, pauses=kernel.pauses, loops=kernel.loops))


B = TypeVar("B", bound=Build, contravariant=True)


@dataclass(frozen=True)
class Step(Generic[B]):
    """A pass. If it has a `stage`, `evofuse ir` shows the program after it under that name."""

    name: str
    run: Callable[[B], None]
    stage: str | None = None


class Target:
    name: str
    triple: str
    cpu: str
    features: tuple[str, ...]
    lanes: Lanes
    grain: int  # How many elements of a reduction are worth giving to one thread.
    tuning: Tuning
    tiling: Tiling | None = None  # Of products of matrices.

    def is_large(self, items: int, work: float) -> bool:
        """Whether a parallel loop is worth a kernel of its own."""
        raise NotImplementedError

    def shape_loops(self, pipeline: ir.Block) -> None:
        """May rearrange the parallel loops, before they are cut into kernels."""

    def steps(self) -> Sequence[Step[Build]]:
        """From kernels of scalar code to `Build.code`."""
        raise NotImplementedError

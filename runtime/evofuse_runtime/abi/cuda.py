"""The names by which the runtime and an experiment's PTX meet. Every entry takes (arena, scratch, one int64)."""

import itertools
from dataclasses import dataclass

from evofuse_runtime.abi.manifest import Launch, Manifest

# On one thread: the first is given the last generation to run, and the second ends each generation.
BEGIN, COUNT = "begin", "count"

# The one launch of a generation that fits a block. It takes (a base address, the address of a buffer `RUNS`), and each
# block takes one row of that: where its arena and its scratch lie after the base, and its last generation.
GENERATIONS, RUNS = "generations", "cuda.runs"
RUN_WORDS, MOST_RUNS = 3, 256

LAST_GENERATION = "cuda.last_generation"
GOES_ON = "cuda.goes_on"  # Whether another generation is due. If not, the launches of `step` do nothing.


def entry_of(kernel: str) -> str:
    """This entry is given the round."""
    return f"evofuse_{kernel}"


@dataclass(frozen=True)
class GpuLaunch:
    """What the host launches for one kernel, or for several that are merged."""

    launch: Launch
    kernels: tuple[Launch, ...]


def gpu_launches(described: Manifest, phase: str) -> list[GpuLaunch]:
    found = []
    for name, group in itertools.groupby(described.launches[phase], lambda launch: launch.merged):
        kernels = tuple(group)
        found += [GpuLaunch(_merged(name, kernels), kernels)] if name else [GpuLaunch(k, (k,)) for k in kernels]
    if phase == "step" and found and not counts_generations(found[-1].kernels[-1]):
        found.append(GpuLaunch(Launch(COUNT, 1, strategy="one thread"), ()))
    return found


def runs_in_one_block(described: Manifest) -> bool:
    return any(launch.merged == GENERATIONS for launch in described.launches["step"])


def counts_generations(last: Launch) -> bool:
    """Whether the launch of a generation's last kernel also does the work of `COUNT`."""
    return bool(last.merged) and not last.host_loops and not last.pauses


def _merged(name: str, kernels: tuple[Launch, ...]) -> Launch:
    last = kernels[-1]
    return Launch(
        name,
        items=1,
        guard=last.guard if last.pauses else None,
        span=kernels[0].span,
        strategy=f"one block of {last.grid[1]:,} threads{', for many generations' * (name == GENERATIONS)}",
        grid=last.grid,
        pauses=last.pauses,
        item_width=last.grid[1],
        loops=last.loops[: last.host_loops],
    )

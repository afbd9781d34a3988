"""Many runs of one pipeline: every seed of every setting, side by side."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evofuse.tools.sweeps.folder import SweepFolder
from evofuse.tools.sweeps.grid import MAX_RUNS, Setting, combinations, settings_of
from evofuse.tools.sweeps.runner import run_all
from evofuse.tools.sweeps.table import Table, require_measure, summarise
from evofuse_runtime.errors import require_whole
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.run.loop import require_time_limit

if TYPE_CHECKING:
    from evofuse_runtime.cluster.connection import Cluster

__all__ = ["Setting", "Table", "sweep"]


def sweep(
    experiment: Experiment,
    out: str | os.PathLike[str],
    *,
    seeds: int = 30,
    grid: Mapping[str, Sequence[Any]] | None = None,
    measure: str | None = None,
    time_limit: float | None = None,
    workers: "int | Cluster | None" = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Table:
    """Runs the seeds from 0 on for each combination of the grid's values, but for those that `out` already holds.

    A setting whose run has a fault is given up, and the fault is in the table's `faults`.
    """
    require_time_limit(time_limit)
    points = combinations(grid or {})
    seeds = require_whole(f"with {len(points):,} settings, the number of seeds", seeds, 1, MAX_RUNS // len(points))
    settings = settings_of(experiment, points, time_limit)
    for setting in settings:
        require_measure(setting, measure)
    with SweepFolder.open(Path(out)) as folder:
        wanted = [(setting, seed) for seed in range(seeds) for setting in settings if not folder.has(setting, seed)]
        faults = run_all(wanted, folder, time_limit, workers, progress)
        table = summarise(settings, lambda setting: folder.runs(setting, seeds), measure, faults)
        folder.publish(table)
    return table

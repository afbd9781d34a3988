"""Many runs of one pipeline or function: every seed of every setting, side by side."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evofuse.tools.sweeps.folder import SweepFolder
from evofuse.tools.sweeps.grid import MAX_RUNS, Setting, binder, combinations, settings_of
from evofuse.tools.sweeps.hypervolumes import require_reference_point
from evofuse.tools.sweeps.runner import run_all
from evofuse.tools.sweeps.table import Table, require_measure, summarise
from evofuse_runtime.errors import UserError, require_whole
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.run.interrupts import sigterm_as_ctrl_c
from evofuse_runtime.run.loop import require_time_limit
from evofuse_runtime.run.progress import NotebookBar, in_notebook

if TYPE_CHECKING:
    from evofuse_runtime.cluster.connection import Cluster

__all__ = ["Setting", "Table", "sweep"]


def sweep(
    experiment: Experiment | Callable[..., Any],
    genome: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    seeds: int = 30,
    grid: Mapping[str, Sequence[Any]] | None = None,
    measure: str | None = None,
    reference_point: Any = None,
    time_limit: float | None = None,
    workers: "int | Cluster | None" = None,
    progress: Callable[[int, int], None] | None = None,
    **fixed: Any,
) -> Table:
    """Runs the seeds from 0 on for each combination of the grid's values, but for those that `out` already holds.

    `sweep(program, out)` varies params. `sweep(f, genome)` varies the keywords of `minimize`, and takes
    `maximize=True`. Other keywords hold for all settings. A setting whose run has a fault is given up, and the fault
    is in the table's `faults`. Fronts are compared by their hypervolume, up to one `reference_point`.
    """
    require_time_limit(time_limit)
    points = combinations(grid or {})
    seeds = require_whole(f"with {len(points):,} settings, the number of seeds", seeds, 1, MAX_RUNS // len(points))
    if isinstance(experiment, Experiment):
        bind, out = binder(experiment.with_params(fixed) if fixed else experiment), genome if out is None else out
    elif callable(experiment):
        from evofuse.tools.sweeps.searches import search_binder

        bind = search_binder(experiment, genome, fixed, time_limit)
    else:
        raise UserError(
            f"`sweep` takes a program or a function, not {experiment!r}", help="use `evofuse.compile` first"
        )
    settings = settings_of(bind, points, time_limit)
    for setting in settings:
        require_measure(setting, measure)
        require_reference_point(setting, reference_point)
    progress = progress or (NotebookBar().count if in_notebook() else lambda done, total: None)
    with ExitStack() as stack:
        if out is not None:
            stack.enter_context(sigterm_as_ctrl_c())
        path = stack.enter_context(tempfile.TemporaryDirectory(prefix="evofuse-")) if out is None else out
        folder = stack.enter_context(SweepFolder.open(Path(path)))
        wanted = [(setting, seed) for seed in range(seeds) for setting in settings if not folder.has(setting, seed)]

        def publish(faults: Mapping[Setting, UserError], is_finished: bool) -> Table:
            table = summarise(settings, lambda setting: folder.runs(setting, seeds), measure, reference_point, faults)
            folder.publish(table, seeds, is_finished)
            return table

        if wanted and out is not None:  # However this sweep ends, the folder's tables are no longer an earlier one's.
            publish({}, is_finished=False)
        try:
            faults = run_all(wanted, folder, time_limit, None if workers == -1 else workers, progress)
        except KeyboardInterrupt:
            publish({}, is_finished=False)
            raise
        return publish(faults, is_finished=True)

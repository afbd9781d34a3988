"""`sweep`."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evofuse.tools.cli.common import AsJson, Settings, parse_settings, print_json
from evofuse.tools.cli.running import RUNS, AnyTarget, ClusterAddress, open_experiment, open_workers, parse_time
from evofuse.tools.cli.summary import brief
from evofuse_runtime.errors import UserErrors, WrongSetting
from evofuse_runtime.params.settings import Typed

if TYPE_CHECKING:
    from evofuse.tools.sweeps import Table


def _values(text: str) -> list[str]:
    """Commas inside brackets belong to a list."""
    values, depth = [""], 0
    for part in re.split(r"([][(),])", text):
        depth += (part in ("[", "(")) - (part in ("]", ")"))
        if part == "," and depth <= 0:
            values.append("")
        else:
            values[-1] += part
    return [value.strip() for value in values]


def parse_grid(axes: Sequence[str], settings: Sequence[str]) -> dict[str, list[Typed]]:
    grid: dict[str, list[Typed]] = {}
    for axis in axes:
        name, _, text = (part.strip() for part in axis.partition("="))
        if not name.isidentifier() or not all(values := _values(text)):
            raise WrongSetting(f"`--grid {axis}` is not a name and its values", help="write `--grid name=a,b,c`")
        if name in grid or name in parse_settings(settings):
            raise WrongSetting(f"`{name}` is given twice", help="put all its values in one `--grid`")
        grid[name] = list(map(Typed, values))
    return grid


def _text(table: "Table") -> str:
    first = table.rows[0]
    lines = [[*first.setting.values, "measure", "runs", *first.figures]]
    for row in table.rows:
        runs = f"{row.runs}" if row.scored == row.runs else f"{row.runs} ({row.scored} scored)"
        lines.append([*row.setting.values.values(), row.measure, runs, *(f"{x:.6g}" for x in row.figures.values())])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    notes = {
        f"the {'' if used.exact else 'approximate '}hypervolume is up to {brief(used.point)}": None
        for row in table.rows
        if (used := row.reference)
    }
    return "\n".join([*("  ".join(map(str.rjust, line, widths)) for line in lines), *notes])


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("runs", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def sweep(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .ga pipeline, or a compiled .evx file.")],
    seeds: Annotated[int, typer.Option(min=1, metavar="N", help="Runs for each setting, with the seeds from 0.")] = 30,
    grid: Annotated[
        list[str] | None, typer.Option(metavar="NAME=A,B,C", help="Values of a param. Several give every combination.")
    ] = None,
    settings: Settings = None,
    measure: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare evaluations, generations or an output, not fitness.")
    ] = None,
    reference_point: Annotated[
        str | None, typer.Option(metavar="A,B", help="Where hypervolumes end. By default, just beyond all fronts.")
    ] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="Runs at a time. By default, one a core.")] = None,
    cluster: ClusterAddress = None,
    target: AnyTarget = None,
    time_limit: Annotated[str | None, typer.Option(metavar="TIME", help="Stop each run after this long.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default, runs/FILE-sweep.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run many seeds of many settings, and compare them. The same command again goes on where it stopped."""
    from evofuse.tools import sweeps
    from evofuse.tools.sweeps.folder import described

    axes, seconds = parse_grid(grid or [], settings or []), parse_time(time_limit)
    folder = out or RUNS / f"{file.stem[:100]}-sweep"
    # With the grid's first values, so that no shape is compiled that no run has.
    first = [*(settings or []), *(f"{name}={values[0]}" for name, values in axes.items())]
    experiment = open_experiment(file, first, target, no_fuse=False)
    try:
        with (
            redirect_stdout(sys.stderr if as_json else sys.stdout),
            open_workers(cluster, workers) as pool,
            _progress() as progress,
        ):
            table = sweeps.sweep(
                experiment,
                folder,
                seeds=seeds,
                grid=axes,
                measure=measure,
                reference_point=None if reference_point is None else _values(reference_point),
                time_limit=seconds,
                workers=pool,
                progress=progress,
            )
    except KeyboardInterrupt:
        print(f"stopped: the same command goes on from the runs in {folder}", file=sys.stderr)
        raise
    if not as_json:
        print(f"{_text(table)}\nfolder  {folder}")
    if table.faults:
        raise UserErrors(table.faults)
    if as_json:
        print_json({"results": described(table), "folder": str(folder)})

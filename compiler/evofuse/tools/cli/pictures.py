"""`report` and `graph`."""

import sys
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from evofuse import api
from evofuse.tools.cli.common import AsJson, PipelineFile, Settings, parse_settings, print_json, require_suffix
from evofuse.tools.cli.running import parse_time
from evofuse_runtime.errors import WrongSetting
from evofuse_runtime.run.loop import require_time_limit


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder of a run or of a sweep.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="X.html", help="By default, DIR/report.html.")
    ] = None,
    generations: Annotated[
        list[int] | None,
        typer.Option("--generation", metavar="N", help="A generation to replay and step through. It may be repeated."),
    ] = None,
    time_limit: Annotated[str, typer.Option(metavar="TIME", help="How long the run may be repeated for.")] = "60s",
    as_json: AsJson = False,
) -> None:
    """Write one offline page about a run or a sweep."""
    from evofuse.tools.report import page, run, sweep

    require_time_limit(seconds := parse_time(time_limit))
    assert seconds
    output = require_suffix(output or folder / page.PAGE, ".html")
    notes = []
    if not sweep.is_sweep(folder):
        with redirect_stdout(sys.stderr):  # A Python function may print.
            notes = run.write(folder, output, generations or [], seconds)
    elif generations:
        raise WrongSetting("a sweep keeps no generations to show", help="make a report of one `evofuse run`")
    else:
        sweep.write(folder, output)
    for note in notes:
        warnings.warn(note, RuntimeWarning, 1)
    print_json({"file": str(output), "notes": notes}) if as_json else print(f"wrote {output}")


def graph(
    file: PipelineFile,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="X.svg", help="By default, named after FILE.")
    ] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Draw a pipeline's operators, before and after fusion."""
    from evofuse.tools.report import graph_picture, page

    output = require_suffix(output or Path(f"{file.stem}.svg"), ".svg")
    page.save(output, graph_picture.draw(api.source_of(file), parse_settings(settings)))
    print_json({"file": str(output)}) if as_json else print(f"wrote {output}")

"""`run` and `resume`."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import evofuse_runtime
from evofuse import api
from evofuse.tools.cli.common import AsJson, NoFuse, Seed, Settings, Threads, parse_settings, print_json
from evofuse.tools.cli.summary import summary
from evofuse_runtime.errors import Span, UserError, WrongSetting
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.results.result import Interrupted, Result
from evofuse_runtime.run.loop import Observer
from evofuse_runtime.store.folder import METADATA
from evofuse_runtime.store.writer import NotStored

if TYPE_CHECKING:
    from evofuse_runtime.cluster.connection import Cluster

RUNS = Path("runs")
_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}

TimeLimit = Annotated[str | None, typer.Option(metavar="TIME", help="Stop after this long: 90, 90s, 15m, 8h or 2d.")]
CheckpointEvery = Annotated[
    int | None, typer.Option(metavar="N", help="Generations between checkpoints. By default they go by the clock.")
]
Workers = Annotated[int | None, typer.Option(metavar="N", help="Processes that share the calls of Python functions.")]
ClusterAddress = Annotated[
    str | None, typer.Option(metavar="ADDRESS|local", help="Spread the work over a Ray cluster, or start one here.")
]
AnyTarget = Annotated[str | None, typer.Option(metavar="cpu|cuda", help="What to run on.")]


def parse_time(text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", text.strip().lower())
    if not match or match[2] not in _UNITS:
        raise WrongSetting(f"`{text}` is not a length of time", help="write it as 90, 90s, 15m, 8h or 2d")
    return float(match[1]) * _UNITS[match[2]]


def new_folder(file: Path) -> Path:
    """The random part keeps apart runs that start in the same second."""
    return RUNS / f"{file.stem[:100]}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"


def open_experiment(file: Path, settings: list[str] | None, target: str | None, no_fuse: bool) -> Experiment:
    """A `.evx` file as it is, or a pipeline through the cache."""
    if os.path.exists(file / METADATA):
        raise WrongSetting(f"`{file}` is a run's folder", help=f"go on with it by `evofuse resume {file}`")
    if file.suffix.lower() != ".evx":
        return api.compile(file, target=target, fuse=not no_fuse, params=parse_settings(settings))
    experiment = evofuse_runtime.load(file)
    if no_fuse or target not in (None, experiment.manifest.target):
        raise WrongSetting(
            f"`{file}` is already compiled, for the target {experiment.manifest.target}",
            help="give `--target` and `--no-fuse` to `evofuse compile`",
        )
    return experiment.with_params(parse_settings(settings))


def open_workers(cluster: str | None, workers: int | None) -> "AbstractContextManager[Cluster | int | None]":
    """With `--cluster local`, `--workers` is the number of cores that Ray gets."""
    if cluster is None:
        return nullcontext(workers)
    from evofuse_runtime.cluster.connection import Cluster

    return Cluster(cluster, workers)


def run(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A .ga pipeline, a YAML file, or a compiled .evx file.")],
    settings: Settings = None,
    seed: Seed = 0,
    threads: Threads = None,
    workers: Workers = None,
    cluster: ClusterAddress = None,
    target: AnyTarget = None,
    no_fuse: NoFuse = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="A new folder. By default, one under runs/.")] = None,
    time_limit: TimeLimit = None,
    checkpoint_every: CheckpointEvery = None,
    profile: Annotated[bool, typer.Option("--profile", help="Time each kernel.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a pipeline, and keep the run in a folder."""
    seconds = parse_time(time_limit)

    def start(observers: list[Observer]) -> Result:
        experiment = open_experiment(file, settings, target, no_fuse)
        if not (experiment.manifest.winners or experiment.manifest.outputs):
            raise UserError(
                "this pipeline gives no result: it scores no population and has no `output`",
                Span(str(file), 1),
                "pass a population through `ga.evaluate_population`",
            )
        with open_workers(cluster, workers) as helpers:
            return experiment.run(
                seed,
                threads,
                time_limit=seconds,
                out=out or new_folder(file),
                checkpoint_every=checkpoint_every,
                profile=profile,
                workers=helpers,
                observers=observers,
            )

    _present(start, as_json, seconds)


def resume(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    settings: Settings = None,
    threads: Threads = None,
    workers: Workers = None,
    cluster: ClusterAddress = None,
    target: AnyTarget = None,
    no_fuse: NoFuse = False,
    time_limit: TimeLimit = None,
    checkpoint_every: CheckpointEvery = None,
    as_json: AsJson = False,
) -> None:
    """Go on from a run's last checkpoint. --set generations=N extends the run."""
    seconds = parse_time(time_limit)

    def start(observers: list[Observer]) -> Result:
        with open_workers(cluster, workers) as helpers:
            return api.resume(
                folder,
                threads=threads,
                workers=helpers,
                target=target,
                fuse=not no_fuse,
                time_limit=seconds,
                checkpoint_every=checkpoint_every,
                observers=observers,
                params=parse_settings(settings),
            )

    _present(start, as_json, seconds)


@contextmanager
def _progress(time_limit: float | None) -> Iterator[list[Observer]]:
    if not sys.stderr.isatty():
        yield []
        return
    from evofuse.tools.cli.progress import ProgressLine

    with ProgressLine(time_limit) as line:
        yield [line]


def _present(start: Callable[[list[Observer]], Result], as_json: bool, time_limit: float | None) -> None:
    def show(result: Result) -> None:
        if as_json:
            print_json(result.to_json() | {"folder": result.folder and str(result.folder)})
        else:
            print(summary(result))

    try:
        # What a user's Python code prints must not get into the JSON.
        with _progress(time_limit) as observers, redirect_stdout(sys.stderr if as_json else sys.stdout):
            result = start(observers)
    except Interrupted as interruption:
        show(interruption.result)
        raise
    except NotStored as error:
        if not as_json:  # With it, the result goes beside the error.
            show(error.result)
            if not error.saved_in:
                print_json(error.result.to_json())
        raise
    show(result)

"""Compiling and resuming from Python."""

import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evofuse.driver.forks import one_compile_at_a_time
from evofuse.driver.options import Options
from evofuse.driver.program import Program
from evofuse.frontend.syntax.nodes import Source, decode_source, read_source
from evofuse_runtime.results.result import Result
from evofuse_runtime.run.loop import Callback, Observer, require_time_limit
from evofuse_runtime.run.progress import notebook_observers
from evofuse_runtime.run.session import Session

if TYPE_CHECKING:
    from evofuse_runtime.callbacks.evaluators import Evaluator

UNNAMED = "pipeline.ga"  # The name of a source that is given as text. Its paths are relative to the working folder.
YAML = (".yaml", ".yml")

Pipeline = str | os.PathLike[str] | Source


def source_of(pipeline: Pipeline) -> Source:
    """A string is the source itself if it has several lines or an assignment, and otherwise a path."""
    if isinstance(pipeline, Source):
        return pipeline
    if isinstance(pipeline, str) and ("\n" in pipeline or ("=" in pipeline and not pipeline.endswith((".ga", *YAML)))):
        return decode_source(UNNAMED, textwrap.dedent(pipeline).encode(errors="replace"))
    if _is_config(pipeline):
        from evofuse.frontend.yaml.translation import translate

        return translate(Path(os.path.expanduser(pipeline))).source
    return read_source(Path(os.path.expanduser(pipeline)))


def _is_config(pipeline: Pipeline) -> bool:
    return not isinstance(pipeline, Source) and "\n" not in str(pipeline) and Path(pipeline).suffix.lower() in YAML


def compile(
    pipeline: Pipeline,
    /,
    *,
    target: str | None = None,
    cpu: str | None = None,
    fuse: bool = True,
    params: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Program:
    """Compiles a `.ga` file, its text or a YAML file, through the cache. Other keywords set the pipeline's params."""
    given, options = {**(params or {}), **settings}, Options(target or "cpu", cpu, fuse)
    if _is_config(pipeline):
        from evofuse.driver.configured import ConfiguredProgram
        from evofuse.frontend.yaml.translation import translate

        return ConfiguredProgram(translate(Path(os.path.expanduser(str(pipeline)))), given, options, target is None)
    return Program(source_of(pipeline), given, options)


def check(pipeline: Pipeline, /, *, params: Mapping[str, Any] | None = None, **settings: Any) -> None:
    """Raises UserError for every fault that can be found without running."""
    with one_compile_at_a_time():
        from evofuse.driver.pipeline import check as check_source

    check_source(source_of(pipeline), {**(params or {}), **settings})


def resume(
    folder: str | os.PathLike[str],
    /,
    *,
    threads: int | None = None,
    target: str | None = None,
    fuse: bool = True,
    callback: Callable[[Session], object] | None = None,
    time_limit: float | None = None,
    checkpoint_every: int | None = None,
    workers: "int | Evaluator | None" = None,
    observers: Sequence[Observer] = (),
    params: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Result:
    """Goes on from a run's last checkpoint. Params that are set here stay set.

    If anything that the fitness depends on has changed, the population is scored again, and a warning says so.
    """
    from evofuse.driver.resuming import Resumption
    from evofuse_runtime.store.folder import RunFolder
    from evofuse_runtime.store.writer import require_interval

    require_time_limit(time_limit)
    require_interval(checkpoint_every)
    everyone = [*observers, Callback(callback)] if callback else list(observers)
    everyone += notebook_observers(time_limit)
    with RunFolder.reopen(Path(folder)) as kept:

        def open_session(program: Program) -> Session:
            return program.session(kept.metadata.seed, threads, workers=workers)

        options = Options(target or kept.metadata.target, fuse=fuse)
        resumption = Resumption(kept, options, open_session, everyone, checkpoint_every, time_limit)
        return resumption.run({**(params or {}), **settings})

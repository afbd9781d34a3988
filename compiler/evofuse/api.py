"""Compiling and resuming from Python."""

import copy
import os
import textwrap
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evofuse.driver import cache
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source, decode_source, read_source
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.params.binding import NeedsCompile, rebind
from evofuse_runtime.params.settings import coerce
from evofuse_runtime.results.result import Result
from evofuse_runtime.run.growth import SAVED_CAPACITY_FACTOR
from evofuse_runtime.run.loop import Callback, Observer, require_time_limit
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
        from evofuse.tools.yaml.translation import translate

        return translate(Path(pipeline).expanduser()).source
    return read_source(Path(pipeline).expanduser())


def _is_config(pipeline: Pipeline) -> bool:
    return not isinstance(pipeline, Source) and "\n" not in str(pipeline) and Path(pipeline).suffix.lower() in YAML


class Program(Experiment):
    """An experiment that has its source at hand, and so can take any params."""

    def __init__(self, source: Source, settings: Mapping[str, Any], options: Options) -> None:
        began = time.perf_counter()
        artifact = cache.compiled(source, settings, options)
        super().__init__(artifact, time.perf_counter() - began)
        self._source, self._home, self.options = source, os.getcwd(), options
        self.settings = self._pinned(settings)

    @property
    def source(self) -> Source:
        """It finds its imports and its data even if the working folder has changed."""
        moved = os.getcwd() != self._home
        return Source(os.path.join(self._home, self._source.file), self._source.text) if moved else self._source

    def _pinned(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        paths = {name for name, param in self.manifest.params.items() if param.kind == "path"}
        return {name: coerce(name, "path", value) if name in paths else value for name, value in settings.items()}

    def with_params(self, params: Mapping[str, Any]) -> "Program":
        """Compiles again only if the code depends on one of them."""
        try:
            artifact = rebind(self.artifact, params)
        except NeedsCompile:
            return Program(self.source, {**self.settings, **params}, self.options)
        program = copy.copy(self)
        program.settings = self.settings | self._pinned(params)
        Experiment.__init__(program, artifact)
        return program

    def grown(self, factor: int) -> Artifact:
        return cache.compiled(self.source, self.settings, replace(self.options, room=factor))

    def save(self, path: str | os.PathLike[str]) -> None:
        Experiment(self.grown(SAVED_CAPACITY_FACTOR) if self.manifest.can_overflow else self.artifact).save(path)

    def builds(
        self, kinds: Iterable[tuple[str, frozenset[str]]], islands: int = 0, capacity_factor: int = 1
    ) -> list[Artifact]:
        from evofuse.targets.cpu.processors import best_level

        levels = sorted({best_level(triple, features) for triple, features in kinds}, reverse=True)
        options = [Options("cpu", level, self.options.fuse, capacity_factor, islands) for level in levels]
        return [cache.compiled(self.source, self.settings, each) for each in options]

    def ir(self, stage: str = "fused") -> str:
        """The program at one stage of its compilation."""
        return ir_text(self.source, self.settings, self.options, stage)


def ir_text(source: Source, settings: Mapping[str, Any], options: Options, stage: str) -> str:
    from evofuse.driver import pipeline

    return pipeline.snapshots(source, settings, options, until=stage)[-1].text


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
        from evofuse.tools.yaml.program import ConfiguredProgram
        from evofuse.tools.yaml.translation import translate

        return ConfiguredProgram(translate(Path(str(pipeline)).expanduser()), given, options, target is None)
    return Program(source_of(pipeline), given, options)


def check(pipeline: Pipeline, /, *, params: Mapping[str, Any] | None = None, **settings: Any) -> None:
    """Raises UserError for every fault that can be found without running."""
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
    everyone = [*observers, Callback(callback)] if callback else observers
    with RunFolder.reopen(Path(folder)) as kept:

        def open_session(program: Program) -> Session:
            return program.session(kept.metadata.seed, threads, workers=workers)

        options = Options(target or kept.metadata.target, fuse=fuse)
        resumption = Resumption(kept, options, open_session, everyone, checkpoint_every, time_limit)
        return resumption.run({**(params or {}), **settings})

"""A compiled pipeline that can be compiled again."""

import copy
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from evofuse.driver import cache, schedule
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.params.binding import NeedsCompile, rebind
from evofuse_runtime.params.settings import coerce
from evofuse_runtime.run.growth import SAVED_CAPACITY_FACTOR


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
        return cache.compiled(self.source, self.settings, replace(self.options, capacity_factor=factor))

    def in_one_block(self, factor: int) -> Artifact:
        return cache.compiled(self.source, self.settings, replace(self.options, capacity_factor=factor, one_block=True))

    def save(self, path: str | os.PathLike[str]) -> None:
        Experiment(self.grown(SAVED_CAPACITY_FACTOR) if self.manifest.can_overflow else self.artifact).save(path)

    def builds(
        self, kinds: Iterable[tuple[str, frozenset[str]]], islands: int = 0, capacity_factor: int = 1
    ) -> list[Artifact]:
        from evofuse.targets.cpu.processors import best_level

        levels = sorted({(best_level(triple, features), triple) for triple, features in kinds}, reverse=True)
        options = [
            Options("cpu", level, self.options.fuse, capacity_factor, islands, triple=triple)
            for level, triple in levels
        ]
        return [cache.compiled(self.source, self.settings, each) for each in options]

    def ir(self, stage: str = "fused") -> str:
        """The program at one stage of its compilation."""
        return ir_text(self.source, self.settings, self.options, stage)


def ir_text(
    source: Source,
    settings: Mapping[str, Any],
    options: Options,
    stage: str,
    *,
    full: bool = False,
    source_lines: bool = False,
) -> str:
    if stage == schedule.STAGE:
        return schedule.schedule_text(cache.compiled(source, settings, options).manifest)
    from evofuse.driver import pipeline
    from evofuse.driver.dumps import Printer

    return pipeline.snapshots(source, settings, options, stage, Printer(stage, full, source_lines))[-1].text

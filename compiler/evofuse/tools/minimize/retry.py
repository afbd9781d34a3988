"""Running the Python function in place of a compiled search, which may already have begun."""

import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evofuse_runtime.experiment import Experiment
from evofuse_runtime.results.result import Result
from evofuse_runtime.run.loop import Observer
from evofuse_runtime.run.session import Session
from evofuse_runtime.run.state import State


@dataclass
class Retry(Observer):
    """`options` are those of `run`. `spent` is the seconds that the compiled search ran for, if it began."""

    reason: str
    options: dict[str, Any]
    spent: float | None = None
    state: State | None = None
    rescore: Callable[[Result], object] | None = None
    is_constrained: bool = False  # Whether the compiled search had constraints.
    _aside: Path | None = None

    def run(self, program: Experiment, observer: Observer) -> Result:
        options: dict[str, Any] = self.options | {"observers": [observer, *self.options.get("observers", ())]}
        if self.spent is None:
            return program.run(**options)
        options["observers"].insert(0, self)
        if limit := options.get("time_limit"):
            options["time_limit"] = max(limit - self.spent, limit / 2)
        if options.get("out") is not None:
            self._empty_the_folder()
        try:
            return program.run(**options)
        finally:
            self._put_back()

    def begin(self, session: Session) -> None:
        self._put_back()
        if self.state is not None:
            session.import_state(self.state)

    def review(self, result: Result) -> None:
        """A winner may still have its score from the compiled search."""
        if self.state is not None and self.rescore:
            self.rescore(result)

    def _empty_the_folder(self) -> None:
        """A run needs an empty folder. The callback may have put files of its own in this one."""
        folder = Path(self.options["out"])
        self._aside = Path(tempfile.mkdtemp(prefix="evofuse-"))
        for name in os.listdir(folder):
            shutil.move(folder / name, self._aside / name)

    def _put_back(self) -> None:
        """All that the new run has not written again."""
        if aside := self._aside:
            from evofuse_runtime.store.folder import DATA_FILES

            folder, self._aside = Path(self.options["out"]), None
            for name in set(os.listdir(aside)) - {DATA_FILES, *os.listdir(folder)}:
                shutil.move(aside / name, folder / name)
            shutil.rmtree(aside)

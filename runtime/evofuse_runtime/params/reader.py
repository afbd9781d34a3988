"""Reading the data that a pipeline names, with faults placed at the line that names it."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from evofuse_runtime import data
from evofuse_runtime.data.options import AmbiguousTable
from evofuse_runtime.errors import Span, UserError

Result = TypeVar("Result")


@dataclass(frozen=True)
class Reader:
    """One call of a reader, at `span`. With `stored`, the data is the copy in a run's folder."""

    kind: str
    origin: Path | np.ndarray
    name: str
    span: Span
    options: dict[str, Any]
    stored: bool

    def read(self, columns: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        origin = self.origin
        if isinstance(origin, np.ndarray):
            return self._attempt(partial(data.from_array, self.kind, origin, self.name, columns), self.options)
        return self._attempt(partial(data.read, self.kind, origin, columns), self.options)

    def row_count(self) -> int:
        origin = self.origin
        if isinstance(origin, np.ndarray):
            return len(origin)
        return self._attempt(partial(data.row_count, origin), self.options)

    def _attempt(self, read: Callable[..., Result], options: Mapping[str, Any]) -> Result:
        """A fault that has no place in the data is put at `span`."""
        try:
            return read(**options)
        except UserError as error:
            # A stored copy was accepted when its run began, and its pipeline can no longer be given an option.
            if self.stored and isinstance(error, AmbiguousTable) and error.formerly.keys() - options.keys():
                said = ", ".join(f"{name}={value!r}" for name, value in error.formerly.items())
                warnings.warn(
                    f"in `{self.origin}`, {error.message}. The run goes on as it began, as if with `{said}`; "
                    "if that is wrong, start a new run",
                    RuntimeWarning,
                    stacklevel=1,
                )
                return self._attempt(read, {**options, **error.formerly})
            if error.span:
                error.notes.append(f"it is read at {self.span.file}:{self.span.line}")
            if self.stored:
                error.notes.append("if the run has read this before, an earlier release misread it: start a new run")
            error.span = error.span or self.span
            raise

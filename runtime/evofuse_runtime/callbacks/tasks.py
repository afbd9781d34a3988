"""A call of a user's Python function: what it is shown, and what is made of its answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from evofuse_runtime.abi.artifact import Snapshot
from evofuse_runtime.abi.manifest import SCORES, HostCall, ValueLayout, fields
from evofuse_runtime.callbacks import functions
from evofuse_runtime.callbacks.functions import PythonFault
from evofuse_runtime.errors import UserError
from evofuse_runtime.genomes import kind_of
from evofuse_runtime.genomes.bits import counting
from evofuse_runtime.results.populations import decode

Rows = list[np.ndarray]  # An array for each field, with a row for each individual.
Stopped = Callable[[], bool]


class WrongAnswer(UserError):
    pass


@dataclass(frozen=True)
class Task:
    """It can be pickled if its function can. `function` is a callable, a file's snapshot or reference, or None."""

    call: HostCall
    function: Callable[..., Any] | Snapshot | str | None

    @property
    def name(self) -> str:
        return f"`{self.call.param}`"

    @cached_property
    def loaded(self) -> Callable[..., Any]:
        if callable(self.function):
            return self.function
        if self.function is None or self.function == functions.PASSED:
            had = "was a callable from Python, which no file keeps" if self.function else "has no function"
            param = self.call.param if self.call.param.isidentifier() else "loss"
            advice = f"as `param {param} = python(…)`, it takes `--set {param}=file.py:name`, or a callable from Python"
            raise UserError(f"{self.name} {had}", help=advice)
        return functions.load(self.function)

    def __reduce__(self) -> tuple[Any, ...]:
        return Task, (self.call, self.function)

    def __call__(self, genes: Rows, stopped: Stopped = lambda: False) -> Rows | None:
        """The answers for these individuals, or None once `stopped()`."""
        if self.call.batch:
            return self.accept(self._apply(genes, None), len(genes[0]))
        answers = self.blank(len(genes[0]))
        for index in range(len(genes[0])):
            if stopped():
                return None
            answer = self._apply(genes, index)
            if isinstance(answer, float) and self.call.answer.kind == SCORES and self.call.answer.shape == (1,):
                answers[0][index] = answer
                continue
            try:
                for whole, part in zip(answers, self.accept(answer, None), strict=True):
                    whole[index] = part
            except WrongAnswer as fault:
                fault.notes.append(self._shown(genes, index))
                raise
        return answers

    def blank(self, count: int) -> Rows:
        return [np.empty((count, *field.shape), field.dtype) for field in fields(self.call.answer)]

    def arguments(self, genes: Rows, index: int | None = None) -> list[Any]:
        """A copy of one individual's genomes or, with no index, everyone's as they lie."""
        remaining = iter(genes)

        def field(layout: ValueLayout) -> Any:
            rows = next(remaining)
            if index is not None:
                return decode(layout, rows[index])
            return counting(rows) if layout.kind == "array" else decode(layout, rows)

        genomes = (
            {name: field(part) for name, part in layout.parts.items()} if layout.parts else field(layout)
            for layout in self.call.arguments
        )
        return [list(islice(genomes, size)) if size else next(genomes) for size in self.call.group_sizes] or [*genomes]

    def accept(self, answer: Any, count: int | None) -> Rows:
        """What the function returned for this many individuals, or with None for one alone."""
        layout = self.call.answer
        if not layout.parts:
            return [self._field(layout, answer, count, "")]
        if not isinstance(answer, Mapping) or answer.keys() != layout.parts.keys():
            raise self._wrong(answer, f"a dict with the keys {', '.join(layout.parts)}")
        return [self._field(part, answer[name], count, f" as `{name}`") for name, part in layout.parts.items()]

    def _field(self, layout: ValueLayout, answer: Any, count: int | None, role: str) -> np.ndarray:
        each = () if count is None else (count,)
        shape = (*each, *layout.shape)
        shown = each if layout.kind == SCORES and layout.shape == (1,) else shape
        wanted = (f"numbers of shape {shown}" if shown else "a number") + role
        try:
            is_nested = layout.kind == SCORES and _is_nested(answer, count)
            encode = kind_of(layout).encode if count is None else kind_of(layout).encode_all
            values = _joined(answer, count) if is_nested else np.asarray(encode(layout, answer))
        except (ValueError, TypeError, RuntimeError):
            raise self._wrong(
                answer, wanted if layout.kind in (SCORES, "array") else f"a valid {layout.kind}"
            ) from None
        if (
            layout.kind == SCORES
            and isinstance(answer, tuple)
            and count
            and not is_nested
            and values.shape == shape[::-1]
        ):
            values = values.T  # A tuple has one array for each objective.
        if values.dtype.kind == "O" and all(isinstance(item, int | float) for item in values.flat):
            values = values.astype(float)
        if values.dtype.kind not in "biuf" or values.shape not in (shape, shown):
            raise self._wrong(answer, wanted)
        if values.dtype == layout.dtype:
            return values.reshape(shape)
        with np.errstate(invalid="ignore", over="ignore"):
            stored = values.astype(layout.dtype)
        if stored.dtype.kind != "f" and (stored != values).any():
            raise self._wrong(answer, ("booleans" if stored.dtype.kind == "b" else "whole numbers") + role)
        return stored.reshape(shape)

    def _wrong(self, answer: Any, wanted: str) -> WrongAnswer:
        got = f"an array of shape {answer.shape}" if getattr(answer, "ndim", 0) else _brief(answer)
        advice = "`python(…)` takes `batch=True` for all genomes at once, and `objectives=` for several numbers"
        advice = "return a score for each member" if self.call.group_sizes else advice
        advice = advice if self.call.answer.kind == SCORES else "return a genome like those that it is given"
        advice = "does it lack a `return`?" if answer is None else advice
        return WrongAnswer(f"{self.name} must give {wanted}, but gave {got}", self.call.span, advice)

    def _apply(self, genes: Rows, index: int | None) -> Any:
        function, arguments = self.loaded, self.arguments(genes, index)
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            fault = PythonFault.of(error, self.name)
            fault.help = "mend the function; a run that has a folder then goes on with `evofuse resume`"
            fault.notes.append(self._shown(genes, index))
            raise fault from error

    def _shown(self, genes: Rows, index: int | None) -> str:
        given = ", ".join(map(_brief, self.arguments(genes, index)))
        return f"the genome was {given}" if index is not None else f"the batch of {len(genes[0])} was {given}"


def _is_nested(answer: Any, count: int | None) -> bool:
    """Whether a part of these scores has several numbers for an individual, such as an array of constraints."""
    if count is not None:
        return isinstance(answer, tuple) and any(getattr(part, "ndim", 0) > 1 for part in answer)
    return isinstance(answer, tuple | list) and not all(map(np.isscalar, answer))


def _joined(parts: Any, count: int | None) -> np.ndarray:
    if count is not None:
        return np.column_stack(parts)
    return np.hstack([_joined(part, None) if _is_nested(part, None) else np.ravel(part) for part in parts])


def _brief(value: Any) -> str:
    with np.printoptions(threshold=100, floatmode="unique"):
        text = repr(value)
    return text if len(text) <= 4000 else f"{text[:4000]}…"

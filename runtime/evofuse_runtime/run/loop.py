"""Taking a session from its first population to its result, while others watch."""

import dis
import itertools
import signal
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from evofuse_runtime.errors import UserError, WrongSetting
from evofuse_runtime.results.result import Interrupted, Result
from evofuse_runtime.run.interrupts import INTERRUPT, TIME, Interrupts
from evofuse_runtime.run.session import Session


class Observer:
    """Is shown a run between generations, about ten times a second and whenever it is `due`."""

    guards_against_sigterm = False

    def begin(self, session: Session) -> None:
        """The first population is there."""

    def due(self, session: Session) -> int | None:
        """The next generation that it must see."""
        return None

    def look(self, session: Session) -> bool:
        """Gives whether to stop."""
        return False

    def end(self, session: Session) -> None:
        """The loop has ended, in whatever way."""

    def review(self, result: Result) -> None:
        """May correct the result, or reject it by raising, before any observer keeps it."""

    def finished(self, result: Result) -> None:
        """The result is there."""


class Callback(Observer):
    """Stops the run when the function raises StopIteration, or answers True.

    `lambda _: bar.update()` gives True without meaning it. So a function that only passes on what a call gives is
    taken to be answering once it has given False, as `lambda _: event.is_set()` does.
    """

    def __init__(self, function: Callable[[Session], object]) -> None:
        self.function = function
        self.answers = not _only_passes_on(function)

    def due(self, session: Session) -> int:
        return session.generation + 1

    def look(self, session: Session) -> bool:
        try:
            answer = self.function(session)
        except StopIteration:
            return True
        if not isinstance(answer, bool | np.bool_):
            return False
        self.answers |= not answer
        return self.answers and bool(answer)


def _only_passes_on(function: Callable[..., object]) -> bool:
    """Whether all that it can return, besides None, is the value of a call."""
    if not (code := getattr(function, "__code__", None)):
        return False
    pairs = itertools.pairwise(dis.get_instructions(code))
    sources = [
        step if step.opname == "RETURN_CONST" or step.is_jump_target else before
        for before, step in pairs
        if step.opname in ("RETURN_VALUE", "RETURN_CONST")
    ]
    return all(step.opname.startswith("CALL") or ("CONST" in step.opname and step.argval is None) for step in sources)


def require_time_limit(seconds: float | None) -> None:
    if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
        raise WrongSetting(f"the time limit must be a number of seconds above 0, but is {seconds!r}")


def _breaking_hangs(session: Session) -> AbstractContextManager[None]:
    if not session.host:
        return nullcontext()
    from evofuse_runtime.callbacks.hangs import breaking_hangs

    return breaking_hangs(lambda: session.interrupted)


def run_to_end(session: Session, observers: Sequence[Observer] = (), time_limit: float | None = None) -> Result:
    """Raises Interrupted after Ctrl-C, once the observers have the result."""
    keeps = any(observer.guards_against_sigterm for observer in observers)
    signals = (signal.SIGINT, signal.SIGTERM) if keeps else (signal.SIGINT,)
    with Interrupts(session.interrupt, signals) as interrupts, _breaking_hangs(session):
        if time_limit is not None:
            interrupts.stop_after(time_limit)
        called_off = False
        if session.setup():
            for observer in observers:
                observer.begin(session)
            try:
                called_off = _evolve(session, observers)
            finally:
                with session.untimed():
                    for observer in observers:
                        observer.end(session)
        elif interrupts.reason == TIME:
            raise UserError(
                f"the time limit of {time_limit:g} s passed before the first population was scored",
                help="allow more time, or look for a `while` loop that never ends",
            )
        interrupts.allow_ending(session.clear_fault)
        result = session.finish(None if session.done else interrupts.reason or ("callback" if called_off else None))
        if interrupts.reason == INTERRUPT or result.stopped_by == INTERRUPT:
            result.stopped_by = interrupts.reason or INTERRUPT
        for observer in observers:
            observer.review(result)
        for observer in observers:
            observer.finished(result)
    if interrupts.reason == INTERRUPT:
        raise Interrupted(result)
    return result


def _evolve(session: Session, observers: Sequence[Observer]) -> bool:
    """Gives whether an observer called the run off."""
    if not observers:
        session.advance()
        return False
    stride = 1
    while not session.done:
        began, first = time.perf_counter(), session.generation
        if not session.advance(min([first + stride, *filter(None, (observer.due(session) for observer in observers))])):
            break
        pace = (session.generation - first) / max(time.perf_counter() - began, 1e-9)
        stride = max(1, min(int(pace * session.watch_seconds), 16 * stride))
        if sum(observer.look(session) for observer in observers):
            return True
    return False

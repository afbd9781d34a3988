"""Getting out of a Python function that is still running in this process when its run must stop."""

import itertools
import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from evofuse_runtime.callbacks.evaluators import Abandoned, Evaluator
from evofuse_runtime.callbacks.tasks import Stopped, Task

# A signal also ends a sleep or a wait. This one has no other use, and does no harm if it arrives late.
BREAK = signal.SIGURG
WATCH_SECONDS = 0.25
LOOKS_TO_BREAK, LOOKS_TO_WARN = 2, 4  # A quick call is left to end by itself.


def _is_in_call(frame: FrameType | None) -> bool:
    codes = (outer.f_code for outer, _ in traceback.walk_stack(frame)) if frame else ()
    return (Task.__call__.__code__, Evaluator.evaluate.__code__) in itertools.pairwise(codes)


def _warn(frame: FrameType) -> None:
    print(
        f"the run must stop, but waits for a call that cannot be broken, at {frame.f_code.co_filename}:{frame.f_lineno}"
        f"\n  help: `kill -9 {os.getpid()}` ends it, and loses what came after the last checkpoint;"
        " with `--workers 2`, any call can be ended",
        file=sys.stderr,
        flush=True,
    )


@contextmanager
def breaking_hangs(stopped: Stopped) -> Iterator[None]:
    """Once `stopped()`, raises Abandoned within the function. Only the main thread can be made to, in Python code."""
    caller, over = threading.get_ident(), threading.Event()
    can_break = threading.current_thread() is threading.main_thread() and signal.getsignal(BREAK) == signal.SIG_DFL

    def abandon(_: int, frame: FrameType | None) -> None:
        if stopped() and _is_in_call(frame):
            raise Abandoned

    def watch() -> None:
        looks = 0
        while not over.wait(WATCH_SECONDS):
            frame = sys._current_frames().get(caller) if stopped() else None
            looks = looks + 1 if _is_in_call(frame) else 0
            if frame and looks == LOOKS_TO_WARN:
                _warn(frame)
            if can_break and looks and looks % LOOKS_TO_BREAK == 0:  # Again and again, since it may be caught.
                signal.pthread_kill(caller, BREAK)

    if can_break:
        signal.signal(BREAK, abandon)
    threading.Thread(target=watch, name="evofuse hangs", daemon=True).start()
    try:
        yield
    finally:
        over.set()
        if can_break:
            signal.signal(BREAK, signal.SIG_DFL)

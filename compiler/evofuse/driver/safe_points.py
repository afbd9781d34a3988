"""Raising KeyboardInterrupt only where it leaves the compiler fit for another compile.

MLIR keeps a stack of insertion points, which a half-entered `with` would unbalance, and its native code calls back into
the dialects, where an exception would be lost or change its type.
"""

import inspect
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_BINDINGS = ("evofuse_dialects", "llvmlite")


def _is_safe(frame: FrameType | None) -> bool:
    modules = [outer.f_globals.get("__name__", "") for outer, _ in traceback.walk_stack(frame)]
    return modules[0] != "contextlib" and not any(module.startswith(_BINDINGS) for module in modules)


@contextmanager
def interrupts_at_safe_points() -> Iterator[None]:
    """Ctrl-C elsewhere waits for the next call at a safe point. A handler of the caller's own is left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    profiler = sys.getprofile()

    def on_call(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and not frame.f_code.co_flags & inspect.CO_GENERATOR and _is_safe(frame):
            raise KeyboardInterrupt  # This also removes the hook.

    def on_signal(_: int, frame: FrameType | None) -> None:
        if _is_safe(frame):
            raise KeyboardInterrupt
        sys.setprofile(on_call)

    signal.signal(signal.SIGINT, on_signal)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if sys.getprofile() is on_call:
            sys.setprofile(profiler)
            raise KeyboardInterrupt

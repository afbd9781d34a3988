"""Pausing the garbage collector, which would search the growing modules and ops again and again, and find little."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused() -> Iterator[None]:
    if not gc.isenabled():  # Whoever has paused it, in any thread, resumes it.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()

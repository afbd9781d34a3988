"""How far a run has come, in words, and as a bar in a notebook."""

import sys
import time
from typing import Any

from evofuse_runtime.abi.manifest import VIOLATION
from evofuse_runtime.results.display import duration
from evofuse_runtime.run.loop import Observer
from evofuse_runtime.run.session import Session

QUIET_SECONDS = 1.0  # Work that ends sooner shows no bar.
REDRAW_SECONDS = 0.2


class Progress(Observer):
    def __init__(self, time_limit: float | None) -> None:
        self.time_limit = time_limit

    def begin(self, session: Session) -> None:
        self.first, self.began = session.generation, session.seconds
        self.look(session)

    def status(self, session: Session) -> str:
        row = session.history.latest()
        parts = [f"generation {session.generation:,}" + (f"/{session.limit:,}" if session.limit >= 0 else "")]
        parts += [f"{name} {row[name]:.6g}" for name in ("best", "mean", "best0", "best1") if name in row]
        if row.get(VIOLATION):
            parts.append("infeasible")
        if rate := (session.generation - self.first) / max(session.seconds - self.began, 1e-9):
            parts.append(f"{rate:,.0f}/s" if rate >= 100 else f"{rate:.3g}/s")
            left = [(session.limit - session.generation) / rate] if session.limit >= 0 else []
            left += [self.time_limit - session.seconds] if self.time_limit else []
            if left:
                parts.append(f"{duration(max(round(min(left)), 1))} left")
        return "  ".join(parts)


def in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


class NotebookBar:
    """One output of the cell, which is updated in place. Rich's live display would need ipywidgets."""

    def __init__(self) -> None:
        self.next_time = time.monotonic() + QUIET_SECONDS
        self.handle: Any = None

    def show(self, share: float | None, text: str, is_last: bool = False) -> None:
        if time.monotonic() < self.next_time and not (is_last and self.handle):
            return
        self.next_time = time.monotonic() + REDRAW_SECONDS
        value = "" if share is None else f' value="{min(share, 1):.3f}"'
        forms = {"text/plain": text, "text/html": f"<progress{value}></progress> {text}"}
        if self.handle:
            self.handle.update(forms, raw=True)
        else:
            self.handle = sys.modules["IPython"].display.display(forms, raw=True, display_id=True)

    def count(self, done: int, total: int) -> None:
        self.show(done / max(total, 1), f"{done:,}/{total:,} runs", done == total)


class NotebookProgress(Progress):
    def __init__(self, time_limit: float | None) -> None:
        super().__init__(time_limit)
        self.bar = NotebookBar()

    def look(self, session: Session) -> bool:
        shares = [session.generation / session.limit] if session.limit > 0 else []
        shares += [session.seconds / self.time_limit] if self.time_limit else []
        self.bar.show(max(shares, default=None), self.status(session))
        return False

    def end(self, session: Session) -> None:
        self.bar.show(1, f"{session.generation:,} generations in {duration(session.seconds)}", is_last=True)


def notebook_observers(time_limit: float | None) -> list[Observer]:
    return [NotebookProgress(time_limit)] if in_notebook() else []

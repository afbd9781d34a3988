"""The live line on a terminal."""

from typing import Self

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from evofuse.tools.cli.summary import duration
from evofuse_runtime.abi.manifest import VIOLATION
from evofuse_runtime.run.loop import Observer
from evofuse_runtime.run.session import Session


class ProgressLine(Observer):
    def __init__(self, time_limit: float | None) -> None:
        self.time_limit = time_limit
        self.spinner = Spinner("line", "starting")
        self.live = Live(self.spinner, console=Console(stderr=True), transient=True, redirect_stdout=False)

    def __enter__(self) -> Self:
        self.live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.live.stop()

    def begin(self, session: Session) -> None:
        self.first, self.began = session.generation, session.seconds
        self.look(session)

    def look(self, session: Session) -> bool:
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
        self.spinner.update(text=Text("  ".join(parts), no_wrap=True))
        return False

"""The live line on a terminal."""

from typing import Self

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from evofuse_runtime.run.progress import Progress
from evofuse_runtime.run.session import Session


class ProgressLine(Progress):
    def __init__(self, time_limit: float | None) -> None:
        super().__init__(time_limit)
        self.spinner = Spinner("line", "starting")
        self.live = Live(self.spinner, console=Console(stderr=True), transient=True, redirect_stdout=False)

    def __enter__(self) -> Self:
        self.live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.live.stop()

    def look(self, session: Session) -> bool:
        self.spinner.update(text=Text(self.status(session), no_wrap=True))
        return False

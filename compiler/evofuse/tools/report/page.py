"""One page that needs nothing but itself: the template, the scripts and the data."""

import html
import json
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from plotly.offline import get_plotlyjs

from evofuse_runtime.errors import UserError
from evofuse_runtime.store.paths import write_atomically

PAGE = "report.html"


def asset(name: str) -> str:
    return (files("evofuse.tools.report") / "assets" / name).read_text("utf-8")


def _plain(value: Any) -> Any:
    """Float32 keeps its few digits. NaN and the infinities stay, since the data is a script and not strict JSON."""
    return (value.astype(str).astype(float) if value.dtype == np.float32 else value).tolist()


def _with_exact_integers(value: Any) -> Any:
    """A script's numbers are floats, so a larger integer keeps its digits only as text."""
    if isinstance(value, dict):
        return {name: _with_exact_integers(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_with_exact_integers, value))
    return str(value) if isinstance(value, int) and abs(value) > 2**53 else value


class Page:
    def __init__(self) -> None:
        self.plotly = get_plotlyjs()

    def write(self, path: Path, title: str, scripts: list[str], content: dict[str, Any]) -> None:
        data = json.dumps(_with_exact_integers(content), default=_plain, separators=(",", ":")).replace("<", r"\u003c")
        text = Template(asset("page.html")).substitute(
            title=html.escape(title),
            style=asset("page.css") + asset("solution.css"),
            plotly=self.plotly,
            data=data,
            scripts="\n".join(asset(f"{name}.js") for name in ("common", *scripts)),
        )
        save(path, text)


def save(path: Path, text: str) -> None:
    try:
        write_atomically(path, text.encode(errors="replace"))
    except OSError as error:
        raise UserError(f"cannot write `{path}`: {error.strerror}", help="name another file with `-o`") from None

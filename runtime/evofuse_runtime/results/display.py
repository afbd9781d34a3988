"""Short text and HTML forms, for a prompt or a notebook."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

SHOWN_ITEMS = 10
LONGEST_TEXT = 300


class Shown:
    """Is displayed as its facts."""

    def facts(self) -> Mapping[str, Any]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={brief(fact)}' for name, fact in self.facts().items())})"

    def _repr_html_(self) -> str:
        return html_table(type(self).__name__, [], self.facts().items())


def brief(value: Any) -> str:
    if isinstance(value, Shown):
        return repr(value)
    with np.printoptions(threshold=2 * SHOWN_ITEMS, precision=6, legacy="1.25"):
        text = repr(np.asarray(value)) if isinstance(value, np.ndarray) else repr(value)
    text = " ".join(map(str.strip, text.splitlines()))
    return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"


def html_table(caption: str, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    """Its first rows. The classes keep a notebook from reading text between dollar signs as mathematics."""
    from html import escape

    def cell(value: Any) -> str:
        if hasattr(value, "_repr_html_"):
            return value._repr_html_()
        return escape(value[:LONGEST_TEXT] if isinstance(value, str) else brief(value))

    lines = ["".join(f"<th>{escape(name)}</th>" for name in header)] if header else []
    shown = list(itertools.islice(rows, SHOWN_ITEMS + 1))
    lines += ["".join(f"<td>{cell(value)}</td>" for value in row) for row in shown[:SHOWN_ITEMS]]
    lines += ["<td>…</td>"] * (len(shown) > SHOWN_ITEMS)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(caption)}</caption>{body}</table>'

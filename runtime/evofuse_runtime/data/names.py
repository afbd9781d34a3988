"""Column names, as people type them."""

import unicodedata
from collections.abc import Iterable, Sequence

from evofuse_runtime.errors import Span, UserError, suggest


def clean_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def match_column(wanted: str, names: Iterable[str]) -> str | None:
    """The name that equals `wanted`, else the only one that differs from it just in case and surrounding space."""
    known = list(names)
    if wanted in known:
        return wanted
    alike = _alike(wanted, known)
    return alike[0] if len(alike) == 1 else None


def find_column(wanted: str, names: Sequence[str], source: str, span: Span | None = None) -> int:
    """The position of the one column that `wanted` means."""
    name = match_column(wanted, names)
    if name is not None and names.count(name) == 1:
        return names.index(name)
    if alike := _alike(wanted, names):
        raise UserError(f"{source} has {len(alike)} columns called `{wanted}`", span, "give each its own name")
    listing = "its columns are " + ", ".join(f"`{name[:40]}`" for name in names[:20] if name)
    error = UserError(f"{source} has no column `{wanted}`", span, suggest(wanted, names) or listing)
    if any("\N{REPLACEMENT CHARACTER}" in name for name in names):
        error.notes.append("the header has letters that are not UTF-8: save the file as UTF-8")
    raise error


def _alike(wanted: str, names: Iterable[str]) -> list[str]:
    key = clean_name(wanted).casefold()
    return [name for name in names if clean_name(name).casefold() == key]

"""From a path to text, and from a place in the text to a span."""

import io
import json
import re
import stat
from pathlib import Path

from evofuse_runtime.errors import Span, UserError

MAX_TEXT_BYTES = 64 << 20
_LONGEST_SHOWN_LINE = 200
_TOO_LARGE = "leave out what the pipeline does not use, or hand the data over as an array from Python"
_CODE_FENCE = re.compile(r"^```\w*$", re.MULTILINE)


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UserError(f"`{path}` is not a regular file", help="give the path of a data file")
        if status.st_size > limit:
            raise UserError(
                f"`{path}` has {status.st_size:,} bytes, over the limit of {limit >> 20} MiB",
                help=_TOO_LARGE,
            )
        return path.read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"cannot read `{path}`: {reason}", help="check the path of the data file") from None


def read_text(path: Path) -> str:
    return decode(path, read_bytes(path))


def decode(path: Path, raw: bytes) -> str:
    """A file's text, with every line ending in a newline alone."""
    if path.suffix.lower() == ".gz":
        raw = _unpack(path, raw)
    # Stray bytes are harmless in a comment or an unused column, and can never pass for a number.
    text = raw.decode(json.detect_encoding(raw), errors="replace")
    if "\0" in text:
        raise UserError(f"`{path}` is not a text file", Span(str(path), 1), "save it as plain text or CSV, in UTF-8")
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    return _CODE_FENCE.sub("", text) if "```" in text else text


def _unpack(path: Path, packed: bytes) -> bytes:
    import gzip
    import zlib

    span = Span(str(path), 1)
    try:
        raw = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(MAX_TEXT_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise UserError(f"`{path}` is damaged, or is not a gzip file", span, "pack it again with `gzip`") from None
    if len(raw) > MAX_TEXT_BYTES:
        raise UserError(f"`{path}` unpacks to more than the limit of {MAX_TEXT_BYTES >> 20} MiB", span, _TOO_LARGE)
    return raw


def span_in(file: str, number: int, line: str, start: int = 0, width: int = 0) -> Span:
    """A span that quotes its line, unless that would flood or garble a terminal."""
    shown = len(line) <= _LONGEST_SHOWN_LINE and line.expandtabs().isprintable()
    return Span(file, number, start + 1, width, line if shown else "")


def quote(cell: str) -> str:
    """A piece of a file, made fit to stand in a message."""
    shown = "".join(char if char.isprintable() else " " for char in cell[:40])
    return f"`{shown}...`" if len(cell) > 40 else f"`{shown}`"

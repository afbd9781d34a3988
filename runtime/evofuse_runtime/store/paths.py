"""Where evofuse keeps what it can make again, and how it writes files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

DRAFT = ".draft"


def cache_folder() -> Path:
    """$EVOFUSE_CACHE, or else the user's cache folder. It is made if possible, and may be unwritable."""
    name = os.environ.get("EVOFUSE_CACHE")
    if not name:
        import platformdirs

        name = platformdirs.user_cache_dir("evofuse", appauthor=False)
    folder = Path(name)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def atomically(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """Replaces a file in one step, so that no one sees it half written: if `durable`, not even after a power cut."""
    draft = path.parent / f".{path.name}.{os.urandom(6).hex()}{DRAFT}"
    try:
        with draft.open("wb") as stream:
            yield stream
            if durable:
                stream.flush()
                os.fsync(stream)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    with atomically(path, durable) as stream:
        stream.write(content)

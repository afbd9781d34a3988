"""Writing files so that no one sees them half written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

DRAFT = ".draft"


def sync_folder(path: Path) -> None:
    """A new name survives a power cut only once its folder is on the disk. Some file systems cannot be asked."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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
        if durable:
            sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, durable: bool = False) -> None:
    with atomically(path, durable) as stream:
        stream.write(content)

"""Where evofuse keeps what it can make again."""

import os
from contextlib import suppress
from pathlib import Path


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


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file in one step, so that no other process sees it half written."""
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

"""Which release of evofuse this is, where its examples are, and where it keeps what it can make again."""

import functools
import os
import re
from contextlib import suppress
from pathlib import Path


def examples_folder() -> Path:
    """A wheel has them inside the package, and a checkout at its top."""
    packaged = Path(__file__).parent / "example_files"
    return packaged if packaged.is_dir() else Path(__file__).parents[2] / "examples"


def cache_folder() -> Path:
    """$EVOFUSE_CACHE, or else the user's cache folder. It is made if possible, and may be unwritable."""
    name = os.environ.get("EVOFUSE_CACHE")
    if not name:
        import platformdirs

        # A user with no home gets no cache: in a shared folder, someone else could put code there.
        name = os.devnull
        with suppress(RuntimeError):
            if os.path.isabs(found := platformdirs.user_cache_dir("evofuse", appauthor=False)):
                name = found
    folder = Path(name)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


@functools.cache
def release() -> str:
    """Every run asks, and importing `importlib.metadata` takes longer than a small run, so that comes last."""
    packages = Path(__file__).parents[1]
    # In a source tree, what was installed may be out of date.
    project = packages.parent / "pyproject.toml"
    if project.is_file() and (found := re.search(rb'name = "evofuse"\s+version = "(.+)"', project.read_bytes())):
        return found[1].decode()
    if len(installed := list(packages.glob("evofuse-*.dist-info"))) == 1:
        return installed[0].stem.removeprefix("evofuse-")
    from importlib.metadata import version

    return version("evofuse")

"""Which release of evofuse this is."""

import functools
import re
from pathlib import Path

UNRECORDED = "0.1.0"  # The release whose folders do not name it.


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

"""The params that a run began with, and what each resume changed."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from evofuse_runtime.store.metadata import RunMetadata


def describe(metadata: RunMetadata, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A change has each param's old and new value. The old one is None if the folder does not know it."""
    stages, changes = metadata.stages(), []
    for before, after in pairwise(stages):
        known = {name: value for name, value in {**defaults, **before.params}.items() if name not in before.guessed}
        params = [
            {"name": name, "old": known.get(name), "new": value}
            for name, value in after.params.items()
            if name not in after.guessed and value != known.get(name)
        ]
        files = {
            file
            for name in before.python.keys() & after.python.keys()
            for file, checksum in after.python[name].checksums.items()
            if before.python[name].checksums.get(file) != checksum
        }
        if params or files or after.rescored:
            what = {"params": params, "files": sorted(files), "rescored": after.rescored}
            changes.append({"generation": after.after_generation} | what)
    first = {name: value for name, value in stages[0].params.items() if name not in stages[0].guessed}
    return {"params": {name: own for name, own in first.items() if not _names_itself(name, own)}, "changes": changes}


def _names_itself(name: str, value: Any) -> bool:
    """Each Python function is also a param under its own reference, which is news only if that was set to another."""
    return ":" in name and str(value).endswith(f"/{name}")

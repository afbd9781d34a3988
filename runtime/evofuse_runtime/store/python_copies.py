"""A run's Python files: finding them from its folder, and the copies with which earlier generations are replayed."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from evofuse_runtime.abi.artifact import Snapshot
from evofuse_runtime.callbacks import functions
from evofuse_runtime.data.files import read_bytes
from evofuse_runtime.errors import UserError
from evofuse_runtime.store.metadata import PythonFiles, Stage, checksum
from evofuse_runtime.store.paths import write_atomically

PYTHON = "python"


def _copies(folder: Path, checksums: Mapping[str, str]) -> Path:
    return folder / PYTHON / checksum(json.dumps(checksums, sort_keys=True).encode())[:16]


def described(folder: Path, snapshots: Mapping[str, Snapshot]) -> dict[str, dict[str, Any]]:
    def path(file: Path) -> str:
        return os.path.relpath(file.parent.resolve() / file.name, folder.resolve())

    return {name: asdict(PythonFiles(path(own.file), own.checksums)) for name, own in sorted(snapshots.items())}


def store(folder: Path, snapshots: Mapping[str, Snapshot]) -> None:
    for snapshot in snapshots.values():
        for name, content in snapshot.contents.items():
            (copy := _copies(folder, snapshot.checksums) / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(copy, content, durable=True)


def references(folder: Path, stage: Stage, or_copies: bool) -> dict[str, str]:
    """A file that has moved along with the folder comes before the one at the old path."""
    found = {}
    for param, own in stage.python.items():
        file, name = functions.parts(str(stage.params.get(param)))
        moved = Path(os.path.normpath(folder.resolve() / own.path))
        places = [file] if moved == file.parent.resolve() / file.name else [moved, file]
        places += [_copies(folder, own.checksums) / file.name] if or_copies else []
        found[param] = f"{next(filter(os.path.isfile, places), file)}:{name}"
    return found


def snapshots(folder: Path, stage: Stage) -> dict[str, Snapshot]:
    """The functions as they were then. Each still finds its data beside its own file."""
    found = {}
    for param, reference in references(folder, stage, or_copies=True).items():
        checksums = stage.python[param].checksums
        copies = _copies(folder, checksums)
        found[param] = Snapshot(*functions.parts(reference), {name: read_bytes(copies / name) for name in checksums})
        if found[param].checksums != checksums or found[param].file.name not in checksums:
            raise UserError(f"the files in `{copies}` have changed since the run used them", help="restore them")
    return found

"""A compiled experiment."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from evofuse_runtime.abi.manifest import Manifest


class Original(NamedTuple):
    """A data file as it was read, or an array from Python as a `.npy` file. A run's folder keeps a copy."""

    name: str
    content: bytes


def npy(values: np.ndarray) -> bytes:
    """The bytes of a `.npy` file."""
    stream = io.BytesIO()
    np.lib.format.write_array(stream, values, allow_pickle=False)
    return stream.getvalue()


class Snapshot(NamedTuple):
    """The function `name` of `file`. `contents` has that file and its neighbours, by their paths from its folder."""

    file: Path
    name: str
    contents: dict[str, bytes]

    @property
    def reference(self) -> str:
        return f"{self.file}:{self.name}"

    @property
    def checksums(self) -> dict[str, str]:
        return {name: hashlib.sha256(content).hexdigest() for name, content in sorted(self.contents.items())}


@dataclass(frozen=True, eq=False)
class Artifact:
    """`code` is an object file or PTX. `arrays` are what buffers hold before a run: constants, and the data.

    There is an original for each of the manifest's inputs.
    """

    manifest: Manifest
    code: bytes
    arrays: dict[str, np.ndarray]
    originals: tuple[Original, ...] = ()
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)  # Params that are callables.
    snapshots: dict[str, Snapshot] = field(default_factory=dict)  # Of the files that the other functions are in.

    def with_data_of(self, other: "Artifact") -> "Artifact":
        """Code that is compiled during a run must take the run's data, since the files may have changed."""
        names = [name for wanted in other.manifest.inputs for name in wanted.buffers.values()]
        return replace(self, arrays=self.arrays | {name: other.arrays[name] for name in names})

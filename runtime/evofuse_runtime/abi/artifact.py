"""A compiled experiment."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from evofuse_runtime.abi.manifest import Manifest

if TYPE_CHECKING:
    from evofuse_runtime.callbacks.snapshots import Snapshot


@dataclass(frozen=True)
class Original:
    """A data file as it was read, or an array from Python as a `.npy` file. A run's folder keeps a copy."""

    name: str
    content: bytes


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
    snapshots: "dict[str, Snapshot]" = field(default_factory=dict)  # Of the files that the other functions are in.

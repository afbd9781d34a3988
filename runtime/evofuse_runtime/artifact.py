"""A compiled experiment."""

from dataclasses import dataclass

import numpy as np

from evofuse_runtime.manifest import Manifest


@dataclass(frozen=True, eq=False)
class Artifact:
    """`code` is an object file or PTX. `arrays` are what buffers hold before a run: constants, and the data."""

    manifest: Manifest
    code: bytes
    arrays: dict[str, np.ndarray]

"""Where imported files are: beside the pipeline, in the folders of $EVOFUSE_PATH, and among the built-in algorithms."""

import os
from pathlib import Path

from evofuse import stdlib


def folders(pipeline: str) -> list[Path]:
    return [Path(pipeline).parent, *map(Path, filter(None, os.environ.get("EVOFUSE_PATH", "").split(os.pathsep)))]


def find(name: str, pipeline: str) -> str | None:
    """The file that a name such as `algorithms/cma_es.ga` stands for."""
    built_in = [stdlib.FOLDER] if name.startswith(f"{stdlib.ALGORITHMS.name}/") else []
    return next(
        (str(path) for folder in (*folders(pipeline), *built_in) if os.path.exists(path := folder / name)), None
    )

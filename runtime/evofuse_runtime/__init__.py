"""Loads a compiled experiment, runs it and keeps its results."""

import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evofuse_runtime.experiment import Experiment

__all__ = ["load"]

if sys.platform == "win32":
    raise ImportError("evofuse does not run on Windows itself: install it in WSL, the Windows Subsystem for Linux")


def load(path: str | os.PathLike[str]) -> "Experiment":
    """A compiled `.evx` file. It holds native code, so trust it as you would a program."""
    from pathlib import Path

    from evofuse_runtime.experiment import Experiment
    from evofuse_runtime.store import evx

    return Experiment(evx.read(Path(path)))

"""The evofuse compiler. MLIR is loaded only when something must be compiled."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

try:
    import evofuse_runtime  # noqa: F401  It refuses a system that is not supported.
except ImportError as error:
    from pathlib import Path

    # The command gets here before any code of its own, and must not end in a traceback.
    if "evofuse" in (Path(word).stem for word in sys.orig_argv[:3]):
        sys.exit(f"error: {error}")
    raise

if TYPE_CHECKING:
    from evofuse import ga
    from evofuse.api import check, compile, resume
    from evofuse.driver.program import Program
    from evofuse.tools.export.networks import export_onnx
    from evofuse.tools.minimize.outcome import Outcome
    from evofuse.tools.minimize.search import maximize, minimize
    from evofuse.tools.sweeps import sweep
    from evofuse_runtime import load
    from evofuse_runtime.errors import UserError
    from evofuse_runtime.results.populations import Individual
    from evofuse_runtime.results.result import Interrupted, Result
    from evofuse_runtime.run.session import Session
    from evofuse_runtime.store.writer import NotStored

__all__ = [
    "Individual",
    "Interrupted",
    "NotStored",
    "Outcome",
    "Program",
    "Result",
    "Session",
    "UserError",
    "check",
    "compile",
    "export_onnx",
    "ga",
    "load",
    "maximize",
    "minimize",
    "resume",
    "sweep",
]

_MODULES = (
    "evofuse.api",
    "evofuse_runtime",
    "evofuse_runtime.errors",
    "evofuse_runtime.results.result",
    "evofuse.tools.minimize.search",
    "evofuse.tools.export.networks",
    "evofuse_runtime.store.writer",
    "evofuse.tools.sweeps",
)


def __getattr__(name: str) -> Any:
    """A public name is imported at its first use, so that a command pays only for what it needs."""
    if name == "ga":
        return importlib.import_module("evofuse.ga")
    if name not in __all__:
        raise AttributeError(f"module 'evofuse' has no attribute {name!r}")
    return next(getattr(module, name) for module in map(importlib.import_module, _MODULES) if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__

"""The evofuse compiler. Importing it is quick: MLIR is loaded only when something must be compiled."""

from evofuse import ga
from evofuse.api import Program, check, compile, resume
from evofuse.common_case.search import Outcome, maximize, minimize
from evofuse.export.networks import export_onnx
from evofuse_runtime import load
from evofuse_runtime.errors import UserError
from evofuse_runtime.populations import Individual
from evofuse_runtime.results import Interrupted, Result
from evofuse_runtime.session import Session

__all__ = [
    "Individual",
    "Interrupted",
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
]

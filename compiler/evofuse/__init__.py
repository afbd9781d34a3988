"""The evofuse compiler. Importing it is quick: MLIR is loaded only when something must be compiled."""

from evofuse.api import Program, check, compile, resume
from evofuse_runtime import load
from evofuse_runtime.errors import UserError
from evofuse_runtime.populations import Individual
from evofuse_runtime.results import Interrupted, Result
from evofuse_runtime.session import Session

__all__ = [
    "Individual",
    "Interrupted",
    "Program",
    "Result",
    "Session",
    "UserError",
    "check",
    "compile",
    "load",
    "resume",
]

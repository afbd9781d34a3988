"""Pictures: a run's page, a sweep's page, and the operator graph."""

import importlib
from types import ModuleType

from evofuse_runtime.errors import UserError


def drawing_library(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        package = name.partition(".")[0]
        raise UserError(
            f"this picture needs the package {package}, which is not installed",
            help=f"run `pip install {package}`, or install evofuse with its extra `report`",
        ) from None

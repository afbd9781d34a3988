"""Libraries that only some forms of a result need."""

import importlib
from typing import Any

from evofuse_runtime.errors import UserError


def library(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"this needs {error.name}", help=f"pip install {package}") from None


def data_frame(data: Any) -> Any:
    return library("pandas", "pandas").DataFrame(data)

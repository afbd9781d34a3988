"""Finding a user's Python function from its reference, `file.py:name`."""

import functools
import hashlib
import os
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evofuse_runtime.abi.artifact import Snapshot
from evofuse_runtime.errors import UserError, suggest

PASSED = "a callable from Python"  # Stands for one wherever only text can be kept.

_modules: dict[tuple[object, ...], types.ModuleType] = {}


class PythonFault(UserError):
    """The user's own Python code failed. The text begins with its traceback."""

    trace = ""

    def __str__(self) -> str:
        return self.trace + super().__str__()

    @staticmethod
    def of(error: BaseException, what: str) -> "PythonFault":
        """The traceback leaves out the frame that caught the error, which is ours."""
        fault = PythonFault(f"{what} raised {type(error).__name__}" + f": {error}" * bool(str(error)))
        frames = error.__traceback__ and error.__traceback__.tb_next
        fault.trace = "".join(traceback.format_exception(type(error), error, frames))
        return fault


def parts(reference: str) -> tuple[Path, str]:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or "\0" in file or not all(part.isidentifier() for part in name.split(".")):
        raise UserError(f"`{reference}` does not name a Python function", help="write it as `model.py:loss`")
    return Path(os.path.expanduser(file)), name


def absolute(reference: str, folder: Path) -> str:
    file, name = parts(reference)
    return f"{(folder / file).absolute()}:{name}"


def require_file(reference: str) -> None:
    if reference != PASSED and not (file := parts(reference)[0]).is_file():
        raise UserError(f"there is no file `{file}`", help="a name in a pipeline is relative to the pipeline's folder")


def snapshot(reference: str) -> Snapshot:
    from evofuse_runtime.callbacks.snapshots import take

    try:
        return take(*parts(reference))
    except OSError as error:
        advice = "put the file back in its place"
        raise UserError(f"cannot read `{error.filename}`: {error.strerror}", help=advice) from None


def _module(source: Snapshot) -> types.ModuleType:
    """A file runs once, and again when it or a neighbour has changed."""
    from evofuse_runtime.callbacks.snapshots import serve_imports

    serve_imports(source)
    file = source.file
    if (key := (file, *source.checksums.values())) not in _modules:
        module = types.ModuleType(f"{file.stem}_{hashlib.sha256(bytes(file)).hexdigest()[:8]}")
        module.__file__, sys.modules[module.__name__] = str(file), module
        try:
            exec(compile(source.contents[file.name], file, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            fault = PythonFault.of(error, f"importing `{file.name}`")
            fault.help = "install that package" if isinstance(error, ModuleNotFoundError) else "mend the file"
            raise fault from error
        _modules[key] = module
    return _modules[key]


def load(function: Snapshot | str) -> Callable[..., Any]:
    source = snapshot(function) if isinstance(function, str) else function
    file, name, module = source.file, source.name, _module(source)
    found = functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)  # type: ignore[arg-type,return-value]
    if not callable(found):
        known = [name for name, value in vars(module).items() if callable(value)]
        raise UserError(f"`{file.name}` has no function `{name}`", help=suggest(name, known) or "define it there")
    return found

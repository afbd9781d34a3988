"""Finding a user's Python function from its reference, `file.py:name`."""

import functools
import hashlib
import sys
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

from evofuse_runtime.errors import UserError, suggest

PASSED = "a callable from Python"  # Stands for one wherever only text can be kept.

_modules: dict[tuple[Path, bytes], types.ModuleType] = {}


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


def _parts(reference: str) -> tuple[Path, str]:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or "\0" in file or not all(part.isidentifier() for part in name.split(".")):
        raise UserError(f"`{reference}` does not name a Python function", help="write it as `model.py:loss`")
    return Path(file).expanduser(), name


def absolute(reference: str, folder: Path) -> str:
    file, name = _parts(reference)
    return f"{(folder / file).absolute()}:{name}"


def require_file(reference: str) -> None:
    if reference != PASSED and not (file := _parts(reference)[0]).is_file():
        raise UserError(f"there is no file `{file}`", help="a name in a pipeline is relative to the pipeline's folder")


def _module(file: Path) -> types.ModuleType:
    """A file runs once, and again when it has changed. It can import its neighbours, as a script can."""
    try:
        key = file, file.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read `{file}`: {error.strerror}", help="put the file back in its place") from None
    if key not in _modules:
        module = types.ModuleType(f"{file.stem}_{hashlib.sha256(bytes(file)).hexdigest()[:8]}")
        module.__file__, sys.modules[module.__name__] = str(file), module
        if str(file.parent) not in sys.path:
            sys.path.insert(0, str(file.parent))
        try:
            exec(compile(key[1], file, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            fault = PythonFault.of(error, f"importing `{file.name}`")
            fault.help = "install that package" if isinstance(error, ModuleNotFoundError) else "mend the file"
            raise fault from error
        _modules[key] = module
    return _modules[key]


def load(reference: str) -> Callable[..., Any]:
    file, name = _parts(reference)
    module = _module(file)
    found = functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), module)  # type: ignore[arg-type,return-value]
    if not callable(found):
        known = [name for name, value in vars(module).items() if callable(value)]
        raise UserError(f"`{file.name}` has no function `{name}`", help=suggest(name, known) or "define it there")
    return found

"""Finding the definition in the standard library that a Python object stands for."""

import functools
import inspect
import sys
from collections.abc import Hashable
from typing import Any

from evofuse import stdlib


def library_name(value: Any) -> tuple[str, str] | None:
    """Its module and name. It is found by identity, so it does not matter how the user imported it."""
    return _names(tuple(module for module in stdlib.modules() if module in sys.modules)).get(_identity(value))


def _identity(value: Any) -> Hashable:
    """A bound method, such as `scipy.stats.norm.pdf`, is a new object each time."""
    is_method = inspect.ismethod(value) or inspect.isbuiltin(value)
    return (id(value.__self__), value.__name__) if is_method and value.__self__ is not None else id(value)


def _member(owner: Any, name: str) -> Any:
    """Asking a package for an attribute might import it."""
    return vars(owner).get(name) if inspect.ismodule(owner) else getattr(owner, name, None)


@functools.lru_cache(1)
def _names(imported: tuple[str, ...]) -> dict[Hashable, tuple[str, str]]:
    owners = {module: sys.modules[module] for module in imported}
    for module in sorted(stdlib.modules().keys() - owners.keys()):  # A folder may stand for an object.
        parent, _, name = module.rpartition(".")
        owners[module] = _member(owners.get(parent), name)
    found = (
        (_member(owner, name), module, name) for module, owner in owners.items() for name in stdlib.modules()[module]
    )
    called = {file.module for file in stdlib.files().values() if "__call__" in file.definitions}
    objects = ((owners[module], module.rpartition(".")[0], module.rpartition(".")[2]) for module in called)
    return {_identity(value): (module, name) for value, module, name in (*found, *objects) if callable(value)}

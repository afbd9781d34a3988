"""Labels on source locations, which tell a dump what each op was made for. They never change the code."""

from collections.abc import Iterator
from contextlib import contextmanager

from evofuse_dialects.mlir import ir

_ROUTINE = "@"  # Begins the label of a routine,
_LIBRARY = "#"  # and this, that of a place in the standard library. Any other label is that of an operator.


def labelled(label: str, location: ir.Location) -> ir.Location:
    return ir.Location.name(label, location)


def in_library(line: int, column: int, call: ir.Location) -> ir.Location:
    """Tells apart the places of the library's code, all of which stand at the user's call."""
    return labelled(f"{_LIBRARY}{line}:{column}", call)


@contextmanager
def routine(name: str) -> Iterator[None]:
    """A dump shows the ops that are made within this block, or this decorated function, as one call of `name`."""
    with labelled(_ROUTINE + name, ir.Location.current):
        yield


def _labels(location: ir.Location) -> list[str]:
    return [*_labels(location.child_loc), location.name_str] if isinstance(location, ir.NameLoc) else []


def routines_of(op: ir.OpView) -> list[str]:
    """The outermost first."""
    return [label.removeprefix(_ROUTINE) for label in _labels(op.location) if label.startswith(_ROUTINE)]


def operator_of(op: ir.OpView) -> str | None:
    return next((label for label in _labels(op.location) if not label.startswith((_ROUTINE, _LIBRARY))), None)


def position_of(location: ir.Location | None) -> ir.FileLineColLoc | None:
    """The place in a source file, under any labels."""
    while isinstance(location, ir.NameLoc):
        location = location.child_loc
    return location if isinstance(location, ir.FileLineColLoc) else None

"""What a class must be like for compiled code to make its objects."""

import inspect
from collections.abc import Iterator

from evofuse.tools.minimize.calls import is_users_function
from evofuse.tools.minimize.outside import Outside, is_from_library
from evofuse.tools.minimize.sources import NotLiftable

_HOOKS = ("__new__", "__setattr__", "__getattribute__", "__bool__", "__copy__", "__deepcopy__")
_PLAIN_BASES = ("object", "tuple", "ABC", "Generic", "Protocol")


def require_plain(outside: Outside) -> None:
    kind = outside.value
    bases = [base.__name__ for base in kind.__mro__ if is_from_library(base) and base.__name__ not in _PLAIN_BASES]
    hooks = [name for name in _HOOKS if is_written(inspect.getattr_static(kind, name, None))]
    if bases or hooks:
        reason = f"inherits from `{bases[0]}`" if bases else f"defines `{hooks[0]}`"
        raise NotLiftable(f"`{outside.text}` {reason}, so compiled code cannot make one", help="use a plain class")


def is_written(member: object) -> bool:
    """Whether it is a function of the user's, and not one that `dataclass` or `namedtuple` has generated."""
    function = inspect.unwrap(member) if callable(member) else None
    return function is not None and is_users_function(function) and function.__code__.co_filename != "<string>"


def _family(kind: type) -> Iterator[type]:
    yield kind
    for child in list[type](kind.__subclasses__()):
        yield from _family(child)


def inherited(kind: Outside, name: str) -> Outside:
    """What `super().name` is in a method of this class."""
    found = kind.part(f".{name}", lambda own: getattr(super(own, own), name, None))
    if any(getattr(super(kind.value, child), name, None) is not found.value for child in _family(kind.value)):
        raise NotLiftable(f"`super().{name}` depends on the object's class", help="name the base class")
    return found

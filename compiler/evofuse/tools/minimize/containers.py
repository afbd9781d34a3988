"""Writing fixed containers and objects in the language. A list of like items becomes columns of data."""

import dataclasses
import enum
import inspect
import types
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from evofuse.tools.minimize.calls import is_users_function
from evofuse.tools.minimize.classes import is_written, require_plain
from evofuse.tools.minimize.definitions import Definitions
from evofuse.tools.minimize.outside import UNBOUND, Outside, is_from_library, is_numeric, pandas_rank
from evofuse.tools.minimize.sources import NotLiftable

SHORT = 32  # A list of up to this many numbers is written out.
LONGEST_DICT = 2000  # The keys of a longer one are data, which is slower to look up.
LONGEST_TEXT = 100_000  # In characters.


def is_instance(value: Any) -> bool:
    """Whether it is no more than its attributes and methods."""
    is_plain = isinstance(value, types.SimpleNamespace) or (isinstance(value, tuple) and hasattr(value, "_fields"))
    return is_plain or not (is_from_library(type(value)) or isinstance(value, Mapping))


def container_text(lifted: Definitions, outside: Outside) -> str:
    value = outside.value
    if isinstance(value, enum.Enum):
        raise NotLiftable(f"`{outside.text}` is an enum", help="use its `.value`")
    if isinstance(value, type):
        return _constructor(lifted, outside)
    if value is None or type(value) in (bool, str, range) or (type(value) in (int, float) and abs(value) < 2**63):
        return repr(value)
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        if text := _is_table(value) and _column(lifted, outside):
            return text
        items = "".join(f"{_item(lifted, outside.item(number))}, " for number in range(len(value)))
        text = f"[{items}]" if isinstance(value, list) else f"({items})"
    elif isinstance(value, Set):
        items = container_text(lifted, outside.part("", list))
        text = f"{lifted.imported('lifted', 'set').id}({items})"
    elif isinstance(value, Mapping) and not hasattr(value, "__missing__"):
        if len(value) > LONGEST_DICT and (text := _hash_table(lifted, outside)):
            return text
        keys = (Outside(outside.text, lambda key=key: key) for key in value)  # type: ignore[misc]
        text = f"{{{', '.join(f'{_item(lifted, key)}: {_item(lifted, outside.item(key.value))}' for key in keys)}}}"
    elif is_instance(value):
        text = _objects(lifted, outside, value, is_column=False)
    else:
        kind = type(value).__name__
        raise NotLiftable(f"`{outside.text}` is a {kind}, which cannot be compiled", help="use numbers and arrays")
    if len(text) > LONGEST_TEXT:
        raise NotLiftable(f"`{outside.text}` is too long to compile", help="make it a NumPy array")
    return text


def _item(lifted: Definitions, outside: Outside) -> str:
    if pandas_rank(outside.value):
        raise NotLiftable(f"`{outside.text}` is a pandas object in a container", help="store its `.to_numpy()`")
    is_plain = outside.value is None or type(outside.value) in (bool, int, float, str, tuple)
    return container_text(lifted, outside) if is_plain else lifted.name_of(outside)


def _hash_table(lifted: Definitions, outside: Outside) -> str | None:
    """None unless the keys and the values are numbers, or tuples of them."""
    if not _number_types(list(outside.value.items())) <= {int, float, np.int64, np.float64}:
        return None
    if any(isinstance(item, list) for item in outside.value.values()):
        return None
    columns = _column(lifted, outside.part("", lambda table: list(table.items())), keeps_tuples=True)
    return columns and f"{lifted.imported('builtins', 'dict').id}({columns})"


def _is_table(items: list[Any] | tuple[Any, ...]) -> bool:
    if not items or isinstance(items[0], str):
        return False
    return len(items) > SHORT or not (is_numeric(items[0]) or isinstance(items, tuple))


def _number_types(value: Any) -> set[type]:
    return set().union(*map(_number_types, value)) if type(value) in (list, tuple) else {type(value)}


def _column(lifted: Definitions, outside: Outside, keeps_tuples: bool = False) -> str | None:
    """None unless the items are alike."""
    items, first = outside.value, outside.value[0]

    def made(function: str, *arguments: str) -> str:
        return f"{lifted.imported('lifted', function).id}({', '.join(arguments)})"

    def data(convert: Any = np.array) -> str:
        return lifted.name_of(outside.part("", convert))

    kinds = _number_types(list(items))
    is_array = not (keeps_tuples and type(first) is tuple)
    if is_array and all(issubclass(kind, int | float | np.number | np.bool_ | np.ndarray) for kind in kinds):
        try:
            array = np.array(items)
        except ValueError:
            return None
        # A tuple's integers may be indices, so they do not become floats.
        if array.dtype != object and (len(kinds) == 1 or type(first) is not tuple or int not in _number_types(first)):
            depth, inner = 1, first
            while type(inner) in (list, tuple) and inner:
                depth, inner = depth + 1, inner[0]
            return made("as_list", data(), str(depth), str(kinds == {int}))
    if any(type(item) is not type(first) for item in items):
        return None
    if isinstance(first, str):
        labels = tuple(dict.fromkeys(items))
        codes = {label: code for code, label in enumerate(labels)}
        return made("labels", data(lambda now: np.array([codes.get(label, -1) for label in now])), repr(labels))
    if type(first) in (list, tuple):
        if any(len(item) != len(first) for item in items):
            return None
        columns = [_column(lifted, _each(outside, key), keeps_tuples) for key in range(len(first))]
        return made("tuples", *map(str, columns)) if columns and all(columns) else None
    if isinstance(first, dict) or pandas_rank(first) == 1:
        keys = [key for key in first.keys() if key in lifted.mentioned and all(key in item for item in items)]  # noqa: SIM118
        fields = {key: _column(lifted, _each(outside, key)) for key in keys}
        return made("records", str(len(items)), _pairs(fields), "()", "()") if keys and all(fields.values()) else None
    is_row = is_instance(first) and not callable(first) and not isinstance(first, enum.Enum)
    return _objects(lifted, outside, first, is_column=True) if is_row else None


def _each(outside: Outside, key: Any) -> Outside:
    return outside.part(f"[…][{key!r}]", lambda items: [item[key] for item in items])


def _pairs(texts: Mapping[str, str | None]) -> str:
    return f"({''.join(f'({name!r}, {text}), ' for name, text in texts.items() if text)})"


def _functions(lifted: Definitions, kind: type) -> tuple[dict[str, str], dict[str, str]]:
    """The methods and the properties of a class that the lifted functions mention."""
    names = sorted(lifted.mentioned - {"__init__"} | {"__call__"})
    members: dict[str, Any] = {name: inspect.getattr_static(kind, name, None) for name in names}
    getters: dict[str, Any] = {name: member.fget for name, member in members.items() if isinstance(member, property)}
    methods, properties = (
        {name: lifted.function(member, {})[0] for name, member in group.items() if is_users_function(member)}
        for group in (members, getters)
    )
    if fields := getattr(kind, "_fields", ()):
        lifted.mentioned.update(fields)
        properties["__iter__"] = f"lambda own: ({''.join(f'own.{name}, ' for name in fields)})"
    return methods, properties


def _is_plain_tuple(lifted: Definitions, kind: type) -> bool:
    return issubclass(kind, tuple) and not lifted.mentioned & {*dir(kind)} - {*dir(tuple)}


def _objects(lifted: Definitions, outside: Outside, first: Any, is_column: bool) -> str:
    """One object or a list of them, with only the attributes whose names the lifted functions mention."""
    if _is_plain_tuple(lifted, type(first)):
        return container_text(lifted, outside.part("", (lambda items: [*map(tuple, items)]) if is_column else tuple))
    methods, properties = _functions(lifted, type(first))

    def field(name: str) -> str | None:
        if not is_column:
            own = outside.attribute(name)
            return None if pandas_rank(own.value) or inspect.isbuiltin(own.value) else lifted.name_of(own)
        lifted.watch(values := outside.part(f"[…].{name}", lambda items: [getattr(one, name, None) for one in items]))
        return _column(lifted, values)

    names = (name for name in sorted(lifted.mentioned - {*methods, *properties}))
    fields = {name: field(name) for name in names if inspect.getattr_static(first, name, UNBOUND) is not UNBOUND}
    parts = f"{_pairs(fields)}, {_pairs(methods)}, {_pairs(properties)}"
    if is_column:
        return f"{lifted.imported('lifted', 'records').id}({len(outside.value)}, {parts})"
    return f"{lifted.imported('lifted', 'record').id}({parts})"


def _constructor(lifted: Definitions, outside: Outside) -> str:
    require_plain(outside)
    kind, (methods, properties) = outside.value, _functions(lifted, outside.value)

    def is_constant(name: str) -> bool:
        member = inspect.getattr_static(kind, name, UNBOUND)
        is_own = any(name in vars(base) for base in kind.__mro__ if not is_from_library(base))
        return is_own and not name.startswith("__") and not inspect.isdatadescriptor(member)

    names = filter(is_constant, sorted(lifted.mentioned - {*methods}))
    constants = {name: lifted.name_of(outside.attribute(name)) for name in names}
    members = f"({kind.__qualname__!r}, {_pairs(methods)}, {_pairs(properties)}, {_pairs(constants)})"
    new = f"{lifted.imported('lifted', 'new').id}({members}"
    if is_written(kind.__init__):
        return f"lambda *args, **named: {new}, (), {lifted.function(kind.__init__, {})[0]}, *args, **named)"
    parameters, fields = _fields(lifted, outside)
    if _is_plain_tuple(lifted, kind):
        return f"lambda {parameters}: ({', '.join(fields)},)"
    finish = lifted.function(kind.__post_init__, {})[0] if hasattr(kind, "__post_init__") else None
    return f"lambda {parameters}: {new}, {_pairs(fields)}, {finish})"


def _fields(lifted: Definitions, outside: Outside) -> tuple[str, dict[str, str]]:
    """The parameters of a dataclass or a named tuple, and the value that each field starts with."""
    kind, factories = outside.value, {}
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if field.default_factory is not dataclasses.MISSING:
            factory = outside.attribute("__dataclass_fields__").item(field.name).attribute("default_factory")
            factories[field.name] = f"{lifted.name_of(factory)}()"

    def parameter(name: str, default: Any) -> str:
        if default is inspect.Parameter.empty:
            return name
        return f"{name}={'...' if name in factories else _item(lifted, Outside(name, lambda: default))}"

    given = inspect.signature(kind).parameters
    fields = {name: name for name in given}
    for name in filter(factories.__contains__, given):
        fields[name] = f"{factories[name]} if {lifted.imported('lifted', 'is_missing').id}({name}) else {name}"
    return ", ".join(parameter(name, each.default) for name, each in given.items()), factories | fields

"""`path` and `data.*`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from evofuse.builder.scalar import Scalar
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.tracing.constants import static_int, static_number, static_string
from evofuse.frontend.tracing.inputs import Dataset
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import DataSource, ObjectValue, Value, describe
from evofuse_runtime.errors import UserError


@dataclass(frozen=True)
class Table(ObjectValue):
    noun = "a table"
    dataset: Dataset

    def subscript(self, key: Value) -> Value:
        if self.dataset.reader.options.get("header") is False:
            return self.dataset.array(str(static_int(key, "a column's position, in a table without a header,")))
        return self.dataset.array(static_string(key, "a column's name"))

    def count_items(self) -> int:
        return self.dataset.row_count()


@builtin("path", traced=True)
def _path(tracer: Tracer, name: Value) -> DataSource:
    text = static_string(name, "a path")
    if "\0" in text:
        raise UserError("a path cannot hold a null character")
    return DataSource((Path(tracer.frame.source.file).parent / text).absolute())


def dataset(tracer: Tracer, kind: str, place: Value, options: dict[str, Any]) -> Dataset:
    if not isinstance(place, DataSource | str):
        raise UserError(f"data is read from a path, not from {describe(place)}", help='write `path("…")`')
    found = _path(tracer, place) if isinstance(place, str) else place
    return tracer.inputs.dataset(kind, found, tracer.frame.source.span(tracer.node), options)


def table_reader(name: str) -> Callable[[Callable[[Tracer, Value, dict[str, Any]], Value]], None]:
    """Makes a built-in that takes a path and the options of a table. The function gets those that are given."""

    def register(read: Callable[[Tracer, Value, dict[str, Any]], Value]) -> None:
        @builtin(name, traced=True)
        def call(
            tracer: Tracer,
            path: Value,
            *,
            separator: Value = None,
            decimal: Value = None,
            skip: Value = None,
            header: Value = None,
            comments: Value = None,
            footer: Value = None,
        ) -> Value:
            options = _options(
                separator=separator, decimal=decimal, skip=skip, header=header, comments=comments, footer=footer
            )
            return read(tracer, path, options)

        call.__doc__, call.__module__ = read.__doc__, read.__module__  # For the reference.

    return register


def _options(**given: Value) -> dict[str, Any]:
    """Those of a reader's options that are given, as Python values."""
    checks: dict[str, Callable[[Value, str], Any]] = {
        "separator": _separator,
        "decimal": partial(static_string, choices=(".", ",")),
        "skip": static_int,
        "header": _flag,
        "comments": _flag,
        "footer": static_int,
    }
    return {name: checks[name](value, f"`{name}`") for name, value in given.items() if value is not None}


def _separator(value: Value, what: str) -> str:
    text = static_string(value, what)
    if len(text) != 1 or text.isalnum() or text in '"#.+-\r\n\0':
        raise UserError(
            f"{what} must be one character that is no part of a number, a quote or a comment, but is {text!r}",
            help='write "\\t" for tabs, and " " for any run of spaces and tabs',
        )
    return text


def _flag(value: Value, what: str) -> bool:
    # Elsewhere `header=0` means that the first row is the header, so a number is not taken for a truth value.
    if not isinstance(value, Scalar) or value.dtype.kind != "b":
        raise UserError(f"{what} must be True or False, not {describe(value)}")
    return bool(static_number(value, what))


@table_reader("data.csv")
def _csv(tracer: Tracer, path: Value, options: dict[str, Any]) -> Table:
    table = Table(dataset(tracer, "csv", path, options))
    table.count_items()
    return table


@table_reader("data.array")
def _array(tracer: Tracer, path: Value, options: dict[str, Any]) -> Value:
    array = dataset(tracer, "array", path, options).array("values")
    return array if array.rank else array[()]


@builtin("data.tsplib", traced=True)
def _tsplib(tracer: Tracer, path: Value, *, coordinates: Value = None) -> Value:
    options = {} if coordinates is None else {"coordinates": _flag(coordinates, "`coordinates`")}
    return dataset(tracer, "tsplib", path, options).array("values")


@builtin("data.cvrp", traced=True)
def _cvrp(tracer: Tracer, path: Value) -> tuple[Value, ...]:
    found = dataset(tracer, "cvrp", path, {})
    return found.array("demands"), found.array("capacity")[0], found.array("depot")[0]


@builtin("data.numbers", traced=True)
def _numbers(tracer: Tracer, path: Value, *, skip: Value = None, footer: Value = None) -> Value:
    return dataset(tracer, "numbers", path, _options(skip=skip, footer=footer)).array("values")


@table_reader("data.header")
def _header(tracer: Tracer, path: Value, options: dict[str, Any]) -> tuple[str, ...]:
    found = dataset(tracer, "header", path, options)
    found.fixed = True  # Other names need another compile.
    found.array("names")
    return tuple(json.loads(found.arrays["names"].tobytes()))

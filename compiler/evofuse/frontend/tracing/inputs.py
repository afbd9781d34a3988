"""Params and data. Each is a run-time argument, unless it has been found to decide a shape and is `fixed`."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.memory import ARGUMENT, Buffer
from evofuse.builder.ops import I32, I64
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing.constants import static_array
from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.values import DataSource, ListTag, PythonFunction, Value, describe
from evofuse_runtime.abi.manifest import GENERATION, SEED, HostCall, Input, Param
from evofuse_runtime.errors import Span, UserError
from evofuse_runtime.params import settings
from evofuse_runtime.params.reader import Reader

PARAM, DATA = "param.", settings.DATA


def argument(name: str, dtype: np.dtype[Any], length: int = 1) -> Buffer:
    return Buffer.named(name, dtype, length, **{ARGUMENT: None})


@dataclass(eq=False)
class Dataset:
    """One call of a reader, and those of its arrays that the pipeline has asked for."""

    name: str
    param: str | None
    reader: Reader
    fixed: bool
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    buffers: dict[str, str] = field(default_factory=dict)
    rows: int | None = None

    def array(self, name: str) -> Array:
        if name not in self.arrays:
            self.arrays |= self.reader.read([name] if self.reader.kind == "csv" else None)
        values = self.arrays[name]
        if self.fixed:
            array = Array.of_constants(values)
        else:
            buffer = self.buffers.setdefault(name, f"{self.name}.{len(self.buffers)}")
            limits = np.iinfo(I32)
            stored = replace(
                argument(buffer, values.dtype, values.size),
                bounds=(limits.min, limits.max) if values.dtype == I32 else None,
            )
            array = Array.over(stored, values.shape)
        return array.astype(I64) if values.dtype == I32 else array

    def row_count(self) -> int:
        self.rows = self.reader.row_count()
        return self.rows

    def describe(self) -> Input:
        reader = self.reader
        shapes = {name: (values.dtype.name, values.shape) for name, values in self.arrays.items()}
        path = str(reader.origin) if isinstance(reader.origin, Path) else None
        digest = settings.digest(self.arrays) if self.fixed else None
        return Input(
            reader.kind, path, self.param, reader.span, shapes, self.buffers, self.rows, digest, reader.options
        )


class Inputs:
    def __init__(
        self, given: Mapping[str, Any], fixed: frozenset[str], capacity_factor: int = 1, single_island_of: int = 0
    ) -> None:
        self.single_island_of = single_island_of  # If not 0, the code is for one island of this many.
        self.capacity_factor = capacity_factor  # The factor on the capacity of NEAT networks.
        self.given = given
        self.fixed = fixed
        self.params: dict[str, Param] = {}
        self.datasets: dict[tuple[object, ...], Dataset] = {}
        self.calls: list[HostCall] = []

    def are_params(self, names: set[str]) -> bool:
        return bool(names) and all(name.startswith(PARAM) for name in names)

    def remedy(self, error: NotConstant) -> set[str]:
        """The params and data to fix, or else the places to work out while compiling, to make a value a constant."""
        params = {name for name in error.globals if name.startswith(PARAM)}
        datasets = {name.rsplit(".", 1)[0] for name in error.globals if name.startswith(DATA)}
        hopeless = error.evolves or error.globals & {SEED, GENERATION}
        return (params | datasets) - self.fixed or (set() if hopeless else error.places - self.fixed)

    def declare(self, name: str, default: Value) -> Value:
        if name in self.params:
            raise UserError(f"there is already a param `{name}`")
        if isinstance(default, PythonFunction):
            self.declare_function(name, self.params[default.param].default)
            return replace(default, param=name)
        kind, plain = _kind_and_value(default)
        if isinstance(default, DataSource) and default.param and name not in self.given:
            self.params[name] = Param(name, kind, None, None, None)
            return default  # It follows the other param.
        value = settings.coerce(name, kind, self.given[name]) if name in self.given else plain
        chosen = value if name in self.given and not isinstance(value, np.ndarray) else None
        varies = kind in ("int", "float") and value is not None and PARAM + name not in self.fixed
        stored = [str(item) if isinstance(item, Path) else item for item in (plain, chosen)]
        self.params[name] = Param(name, kind, stored[0], stored[1], PARAM + name if varies else None)
        if varies:
            return argument(PARAM + name, lift(value).dtype)[0].weakened()
        match kind:
            case "path":
                return DataSource(value, name)
            case "array":
                numbers = np.array(value)
                return replace(Array.of_constants(numbers), tag=ListTag(numbers.ndim, numbers.dtype.kind == "i"))
        return default if value is None else value if kind == "str" else lift(value)

    def declare_function(self, name: str, reference: str | None) -> None:
        """Every Python function is a param, if only under its own reference, so that a run's folder can keep it."""
        value = settings.coerce(name, "function", self.given[name]) if name in self.given else None
        self.params[name] = Param(name, "function", reference, value, None)

    def dataset(self, kind: str, place: DataSource, span: Span, options: dict[str, Any]) -> Dataset:
        name = f"{DATA}{len(self.datasets)}"
        key = kind, place.param or place.origin, *options.items()
        origin = self.given.get(name, place.origin)
        reader = Reader(kind, origin, place.param or "", span, options, stored=name in self.given)
        return self.datasets.setdefault(key, Dataset(name, place.param, reader, name in self.fixed))


def _kind_and_value(default: Value) -> tuple[str, Any]:
    match default:
        case Scalar():
            return {"b": "bool", "f": "float"}.get(default.dtype.kind, "int"), default.constant
        case str():
            return "str", default
        case DataSource():
            return "path", default.origin
        case Array() | tuple():
            return "array", static_array(default, "a param's list").tolist()
    raise UserError(f"a param is a number, a string, a list of numbers or a path, not {describe(default)}")

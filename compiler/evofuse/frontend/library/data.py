"""`path` and `data.*`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from evofuse.frontend.constants import static_string
from evofuse.frontend.inputs import Dataset
from evofuse.frontend.library.registry import builtin
from evofuse.frontend.tracer import Tracer
from evofuse.frontend.values import Place, Thing, Value, describe
from evofuse_runtime.errors import UserError


@dataclass(frozen=True)
class Table(Thing):
    noun = "a table"
    dataset: Dataset

    def subscript(self, key: Value) -> Value:
        return self.dataset.array(static_string(key, "a column's name"))

    def count_items(self) -> int:
        return self.dataset.row_count()


@builtin("path", traced=True)
def _path(tracer: Tracer, name: Value) -> Place:
    text = static_string(name, "a path")
    if "\0" in text:
        raise UserError("a path cannot hold a null character")
    return Place((Path(tracer.frame.source.file).parent / text).absolute())


def dataset(tracer: Tracer, kind: str, place: Value) -> Dataset:
    if not isinstance(place, Place | str):
        raise UserError(f"data is read from a path, not from {describe(place)}", help='write `path("…")`')
    found = _path(tracer, place) if isinstance(place, str) else place
    return tracer.inputs.dataset(kind, found, tracer.frame.source.span(tracer.node))


@builtin("data.csv", traced=True)
def _csv(tracer: Tracer, path: Value) -> Table:
    table = Table(dataset(tracer, "csv", path))
    table.count_items()
    return table


def _array_reader(kind: str) -> Callable[[Tracer, Value], Value]:
    def read(tracer: Tracer, path: Value) -> Value:
        array = dataset(tracer, kind, path).array("values")
        return array if array.rank else array[()]

    return read


builtin("data.array", traced=True)(_array_reader("array"))
builtin("data.tsplib", traced=True)(_array_reader("tsplib"))

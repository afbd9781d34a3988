"""`data.tsplib`: the distance matrix of a TSPLIB instance, or the places of its cities."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from evofuse_runtime.data.array import normalise
from evofuse_runtime.data.distances import METRICS, distance_matrix, plane_points
from evofuse_runtime.data.files import quote, read_text, span_in
from evofuse_runtime.errors import UserError, suggest

MAX_CITIES = 10_000
_MAX_NUMBER = 1e15
_ENTRY = re.compile(r"\s*([A-Za-z][A-Za-z_]+)\s*(?::\s*|\s+|$)(.*)")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_NOT_NUMERIC = re.compile(r"[^-+0-9.eE\s]")
_OUTLINE = "a TSPLIB file gives DIMENSION and EDGE_WEIGHT_TYPE, and then a section of coordinates or weights"
_USED_ENTRIES = ("TYPE", "DIMENSION", "EDGE_WEIGHT_TYPE", "EDGE_WEIGHT_FORMAT", "CAPACITY")
# Whether a layout lists the upper triangle row by row, and whether with the diagonal.
# Column by column, one triangle of a symmetric matrix reads like the other row by row.
_TRIANGLES = {
    "UPPER_ROW": (True, False),
    "LOWER_ROW": (False, False),
    "UPPER_DIAG_ROW": (True, True),
    "LOWER_DIAG_ROW": (False, True),
    "UPPER_COL": (False, False),
    "LOWER_COL": (True, False),
    "UPPER_DIAG_COL": (False, True),
    "LOWER_DIAG_COL": (True, True),
}


@dataclass
class _Entry:
    """A keyword's line and value, and for a section the numbers of the lines within it."""

    line: int
    value: str
    body: list[int] = field(default_factory=list)


class Instance:
    """A file split into its keywords and sections."""

    def __init__(self, path: Path) -> None:
        self.file = str(path)
        self.lines = read_text(path).split("\n")
        self.entries: dict[str, _Entry] = {}
        section: _Entry | None = None
        for number, line in enumerate(self.lines, 1):
            match = _ENTRY.fullmatch(line)
            keyword = match[1].upper() if match else ""
            if keyword == "EOF":
                break
            if match and (keyword in _USED_ENTRIES or keyword.endswith("_SECTION")):
                if keyword in self.entries:
                    raise self.fault(f"{keyword} is given twice", number, "keep one instance in a file")
                self.entries[keyword] = _Entry(number, match[2].strip().upper())
                section = self.entries[keyword] if keyword.endswith("_SECTION") else None
            elif section and line.strip() and keyword != "COMMENT" and not line.lstrip().startswith("#"):
                section.body.append(number)

    def fault(self, message: str, number: int, help: str, word: int | None = None) -> UserError:
        line = self.lines[number - 1]
        start, end = (0, len(line)) if word is None else list(re.finditer(r"\S+", line))[word].span()
        return UserError(message, span_in(self.file, number, line, start, end - start), help)

    def require(self, keyword: str, help: str = _OUTLINE) -> _Entry:
        if keyword not in self.entries:
            raise self.fault(f"`{self.file}` has no {keyword}", 1, help)
        return self.entries[keyword]

    def choice(self, keyword: str, known: Collection[str]) -> str:
        entry = self.require(keyword)
        # Some published files follow the value with a remark.
        value = entry.value.partition(" ")[0]
        if value not in known:
            help = suggest(value, known) or f"use one of {', '.join(known)}"
            raise self.fault(f"cannot read distances from a file whose {keyword} is {quote(value)}", entry.line, help)
        return value

    def numbers(self, number: int) -> np.ndarray:
        line = self.lines[number - 1]
        words = line.split()
        try:
            if _NOT_NUMERIC.search(line):
                raise ValueError
            values = np.array(list(map(float, words)))
        except ValueError:
            word = next(index for index, text in enumerate(words) if not _NUMBER.fullmatch(text))
            help = "write numbers with a decimal point, and only spaces between them"
            raise self.fault(f"{quote(words[word])} is not a number", number, help, word) from None
        word = int(np.abs(values).argmax())
        if abs(values[word]) > _MAX_NUMBER:
            raise self.fault(f"{quote(words[word])} is over the limit of 1e15", number, "use a larger unit", word)
        return values


def read(path: Path, coordinates: bool = False) -> dict[str, np.ndarray]:
    instance = Instance(path)
    problem = instance.choice("TYPE", ("TSP", "ATSP", "CVRP")) if "TYPE" in instance.entries else "TSP"
    if edges := instance.entries.get("EDGE_DATA_SECTION"):
        help = "list every distance in an EDGE_WEIGHT_SECTION, with a large one for each missing edge"
        raise instance.fault("a graph with missing edges has no distance matrix", edges.line, help)
    size = dimension(instance)
    kind = instance.choice("EDGE_WEIGHT_TYPE", [*METRICS, "EXPLICIT"])
    if kind == "EXPLICIT":
        matrix = _listed_matrix(instance, size, symmetric=problem != "ATSP")
        return {"values": plane_points(matrix) if coordinates else matrix}
    points = _coordinates(instance, size, kind)
    return {"values": points[:, :2].copy() if coordinates else distance_matrix(kind, points)}


def from_array(array: np.ndarray, name: str, coordinates: bool = False) -> dict[str, np.ndarray]:
    if array.ndim != 2 or array.shape[0] != array.shape[1]:
        help = "pass a square matrix with the distance from city i to city j at [i, j]"
        raise UserError(f"the distance matrix `{name}` has shape {array.shape}, not (n, n)", help=help)
    matrix = normalise(array, f"`{name}`")
    if (unfit := np.argwhere((matrix != np.floor(matrix)) | (matrix > _MAX_NUMBER) | (matrix < -_MAX_NUMBER))).size:
        row, column = unfit[0]
        raise UserError(
            f"TSPLIB distances are integers of up to 1e15, but `{name}[{row}, {column}]` is {matrix[row, column]}",
            help="round them, or read the matrix with `data.array`",
        )
    return {"values": plane_points(matrix) if coordinates else np.ascontiguousarray(matrix, _integer_type(matrix))}


def _integer_type(values: np.ndarray) -> type[np.signedinteger]:
    return np.int32 if float(np.abs(values).max(initial=0)) <= np.iinfo(np.int32).max else np.int64


def dimension(instance: Instance) -> int:
    entry = instance.require("DIMENSION")
    if not re.fullmatch("[0-9]{1,9}", entry.value) or not 1 <= int(entry.value) <= MAX_CITIES:
        raise instance.fault(
            f"DIMENSION is {quote(entry.value)}, but must be a number of cities from 1 to {MAX_CITIES:,}",
            entry.line,
            "for more cities, read their coordinates with `data.array` and compute distances in the pipeline",
        )
    return int(entry.value)


def _coordinates(instance: Instance, size: int, kind: str) -> np.ndarray:
    section, axes = instance.require("NODE_COORD_SECTION"), METRICS[kind][0]
    rows = rows_by_city(instance, section, size, axes, f"a city of {kind} has a number and {axes} coordinates")
    return np.array(list(rows.values()))


def rows_by_city(instance: Instance, section: _Entry, size: int, width: int, rule: str) -> dict[float, np.ndarray]:
    """The `width` values that follow each city's number, in the order of those numbers."""
    cities: dict[float, np.ndarray] = {}
    for number in section.body[: size + 1]:
        values = instance.numbers(number)
        if len(values) != width + 1:
            message = f"{rule}, but this line has {len(values)} values"
            raise instance.fault(message, number, "write one city on each line")
        if values[0] in cities:
            raise instance.fault(f"city {values[0]:g} is listed twice", number, "give each city its own number", 0)
        cities[values[0]] = values[1:]
    if len(section.body) != size:
        message = f"DIMENSION is {size}, but {len(section.body)} cities are listed"
        raise instance.fault(message, instance.require("DIMENSION").line, "correct it, or complete the list")
    return {city: cities[city] for city in sorted(cities)}


def _listed_matrix(instance: Instance, size: int, *, symmetric: bool) -> np.ndarray:
    layout = instance.choice("EDGE_WEIGHT_FORMAT", ["FULL_MATRIX", *_TRIANGLES])
    section = instance.require("EDGE_WEIGHT_SECTION")
    lines = [instance.numbers(number) for number in section.body]
    weights = np.concatenate([np.empty(0), *lines])

    def fault(message: str, index: int, help: str) -> UserError:
        starts = np.cumsum([0, *map(len, lines)])
        line = int(np.searchsorted(starts, index, side="right")) - 1
        return instance.fault(message, section.body[line], help, int(index - starts[line]))

    if layout == "FULL_MATRIX":
        listed = np.ones((size, size), bool)
    else:
        upper, diagonal = _TRIANGLES[layout]
        lower = np.tri(size, k=0 if diagonal else -1, dtype=bool)
        listed = lower.T if upper else lower
    if len(weights) != (needed := np.count_nonzero(listed)):
        message = f"{layout} for {size} cities has {needed} weights, but {len(weights)} are listed"
        raise instance.fault(
            message, section.line, "check DIMENSION and EDGE_WEIGHT_FORMAT, and that the file is whole"
        )
    if (broken := np.flatnonzero(weights != np.floor(weights))).size:
        help = "round the weights, or read a bare table of them with `data.array`"
        raise fault(f"TSPLIB weights are integers, but this one is {weights[broken[0]]}", int(broken[0]), help)

    matrix = np.zeros((size, size), _integer_type(weights))
    matrix[listed] = weights
    if layout != "FULL_MATRIX":
        matrix.T[listed] = weights
    elif symmetric and (uneven := matrix != matrix.T).any():
        row, column = divmod(int(uneven.argmax()), size)
        raise fault(
            f"city {row + 1} is {matrix[row, column]} from city {column + 1}, but back it is {matrix[column, row]}",
            row * size + column,
            "correct the weight, or write `TYPE: ATSP` if the two ways differ",
        )
    return matrix

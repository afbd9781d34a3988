"""`physics.track`: from a closed centre line with widths to the gates and segments that a car follows."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from evofuse_runtime.data.array import normalise
from evofuse_runtime.data.cells import column_numbers
from evofuse_runtime.data.options import TableOptions
from evofuse_runtime.data.table import Table, load_table
from evofuse_runtime.errors import UserError

MAX_POINTS = 1_000_000
_MAX_METRES = 1e12
_COLUMNS = {"x": {"x"}, "y": {"y"}, "right width": {"right", "r", "wr"}, "left width": {"left", "l", "wl"}}
_LAYOUT = "a track has the columns x, y, right width and left width, in metres"

# Makes the error for a message, a help line, a row and one of the four columns.
Fault = Callable[[str, str, int, int], UserError]


def read(path: Path, options: TableOptions) -> dict[str, np.ndarray]:
    table = load_table(path, options, named=False)
    columns = _find_columns(table)

    def fault(message: str, help: str, row: int, column: int) -> UserError:
        return UserError(
            f"{message} ({table.place(row, columns[column])})", table.cell_span(row, columns[column]), help
        )

    return _build(np.stack([column_numbers(table, column) for column in columns], axis=1, dtype=np.float64), fault)


def from_array(array: np.ndarray, name: str) -> dict[str, np.ndarray]:
    if array.ndim != 2 or array.shape[1] != len(_COLUMNS):
        raise UserError(f"the track `{name}` has shape {array.shape}, not (n, 4)", help=_LAYOUT)

    def fault(message: str, help: str, row: int, column: int) -> UserError:
        return UserError(f"{message} (`{name}[{row}, {column}]`)", help=help)

    return _build(normalise(array, f"`{name}`").astype(np.float64), fault)


def _find_columns(table: Table) -> list[int]:
    if not table.header:
        if table.width != len(_COLUMNS):
            message = f"a track without a header needs 4 columns, but this one has {table.width}"
            raise UserError(message, table.header_span(), _LAYOUT)
        return list(range(table.width))
    words = [{word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)} for name in table.header]
    columns: list[int] = []
    for meaning, spellings in _COLUMNS.items():
        matches = [column for column, found in enumerate(words) if found & spellings and column not in columns]
        if len(matches) != 1:
            raise UserError(
                f"the track's header needs one column for the {meaning}, but has {len(matches) or 'none'}",
                table.header_span(),
                "name the columns x, y, right and left, or pass `skip=` and `header=False` to take them in that order",
            )
        columns += matches
    return columns


def _build(points: np.ndarray, fault: Fault) -> dict[str, np.ndarray]:
    _check_values(points, fault)
    centre, resolution = _fit_float32(points, fault)
    rows = _distinct_rows(centre, resolution)
    if len(rows) < 3:
        message = f"a track needs at least 3 different points, but this one has {len(rows)}"
        raise fault(message, "list points all the way round the centre line", len(points) - 1, 0)
    centre, right, left = centre[rows], points[rows, 2:3], points[rows, 3:4]

    ahead = np.roll(centre, -1, axis=0) - centre
    behind = np.roll(ahead, 1, axis=0)
    chord = np.roll(centre, -1, axis=0) - np.roll(centre, 1, axis=0)
    straight = ahead[:, 0] * behind[:, 1] == ahead[:, 1] * behind[:, 0]
    reverses = straight & (ahead[:, 0] * behind[:, 0] + ahead[:, 1] * behind[:, 1] < 0)
    if (stuck := np.flatnonzero(reverses | (_norm(chord) <= resolution))).size:
        help = "list the points in order, once round a closed loop"
        raise fault("the centre line turns straight back on itself", help, int(rows[stuck[0]]), 0)

    segment = _norm(ahead)
    # A running sum has one order, which `sum` does not promise.
    reached = np.cumsum(segment)
    if reached[-1] < (narrowest := (left + right).min()):
        message = f"the track is {reached[-1]:.3g} m long but at least {narrowest:.3g} m wide"
        raise fault(message, "give x and y in metres, not in degrees or kilometres", 0, 0)
    normal = np.stack([-chord[:, 1], chord[:, 0]], axis=1) / _norm(chord)[:, None]
    line = np.zeros((len(rows), 8), np.float32)
    line[:, 0:2] = centre
    line[:, 2:4] = ahead / segment[:, None]
    line[1:, 4] = reached[:-1]
    line[:, 5] = segment
    gates = np.concatenate([centre + left * normal, centre - right * normal], axis=1)
    # The first gates again after the last, so that a few neighbours can be read at once from any of them.
    ring = np.ascontiguousarray(np.concatenate([gates, gates[:3]]), np.float32)
    return {"ring": ring, "line": line, "length": np.array(reached[-1])}


def _check_values(points: np.ndarray, fault: Fault) -> None:
    if len(points) > MAX_POINTS:
        raise fault(f"a track may have at most {MAX_POINTS:,} points", "keep a point every few metres", MAX_POINTS, 0)
    if (wild := np.argwhere(~(np.abs(points) < _MAX_METRES))).size:
        row, column = map(int, wild[0])
        raise fault(f"{points[row, column]:g} is not a usable number of metres", _LAYOUT, row, column)
    if (narrow := np.argwhere(points[:, 2:] <= 0)).size:
        row, column = int(narrow[0, 0]), int(narrow[0, 1]) + 2
        help = "give the distance from the centre line to the wall on each side"
        raise fault(f"a track's width must be above 0, not {points[row, column]:g}", help, row, column)


def _fit_float32(points: np.ndarray, fault: Fault) -> tuple[np.ndarray, float]:
    """The centre line, moved to start at the origin if float32 would blur it, and float32's step out there."""
    centre, narrowest = points[:, :2], points[:, 2:].min()
    if _resolution(centre) > narrowest / 1000:
        centre = centre - centre[0]
    if _resolution(centre) > narrowest / 100:
        row, column = divmod(int(np.abs(centre).argmax()), 2)
        raise fault(
            f"a point {abs(centre[row, column]):g} m from the start is too far for float32 "
            f"to keep a width of {narrowest:g} m",
            "check this point and the widths, which are all in metres",
            row,
            column,
        )
    return centre, _resolution(centre)


def _resolution(centre: np.ndarray) -> float:
    return float(np.spacing(np.float32(np.abs(centre).max())))


def _distinct_rows(centre: np.ndarray, resolution: float) -> np.ndarray:
    """The rows left once each point that repeats the one before, or closes the loop, is dropped."""
    points = centre.tolist()

    def apart(first: int, second: int) -> bool:
        (x, y), (u, v) = points[first], points[second]
        return abs(x - u) > resolution or abs(y - v) > resolution

    rows = [0]
    for row in range(1, len(points)):
        if apart(row, rows[-1]):
            rows.append(row)
    while len(rows) > 1 and not apart(rows[-1], 0):
        rows.pop()
    return np.array(rows)


def _norm(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(vectors[:, 0] * vectors[:, 0] + vectors[:, 1] * vectors[:, 1])

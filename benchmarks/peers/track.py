"""A circuit as the tables that the racing peers read, and the task's constants."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SIZES = (6, 24, 16, 3)
GENES = 619
RAY_ANGLES = np.radians(np.linspace(-90, 90, 5))
REACH = 50.0
DT = 0.04


class Track(NamedTuple):
    gates: NDArray[np.float32]  # right x, y; left x, y
    cells: NDArray[np.float32]  # centre x, y; unit tangent x, y; length; metres from the first point
    length: float
    window: int  # a ray that has passed this many gates is out of reach


def read_track(path: str) -> Track:
    rows = np.genfromtxt(path, delimiter=",")
    rows = rows[~np.isnan(rows).any(axis=1)]
    centre = rows[:, 0] + 1j * rows[:, 1]
    chord = np.roll(centre, -1) - np.roll(centre, 1)
    normal = 1j * chord / abs(chord)
    right, left = centre - rows[:, 2] * normal, centre + rows[:, 3] * normal
    segment = np.roll(centre, -1) - centre
    lengths = abs(segment)
    tangent = segment / lengths
    gates = np.column_stack([right.real, right.imag, left.real, left.imag])
    cells = np.column_stack([rows[:, :2], tangent.real, tangent.imag, lengths, np.cumsum(lengths) - lengths])
    return Track(gates.astype(np.float32), cells.astype(np.float32), float(lengths.sum()), ray_window(right, left))


def ray_window(right: NDArray[np.complex128], left: NDArray[np.complex128]) -> int:
    """The most gates that a ray crosses within its reach, found with a fan of rays from points along each gate."""
    origins = np.linspace(right, left, 5)[:, None, :]
    turn = np.exp(-1j * np.linspace(0, 2 * np.pi, 72, endpoint=False))[:, None]
    going = np.ones((5, 72, len(right)), dtype=bool)
    crossed = 0
    while going.any():
        crossed += 1
        a, b = (np.roll(right, -crossed) - origins) * turn, (np.roll(left, -crossed) - origins) * turn
        going &= (a.imag <= 0) & (b.imag > 0) & (a.real * b.imag - a.imag * b.real < REACH * (b.imag - a.imag))
    return crossed + 2  # the gate that the fan starts from, and one for the gaps between its rays

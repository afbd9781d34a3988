"""TSPLIB's distance functions, from + - * / and sqrt alone, so that every processor gives the same integers."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

# From points (m, d) and (n, d) to their (m, n) distances, as whole floats.
Metric = Callable[[np.ndarray, np.ndarray], np.ndarray]

_BLOCK_CELLS = 1 << 15
_TSPLIB_PI = 3.141592
_EARTH_RADIUS_KM = 6378.388
_COS_SERIES = [(-1) ** term / math.factorial(2 * term) for term in range(15)]
_ATAN_SERIES = [(-1) ** term / (2 * term + 1) for term in range(13)]


def distance_matrix(kind: str, points: np.ndarray) -> np.ndarray:
    metric = METRICS[kind][1]
    if kind == "GEO":
        points = _sines_and_cosines(points)
    matrix = np.empty((len(points), len(points)), np.int32)
    step = max(1, _BLOCK_CELLS // len(points))
    for start in range(0, len(points), step):
        block = metric(points[start : start + step], points)
        if block.max() > np.iinfo(matrix.dtype).max:
            matrix = matrix.astype(np.int64)
        matrix[start : start + step] = block
    # The formula for GEO puts a city 1 km from itself.
    np.fill_diagonal(matrix, 0)
    return matrix


def cos(angle: np.ndarray) -> np.ndarray:
    """The cosine of an angle of a few turns at most."""
    angle = angle - np.rint(angle / math.tau) * math.tau
    return _polynomial(_COS_SERIES, angle * angle)


def acos(cosine: np.ndarray) -> np.ndarray:
    size = np.minimum(np.abs(cosine), 1.0)
    # The tangent of half the angle, then of a quarter and an eighth, where the series is short.
    tangent = np.sqrt((1.0 - size) / (1.0 + size))
    for _ in range(2):
        tangent = tangent / (1.0 + np.sqrt(1.0 + tangent * tangent))
    angle = 8.0 * tangent * _polynomial(_ATAN_SERIES, tangent * tangent)
    return np.where(cosine < 0, math.pi - angle, angle)


def _polynomial(coefficients: list[float], x: np.ndarray) -> np.ndarray:
    total = np.zeros_like(x)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def _nearest(value: np.ndarray) -> np.ndarray:
    return np.floor(value + 0.5)


def _gaps(some: np.ndarray, others: np.ndarray) -> list[np.ndarray]:
    return [np.abs(some[:, axis, None] - others[:, axis]) for axis in range(some.shape[1])]


def _squared(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return reduce(np.add, [gap * gap for gap in _gaps(some, others)])


def _euclidean(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return _nearest(np.sqrt(_squared(some, others)))


def _ceiling(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.ceil(np.sqrt(_squared(some, others)))


def _pseudo_euclidean(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.ceil(np.sqrt(_squared(some, others) / 10.0))


def _manhattan(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return _nearest(reduce(np.add, _gaps(some, others)))


def _maximum(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    return _nearest(reduce(np.maximum, _gaps(some, others)))


def _diffractometer(speeds: tuple[float, float, float], some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The time that the slowest of three motors takes, of which the first can turn either way round."""
    gaps = _gaps(some, others)
    gaps[0] = np.minimum(gaps[0], np.abs(gaps[0] - 360.0))
    return _nearest(100.0 * reduce(np.maximum, [gap / speed for gap, speed in zip(gaps, speeds, strict=True)]))


def _sines_and_cosines(points: np.ndarray) -> np.ndarray:
    """From latitude and longitude as degrees.minutes to both cosines and then both sines."""
    degrees = np.trunc(points)
    angles = _TSPLIB_PI * (degrees + 5.0 * (points - degrees) / 3.0) / 180.0
    return np.concatenate([cos(angles), cos(angles - math.pi / 2)], axis=1)


def _geographical(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    cos_latitudes, cos_longitudes, sin_latitudes, sin_longitudes = (
        some[:, column, None] * others[:, column] for column in range(4)
    )
    angle = acos(sin_latitudes + cos_latitudes * (cos_longitudes + sin_longitudes))
    return np.floor(_EARTH_RADIUS_KM * angle + 1.0)


# Each EDGE_WEIGHT_TYPE with its number of coordinates.
METRICS: dict[str, tuple[int, Metric]] = {
    "EUC_2D": (2, _euclidean),
    "EUC_3D": (3, _euclidean),
    "CEIL_2D": (2, _ceiling),
    "ATT": (2, _pseudo_euclidean),
    "MAN_2D": (2, _manhattan),
    "MAN_3D": (3, _manhattan),
    "MAX_2D": (2, _maximum),
    "MAX_3D": (3, _maximum),
    "GEO": (2, _geographical),
    "XRAY1": (3, partial(_diffractometer, (1.0, 1.0, 1.0))),
    "XRAY2": (3, partial(_diffractometer, (1.25, 1.5, 1.15))),
}


def plane_points(matrix: np.ndarray) -> np.ndarray:
    """Points with about these distances, by FastMap: each axis runs through two cities that are far apart."""
    points = np.zeros((len(matrix), 2))

    def squares_left(city: int) -> np.ndarray:
        both_ways, explained = (matrix[city].astype(float) + matrix[:, city]) / 2, points[:, 0] - points[city, 0]
        both_ways[city] = 0
        return both_ways * both_ways - explained * explained

    for axis in range(2):
        from_first = squares_left(int(squares_left(0).argmax()))
        if (span := from_first.max()) > 0:
            points[:, axis] = (from_first + span - squares_left(int(from_first.argmax()))) / (2 * np.sqrt(span))
    return points

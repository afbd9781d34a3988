import math

import numpy as np
import pytest

from evofuse_runtime import data
from evofuse_runtime.data import distances
from evofuse_runtime.errors import UserError

OPTIMA = {"berlin52": 7542, "att48": 10628, "ulysses22": 7013, "bays29": 2020, "a280": 2579, "pr1002": 259045}
PLANE = "DIMENSION: 2\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n"
FULL = "DIMENSION: 2\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: FULL_MATRIX\nEDGE_WEIGHT_SECTION\n"


def read(tmp_path, text):
    (tmp_path / "a.tsp").write_bytes(text.encode())
    return data.read("tsplib", tmp_path / "a.tsp")["values"]


def nint(x):
    return int(x + 0.5)


def gaps(a, b):
    return [abs(p - q) for p, q in zip(a, b, strict=True)]


def att(a, b):
    exact = math.dist(a, b) / math.sqrt(10)
    return nint(exact) + (nint(exact) < exact)


def geo(a, b):
    north, east, other_north, other_east = (3.141592 * (int(x) + 5 * (x - int(x)) / 3) / 180 for x in (*a, *b))
    q1, q2, q3 = math.cos(east - other_east), math.cos(north - other_north), math.cos(north + other_north)
    return int(6378.388 * math.acos(0.5 * ((1 + q1) * q2 - (1 - q1) * q3)) + 1)


def xray(a, b, speeds):
    phi, chi, theta = gaps(a, b)
    return nint(100 * max(min(phi, abs(phi - 360)) / speeds[0], chi / speeds[1], theta / speeds[2]))


FORMULAS = {
    "EUC": lambda a, b: nint(math.dist(a, b)),
    "CEIL": lambda a, b: math.ceil(math.dist(a, b)),
    "MAN": lambda a, b: nint(sum(gaps(a, b))),
    "MAX": lambda a, b: max(map(nint, gaps(a, b))),
    "ATT": att,
    "GEO": geo,
    "XRAY1": lambda a, b: xray(a, b, (1, 1, 1)),
    "XRAY2": lambda a, b: xray(a, b, (1.25, 1.5, 1.15)),
}


@pytest.mark.parametrize("name", OPTIMA)
def test_optimal_tours_have_their_published_lengths(public_data, name):
    matrix = data.read("tsplib", public_data / "tsplib" / f"{name}.tsp")["values"]
    listed = (public_data / "tsplib" / f"{name}.opt.tour").read_text().split("TOUR_SECTION")[1].split("-1")[0]
    tour = np.array(listed.split(), int) - 1
    assert matrix[tour, np.roll(tour, 1)].sum() == OPTIMA[name]


@pytest.mark.parametrize("kind", distances.METRICS)
def test_distance_types(tmp_path, kind):
    points = np.random.default_rng(3).uniform(-180, 180, (190, 3 if "3D" in kind or "XRAY" in kind else 2)).tolist()
    rows = [f"{city} {' '.join(map(str, point))}\n" for city, point in enumerate(points, 1)]
    matrix = read(tmp_path, f"DIMENSION: 190\nEDGE_WEIGHT_TYPE: {kind}\nNODE_COORD_SECTION\n" + "".join(rows[::-1]))
    formula = FORMULAS[kind.partition("_")[0]]
    expected = np.int32([[0 if a is b else formula(a, b) for b in points] for a in points])
    np.testing.assert_array_equal(matrix, expected, strict=True)


def test_own_cosine_and_its_inverse():
    angles, cosines = np.linspace(-8, 8, 1001), np.linspace(-1, 1, 1001)
    np.testing.assert_allclose(distances.cos(angles), np.cos(angles), rtol=0, atol=2e-15)
    np.testing.assert_allclose(distances.acos(cosines), np.arccos(cosines), rtol=0, atol=2e-15)


@pytest.mark.parametrize(
    ("layout", "weights"),
    {
        "FULL_MATRIX": "0 1 2 3 1 0\n4 5 2 4 0 6 3 5 6 0",
        "UPPER_ROW": "1 2 3 4 5 6",
        "LOWER_ROW": "1 2 4 3 5 6",
        "UPPER_DIAG_ROW": "0 1 2 3 0 4 5 0 6 0",
        "LOWER_DIAG_ROW": "0 1 0 2 4 0 3 5 6 0",
        "UPPER_COL": "1 2 4 3 5 6",
        "LOWER_COL": "1 2 3 4 5 6",
        "UPPER_DIAG_COL": "0 1 0 2 4 0 3 5 6 0",
        "LOWER_DIAG_COL": "0 1 2 3 0 4 5 0 6 0",
    }.items(),
)
def test_layouts(tmp_path, layout, weights):
    matrix = read(tmp_path, FULL.replace("2", "4").replace("FULL_MATRIX", layout) + weights)
    assert matrix.tolist() == [[0, 1, 2, 3], [1, 0, 4, 5], [2, 4, 0, 6], [3, 5, 6, 0]]


def test_a_typed_file(tmp_path):
    text = "\ufeffMy trip\ntype : tsp (mine)\n" + PLANE.lower() + "\n 1\t0 0\n2 3e0 4.\nEOF\nthanks"
    assert read(tmp_path, text.replace("\n", " \r\n")).tolist() == [[0, 5], [5, 0]]


def test_large_and_one_way_distances(tmp_path):
    assert read(tmp_path, PLANE + "1 0 0\n2 3e9 0").tolist() == [[0, 3 * 10**9], [3 * 10**9, 0]]
    assert read(tmp_path, "TYPE: ATSP\n" + FULL + "0 3000000000 1 0").tolist() == [[0, 3 * 10**9], [1, 0]]


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        (PLANE + "1 0 0\n", "1 cities are listed", 1),
        (PLANE + "1 0 0\n1 3 4\n", "twice", 5),
        (PLANE + "1 0 0\n2 3,5 4\n", "decimal point", 5),
        (PLANE + "1 0 0\n2 3\n", "2 values", 5),
        (PLANE + "1 0 0\n2 3 1e300\n", "limit", 5),
        (PLANE.replace("2D", "2"), "did you mean `EUC_2D`", 2),
        (PLANE.replace(": 2", ": 85900"), "10,000", 1),
        ("TYPE: TOUR\n", "TYPE is `TOUR`", 1),
        (FULL + "0 1 1", "4 weights", 4),
        (FULL + "0\n1.5 1.5 0", "integers", 6),
        (FULL + "0 1\n2 0", "ATSP", 5),
    ],
)
def test_faults(tmp_path, text, cause, line):
    with pytest.raises(UserError, match=cause) as caught:
        read(tmp_path, text)
    assert caught.value.span.line == line


def test_a_matrix_from_python():
    matrix = data.from_array("tsplib", np.array([[0.0, 2], [2, 0]]), "d")["values"]
    np.testing.assert_array_equal(matrix, np.int32([[0, 2], [2, 0]]), strict=True)
    for unusable in (np.ones((2, 3)), np.full((2, 2), 0.5), np.full((2, 2), np.inf), np.full((2, 2), np.nan)):
        with pytest.raises(UserError, match="`d"):
            data.from_array("tsplib", unusable, "d")


def test_cities_have_their_own_places_or_ones_with_their_distances(tmp_path):
    read(tmp_path, PLANE + "2 3 4\n1 0 -1")
    assert data.read("tsplib", tmp_path / "a.tsp", coordinates=True)["values"].tolist() == [[0, -1], [3, 4]]
    points = np.random.default_rng(0).uniform(0, 1e6, (30, 2))
    matrix = np.linalg.norm(points[:, None] - points, axis=2).round()
    placed = data.from_array("tsplib", matrix, "d", coordinates=True)["values"]
    assert np.linalg.norm(placed[:, None] - placed, axis=2) == pytest.approx(matrix, abs=10)
    assert not data.from_array("tsplib", np.zeros((3, 3)), "d", coordinates=True)["values"].any()

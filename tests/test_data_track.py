from pathlib import Path

import numpy as np
import pytest

from evofuse_runtime import data
from evofuse_runtime.errors import UserError

EXAMPLES = Path(__file__).parents[1] / "examples" / "data"
POINTS = np.array([[0, 0, 2.5, 1.5], [40, 0, 2, 3], [40, 30, 2, 3], [-0.5, 20, 4, 3]])
ROWS = "".join(",".join(map(str, point)) + "\n" for point in POINTS)


def read(tmp_path, text):
    (tmp_path / "track.csv").write_text(text)
    return data.read("track", tmp_path / "track.csv")


def check(track, points):
    """Holds a track against its definition, stated in complex numbers."""
    centre = points[:, 0] + 1j * points[:, 1]
    normal = 1j * np.exp(1j * np.angle(np.roll(centre, -1) - np.roll(centre, 1)))
    left, right = centre + points[:, 3] * normal, centre - points[:, 2] * normal
    step = np.roll(centre, -1) - centre
    size, heading = abs(step), np.angle(step)
    line = [centre.real, centre.imag, np.cos(heading), np.sin(heading), size.cumsum() - size, size, 0 * size, 0 * size]
    gates = np.float32([left.real, left.imag, right.real, right.imag]).T
    expected = {"ring": np.vstack([gates, gates[:3]]), "line": np.float32(line).T}
    for name, values in (expected | {"length": np.array(size.sum())}).items():
        np.testing.assert_allclose(track[name], values, rtol=2e-7, atol=1e-7, strict=True)
        assert track[name].flags.c_contiguous


@pytest.mark.parametrize("name", ["harbour", "forest", "desert", "valley"])
def test_example_circuits(name):
    path = EXAMPLES / f"{name}.csv"
    check(data.read("track", path), np.loadtxt(path, delimiter=",", skiprows=1))


@pytest.mark.parametrize("name", ["Monza", "Norisring", "Oschersleben", "Spa", "Spielberg_centerline"])
def test_real_circuits(public_data, name):
    path = public_data / "tracks" / f"{name}.csv"
    check(data.read("track", path), np.loadtxt(path, delimiter=","))


@pytest.mark.parametrize(
    "text",
    [
        ROWS,
        "My circuit\n" + ROWS,
        "# drawn at home, in May\n" + ROWS,
        "# x_m, y_m, w_tr_right_m, w_tr_left_m\n" + ROWS,
        "# x y right left\n" + ROWS.replace(",", " "),
        "X (m);Y (m);widthRight;widthLeft\n" + ROWS.replace(",", ";").replace(".", ","),
        "LEFT,name,y,Right Width,x\n" + "".join(f"{left},a,{y},{right},{x}\n" for x, y, right, left in POINTS),
        ROWS + "1e-14,0,2.5,1.5\n",
        "".join(2 * row for row in ROWS.splitlines(keepends=True)),
    ],
)
def test_a_track_reads_alike_however_it_was_saved(tmp_path, text):
    check(read(tmp_path, text), POINTS)


def test_a_survey_grid_is_moved_to_the_origin():
    check(data.from_array("track", POINTS + np.array([512_345.25, 5_412_345.75, 0, 0]), "t"), POINTS)


def test_a_track_near_the_origin_stays_where_it_is():
    points = POINTS + np.array([1000, -2000, 0, 0])
    check(data.from_array("track", points, "t"), points)


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("0,0,1,1\n9,0,1,1\n0,0,1,1\n", "at least 3", 3),
        (ROWS + "-5,5,0,1\n", "above 0", 5),
        (ROWS + "-5,5e8,1,1\n", "too far", 5),
        (ROWS + "-5,5e300,1,1\n", "not a usable number", 5),
        (ROWS + "40,30,1,1\n", "back on itself", 4),
        ("9.28,45.61,5,5\n9.29,45.61,5,5\n9.29,45.63,5,5\n", "degrees", 1),
        ("x,y,a,b\n" + ROWS, "right width", 1),
        ("0,0,1\n9,0,1\n0,9,1\n", "4 columns", 1),
    ],
)
def test_faults(tmp_path, text, cause, line):
    with pytest.raises(UserError, match=cause) as caught:
        read(tmp_path, text)
    assert caught.value.span.line == line


@pytest.mark.parametrize("array", [POINTS[:, :3], POINTS[:0], POINTS * np.nan])
def test_unusable_arrays(array):
    with pytest.raises(UserError, match="`t"):
        data.from_array("track", array, "t")

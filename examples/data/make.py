"""Writes the examples' data beside this script: `python examples/data/make.py`."""

from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent
POINT_SPACING = 5.0

# Each circuit is a polygon with rounded corners: x, y and the corner's radius, in metres.
# fmt: off
CIRCUITS = {
    "harbour": [
        (330, 0, 45), (390, 130, 60), (300, 210, 30), (310, 280, 30), (190, 350, 55), (140, 140, 22), (90, 145, 22),
        (70, 290, 45), (-50, 290, 25), (-75, 255, 25), (-115, 255, 25), (-140, 290, 25), (-250, 280, 50),
        (-230, 150, 30), (-170, 110, 30), (-190, 0, 35),
    ],
    "forest": [
        (190, 0, 60), (260, -120, 50), (170, -200, 40), (240, -320, 45), (90, -390, 60), (20, -250, 40),
        (-70, -350, 45), (-220, -290, 55), (-140, -170, 40), (-240, -80, 40), (-160, 0, 50),
    ],
    "desert": [
        (520, 0, 70), (560, 210, 90), (250, 260, 150), (60, 150, 80), (-130, 330, 70), (-380, 250, 100),
        (-380, 0, 80),
    ],
    "valley": [
        (260, 0, 28), (260, 70, 28), (20, 90, 25), (20, 150, 25), (280, 180, 30), (270, 260, 35), (40, 330, 120),
        (-170, 270, 50), (-110, 150, 45), (-210, 70, 35), (-150, 0, 45),
    ],
}
# fmt: on


def outline(corners: np.ndarray) -> np.ndarray:
    """Points as complex numbers, from the origin round every corner and back."""
    points = corners[:, 0] + 1j * corners[:, 1]
    pieces = [np.zeros(1)]
    for before, corner, after, radius in zip(
        np.roll(points, 1), points, np.roll(points, -1), corners[:, 2], strict=True
    ):
        heading = (corner - before) / abs(corner - before)
        turn = np.angle((after - corner) / heading)
        entry = corner - heading * radius * abs(np.tan(turn / 2))
        assert ((entry - pieces[-1][-1]) / heading).real > 0, f"no room for the corner at {corner}"
        centre = entry + 1j * heading * radius * np.sign(turn)
        pieces.append(centre + (entry - centre) * np.exp(1j * np.linspace(0, turn, 200)))
    return np.concatenate([*pieces, np.zeros(1)])


def circuit(corners: np.ndarray, random: np.random.Generator) -> np.ndarray:
    path = outline(corners)
    along = np.concatenate([[0], np.cumsum(abs(np.diff(path)))])
    lap = np.linspace(0, 1, round(along[-1] / POINT_SPACING), endpoint=False)
    centre = np.interp(lap * along[-1], along, path)
    slow, quick, sway = np.sin(2 * np.pi * (np.outer([2, 5, 3], lap) + random.random((3, 1))))
    width = 6.5 + 0.8 * slow + 0.4 * quick
    return np.column_stack([centre.real, centre.imag, width + 0.3 * sway, width - 0.3 * sway])


def save(name: str, rows: np.ndarray, format: str, header: str, footer: str = "") -> None:
    np.savetxt(FOLDER / name, rows, format, header=header, footer=footer, comments="")


def main() -> None:
    random = np.random.default_rng(2027)
    for name, corners in CIRCUITS.items():
        save(f"{name}.csv", circuit(np.array(corners), random), "%.3f,%.3f,%.2f,%.2f", "x,y,width_right,width_left")

    cities = np.column_stack([np.arange(1, 61), random.integers(0, 1000, (60, 2))])
    header = "NAME: cities\nTYPE: TSP\nDIMENSION: 60\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION"
    save("cities.tsp", cities, "%d %d %d", header, "EOF")

    # Value follows weight loosely, so that few items are plainly good or bad.
    weight = random.integers(5, 100, 100)
    save("items.csv", np.column_stack([weight + random.integers(1, 60, 100), weight]), "%d,%d", "value,weight")

    day = np.arange(1, 21)
    size = 700 / (1 + np.exp(5 - 0.55 * day)) * random.normal(1, 0.03, 20)
    save("growth.csv", np.column_stack([day, size]), "%d,%.2f", "x,y")

    # A projectile's range on level ground, measured to about a metre, with a wind along its path.
    speed, angle, wind = random.uniform([10, 0.1, -5], [40, 1.4, 5], (200, 3)).T
    reach = (speed * np.cos(angle) + 0.3 * wind) * 2 * speed * np.sin(angle) / 9.81 + random.normal(0, 1, 200)
    save("throws.csv", np.column_stack([speed, angle, wind, reach]), "%.2f,%.4f,%.2f,%.2f", "speed,angle,wind,range")


if __name__ == "__main__":
    main()

"""Derives the constants of the elementary functions and writes compiler/evofuse/builder/math/coefficients.py.

Each fit minimises the largest relative error of the finished function, by Remez's exchange on a fixed grid.
Run it as `python tools/fit_polynomials.py`. It prints each fit's error before any rounding at run time.
"""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from mpmath import mp

mp.prec = 256
Real = Any
TARGET = Path(__file__).parents[1] / "compiler/evofuse/builder/math/coefficients.py"
PRECISIONS = {"FLOAT32": 24, "FLOAT64": 53}
GRID_POINTS = 400
REFITS = 4  # The leading coefficients are rounded one by one, so that the rest can make up for it.
TANH_SATURATION = 9
TANH_TERMS = 4
TWO_OVER_PI_WORDS = 20


class Fit(NamedTuple):
    """`function(x)` is about `head(x) + x**power * P(x**stride)` from `low` to `high`."""

    function: Callable[[Real], Real]
    head: Callable[[Real], Real]
    power: int
    stride: int
    low: Real
    high: Real
    terms: tuple[int, int]  # For float32 and float64.


# A reduction's quotient is rounded, so its remainder can be a little outside the ideal interval.
FITS = {
    "expm1": Fit(mp.expm1, lambda x: x, 2, 1, -0.3467, 0.3467, (5, 10)),
    "log1p": Fit(mp.log1p, lambda x: x, 2, 1, -0.2929, 0.4143, (8, 20)),
    "log_ratio": Fit(lambda x: 2 * mp.atanh(x / 2), lambda x: x + x**3 / 12, 5, 2, 0, 0.3432, (3, 7)),
    "sin_half_turn": Fit(mp.sin, lambda x: x, 3, 2, 0, mp.pi / 2 + 0.012, (4, 8)),
    "sin_quarter_turn": Fit(mp.sin, lambda x: x, 3, 2, 0, mp.pi / 4 + 0.006, (3, 6)),
    "cos_quarter_turn": Fit(mp.cos, lambda x: 1, 2, 2, 0, mp.pi / 4 + 0.006, (4, 7)),
    "asin": Fit(mp.asin, lambda x: x, 3, 2, 0, 0.5, (5, 12)),
    "atan": Fit(mp.atan, lambda x: x, 3, 2, 0, 1, (8, 20)),
}

# Each as a sum of floats: how many, and the rounding. Rounding down keeps every part positive.
SUMS = {
    "ln2": (mp.ln2, 2, "n"),
    "log10_2": (mp.log10(2), 2, "d"),
    "pi": (mp.pi, 3, "d"),
    "twelfth": (mp.mpf(1) / 12, 2, "n"),
}


def rounded(value: Real, precision: int, mode: str = "n") -> float:
    return float(mp.fadd(value, 0, prec=precision, rounding=mode))


def as_sum(value: Real, count: int, mode: str, precision: int) -> list[float]:
    parts: list[float] = []
    for _ in range(count):
        parts.append(rounded(value - mp.fsum(parts), precision, mode))
    return parts


def grid(low: Real, high: Real) -> list[Real]:
    return [low + (high - low) * (1 - mp.cospi((i + 0.5) / mp.mpf(GRID_POINTS))) / 2 for i in range(GRID_POINTS)]


def minimax(rows: list[list[Real]], targets: list[Real]) -> tuple[list[Real], Real]:
    """The `c` that minimises the largest `abs(dot(row, c) - target)`, and that error."""
    size = len(rows[0])
    # The errors alternate in sign only once the first column has one sign throughout.
    targets = [target * mp.sign(row[0]) for row, target in zip(rows, targets, strict=True)]
    rows = [[entry * mp.sign(row[0]) for entry in row] for row in rows]
    chosen = [int((i + 0.7) * len(rows) / (size + 1)) for i in range(size + 1)]
    while True:
        system = mp.matrix([[*rows[point], (-1) ** i] for i, point in enumerate(chosen)])
        *solution, level = mp.lu_solve(system, mp.matrix([targets[point] for point in chosen]))
        errors = [mp.fdot(row, solution) - target for row, target in zip(rows, targets, strict=True)]
        sizes = [abs(error) for error in errors]
        if max(sizes) <= 1.001 * abs(level):
            return solution, max(sizes)
        large = [point for point, error in enumerate(sizes) if error >= 0.999999 * abs(level)]
        runs = itertools.groupby(large, key=[error > 0 for error in errors].__getitem__)
        chosen = [max(run, key=sizes.__getitem__) for _, run in runs]
        while len(chosen) > size + 1:
            chosen.pop(0 if sizes[chosen[0]] < sizes[chosen[-1]] else -1)


def fit_polynomial(fit: Fit, terms: int, precision: int) -> tuple[list[float], Real]:
    points = [(x, fit.function(x)) for x in grid(mp.mpf(fit.low), fit.high)]
    rows = [[x ** (fit.power + fit.stride * j) / y for j in range(terms)] for x, y in points]
    targets = [1 - fit.head(x) / y for x, y in points]
    fixed: list[float] = []
    while True:
        rest, error = minimax(rows, targets)
        if len(fixed) == REFITS or len(rest) == 1:
            return fixed + [rounded(value, precision) for value in rest], error
        fixed.append(rounded(rest[0], precision))
        targets = [target - row.pop(0) * fixed[-1] for row, target in zip(rows, targets, strict=True)]


def fit_tanh(precision: int) -> tuple[list[float], list[float], Real]:
    """`tanh(x) / x` as a ratio of polynomials in `x * x`. Each round weights by the last round's denominator."""
    points = [(x * x, mp.tanh(x) / x) for x in grid(mp.mpf(0), TANH_SATURATION)]
    powers = [[z ** (j + 1) for j in range(TANH_TERMS)] for z, _ in points]
    below: list[Real] = [1 / mp.factorial(2 * j + 2) for j in range(TANH_TERMS)]  # cosh, as a start.
    for _ in range(6):
        rows, targets = [], []
        for (_, y), row in zip(points, powers, strict=True):
            weight = 1 / (y * (1 + mp.fdot(row, below)))
            rows.append([weight * entry for entry in row] + [-y * weight * entry for entry in row])
            targets.append((y - 1) * weight)
        solution, error = minimax(rows, targets)
        below = solution[TANH_TERMS:]
    floats = [rounded(value, precision) for value in solution]
    return [1.0, *floats[:TANH_TERMS]], [1.0, *floats[TANH_TERMS:]], error


def table(column: int, precision: int) -> dict[str, list[float]]:
    entries = {name: as_sum(*arguments, precision) for name, arguments in SUMS.items()}
    errors = {}
    for name, fit in FITS.items():
        entries[name], errors[name] = fit_polynomial(fit, fit.terms[column], precision)
    if precision == PRECISIONS["FLOAT32"]:
        entries["tanh_numerator"], entries["tanh_denominator"], errors["tanh"] = fit_tanh(precision)
    for name, error in errors.items():
        print(f"{name}, {precision} bits: 2**{float(mp.log(error, 2)):.1f}")
    return entries


def main() -> None:
    lines = ['"""Written by tools/fit_polynomials.py. Polynomials start with their constant term."""', ""]
    for column, (title, precision) in enumerate(PRECISIONS.items()):
        lines.append(f"{title}: dict[str, tuple[float, ...]] = {{")
        for name, values in table(column, precision).items():
            lines += [f'    "{name}": (', *(f"        {value!r}," for value in values), "    ),"]
        lines += ["}", ""]
    lines += [f"TANH_SATURATION = {TANH_SATURATION}", "", "# 2/pi, 64 bits to a word. The first is the whole part."]
    with mp.workprec(64 * (TWO_OVER_PI_WORDS + 1)):
        words = [int(mp.ldexp(2 / mp.pi, 64 * i)) % 2**64 for i in range(TWO_OVER_PI_WORDS)]
    lines += ["TWO_OVER_PI = (", *(f"    0x{word:016X}," for word in words), ")", ""]
    TARGET.write_text("\n".join(lines))


if __name__ == "__main__":
    main()

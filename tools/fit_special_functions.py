"""Derives the polynomials of the special functions and writes compiler/evofuse/stdlib/_coefficients.ga.

Each interpolates a smooth part of its function at Chebyshev's nodes in -1..1, with the fewest terms that are within
`TOLERANCE`. Run it as `python tools/fit_special_functions.py`.
"""

import itertools
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mpmath import mp

mp.prec = 200
Real = Any
TARGET = Path(__file__).parents[1] / "compiler/evofuse/stdlib/_coefficients.ga"
TOLERANCE = 3e-17


def scaled_erfc(t: Real) -> Real:
    x = 4 * (1 + t) / (1 - t) if t < 1 else mp.mpf(1e18)
    return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x)


def hankel(order: int, t: Real) -> Real:
    """`P + iQx`, where `J = sqrt(2 / (pi x)) * (P cos(w) - Q sin(w))` and `w = x - (2 order + 1) pi / 4`."""
    x = mp.sqrt(50 / (t + 1))
    both = mp.hankel1(order, x) * mp.sqrt(mp.pi * x / 2) * mp.expj((2 * order + 1) * mp.pi / 4 - x)
    return mp.mpc(both.real, both.imag * x)


FITS: dict[str, tuple[str, Callable[[Real], Real]]] = {
    "erf": ("erf(x) / x, with t = 2 x² - 1", lambda t: mp.erf(x := mp.sqrt((t + 1) / 2)) / x),
    "erfcx": ("(1 + 2 x) erfcx(x), with t = (x - 4) / (x + 4)", scaled_erfc),
    "log_gamma": ("log(gamma(2 + z)) / z, with t = 2 z", lambda t: mp.loggamma(2 + t / 2) / (t / 2)),
    "j0": ("J0(x), with t = 2 (x / 5)² - 1", lambda t: mp.besselj(0, mp.sqrt(12.5 * (t + 1)))),
    "j1": ("J1(x) / x, with t = 2 (x / 5)² - 1", lambda t: mp.besselj(1, x := mp.sqrt(12.5 * (t + 1))) / x),
    "p0": ("Hankel's P0(x), with t = 2 (5 / x)² - 1", lambda t: hankel(0, t).real),
    "q0": ("Hankel's Q0(x) x, with t = 2 (5 / x)² - 1", lambda t: hankel(0, t).imag),
    "p1": ("Hankel's P1(x), with t = 2 (5 / x)² - 1", lambda t: hankel(1, t).real),
    "q1": ("Hankel's Q1(x) x, with t = 2 (5 / x)² - 1", lambda t: hankel(1, t).imag),
}


def fitted(function: Callable[[Real], Real]) -> list[float]:
    """The highest power comes first."""
    for terms in itertools.count(10):
        # The tiny shift keeps the nodes off the points where a quotient is 0 / 0.
        coefficients, error = mp.chebyfit(lambda t: function(t * (1 - mp.mpf(1e-25)) + 1e-30), [-1, 1], terms, True)
        if error < TOLERANCE:
            break
    return list(map(float, coefficients))


def main() -> None:
    lines = ['"""Written by tools/fit_special_functions.py."""']
    for name, (meaning, function) in FITS.items():
        numbers = textwrap.wrap(", ".join(["t", *map(repr, fitted(function))]), 112)
        lines += ["", f"def _fit_{name}(t):", f"    # {meaning}.", "    return _horner("]
        lines += [*(f"        {line}" for line in numbers), "    )"]
    TARGET.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()

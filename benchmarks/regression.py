"""Tables for symbolic regression that played no part in tuning `examples/symbolic.ga`."""

from collections.abc import Callable
from statistics import median

import numpy as np
from numpy.typing import NDArray

from benchmarks.trial import Sample, Trial

Floats = NDArray[np.float64]

ROWS = 1000
SEEDS = 5


def _impedance_phase(resistance: Floats, frequency: Floats, inductance: Floats, capacitance: Floats) -> Floats:
    """Friedman's third function."""
    return np.arctan((frequency * inductance - 1 / (frequency * capacitance)) / resistance)


def _ishigami(a: Floats, b: Floats, c: Floats) -> Floats:
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def _circuit_voltage(b1: Floats, b2: Floats, feedback: Floats, c1: Floats, c2: Floats, gain: Floats) -> Floats:
    """The midpoint voltage of a push-pull circuit (Ben-Ari and Steinberg, 2007)."""
    base, load = 12 * b2 / (b1 + b2), gain * (c2 + 9)
    return ((base + 0.74) * load + 11.35 * feedback + 0.74 * feedback * load / c1) / (load + feedback)


# The target, the range of each input, and the noise as a share of the target's deviation.
TABLES: dict[str, tuple[Callable[..., Floats], list[tuple[float, float]], float]] = {
    "friedman3": (_impedance_phase, [(0, 100), (40 * np.pi, 560 * np.pi), (0, 1), (1, 11)], 0.1),
    "ishigami": (_ishigami, [(-np.pi, np.pi)] * 3, 0.05),
    "circuit": (_circuit_voltage, [(50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300)], 0),
}


def table(name: str) -> Floats:
    """The target is the last column."""
    function, ranges, noise = TABLES[name]
    random = np.random.default_rng(0)
    inputs = random.uniform(*np.transpose(ranges), size=(ROWS, len(ranges)))
    target = function(*inputs.T)
    return np.column_stack([inputs, target + random.normal(0, noise * target.std(), ROWS)])


def median_over_seeds(generations: int, fit: Callable[[int], tuple[float, float]]) -> Trial:
    """`fit(seed)` gives the R² and the seconds."""

    def trial() -> Sample:
        scores, seconds = zip(*map(fit, range(SEEDS)), strict=True)
        return Sample(SEEDS * (generations + 1), median(scores), sum(seconds))

    return trial

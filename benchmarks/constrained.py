"""Problems of the CEC 2006 suite (Liang et al., 2006): `python -m benchmarks.constrained [--seeds N] [NAME ...]`.

A run succeeds if its best is feasible, with equalities met within 1e-4, and is within 1e-4 of the known optimum.
"""

import argparse
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import evofuse

TOLERANCE = 1e-4

Function = Callable[[Any], Any]


@dataclass(frozen=True)
class Problem:
    """`inequalities` must give at most 0, and `equalities` 0."""

    cost: Function
    bounds: Sequence[tuple[float, float]]
    optimum: float
    inequalities: Function | None = None
    equalities: Function | None = None

    def constraints(self) -> list[Any]:
        equalities = [{"type": "eq", "fun": self.equalities}] if self.equalities else []
        return [self.inequalities, *equalities] if self.inequalities else equalities

    def is_solved_by(self, x: Any) -> bool:
        """The margins allow for sums that are added in another order."""
        below = self.inequalities is None or np.max(self.inequalities(x)) <= 1e-9
        level = self.equalities is None or np.max(np.abs(self.equalities(x))) <= TOLERANCE + 1e-9
        return bool(below and level and self.cost(x) - self.optimum <= TOLERANCE)


def g1(x: Any) -> Any:
    return 5 * np.sum(x[:4] - x[:4] ** 2) - np.sum(x[4:])


def g1_limits(x: Any) -> Any:
    return [
        2 * x[0] + 2 * x[1] + x[9] + x[10] - 10,
        2 * x[0] + 2 * x[2] + x[9] + x[11] - 10,
        2 * x[1] + 2 * x[2] + x[10] + x[11] - 10,
        -8 * x[0] + x[9],
        -8 * x[1] + x[10],
        -8 * x[2] + x[11],
        -2 * x[3] - x[4] + x[9],
        -2 * x[5] - x[6] + x[10],
        -2 * x[7] - x[8] + x[11],
    ]


def g3(x: Any) -> Any:
    return -(10**5) * np.prod(x)


def g3_balance(x: Any) -> Any:
    return np.sum(x**2) - 1


def g4(x: Any) -> Any:
    return 5.3578547 * x[2] ** 2 + 0.8356891 * x[0] * x[4] + 37.293239 * x[0] - 40792.141


def g4_limits(x: Any) -> Any:
    u = 85.334407 + 0.0056858 * x[1] * x[4] + 0.0006262 * x[0] * x[3] - 0.0022053 * x[2] * x[4]
    v = 80.51249 + 0.0071317 * x[1] * x[4] + 0.0029955 * x[0] * x[1] + 0.0021813 * x[2] ** 2
    w = 9.300961 + 0.0047026 * x[2] * x[4] + 0.0012547 * x[0] * x[2] + 0.0019085 * x[2] * x[3]
    return [u - 92, -u, v - 110, 90 - v, w - 25, 20 - w]


def g5(x: Any) -> Any:
    return 3 * x[0] + 1e-6 * x[0] ** 3 + 2 * x[1] + 2e-6 / 3 * x[1] ** 3


def g5_limits(x: Any) -> Any:
    return [x[2] - x[3] - 0.55, x[3] - x[2] - 0.55]


def g5_balance(x: Any) -> Any:
    return [
        1000 * (np.sin(-x[2] - 0.25) + np.sin(-x[3] - 0.25)) + 894.8 - x[0],
        1000 * (np.sin(x[2] - 0.25) + np.sin(x[2] - x[3] - 0.25)) + 894.8 - x[1],
        1000 * (np.sin(x[3] - 0.25) + np.sin(x[3] - x[2] - 0.25)) + 1294.8,
    ]


def g6(x: Any) -> Any:
    return (x[0] - 10) ** 3 + (x[1] - 20) ** 3


def g6_limits(x: Any) -> Any:
    return [100 - (x[0] - 5) ** 2 - (x[1] - 5) ** 2, (x[0] - 6) ** 2 + (x[1] - 5) ** 2 - 82.81]


def g7(x: Any) -> Any:
    first = x[0] ** 2 + x[1] ** 2 + x[0] * x[1] - 14 * x[0] - 16 * x[1] + 45
    return first + np.sum(np.array([1, 4, 1, 2, 5, 7, 2, 1]) * (x[2:] - np.array([10, 5, 3, 1, 0, 11, 10, 7])) ** 2)


def g7_limits(x: Any) -> Any:
    return [
        4 * x[0] + 5 * x[1] - 3 * x[6] + 9 * x[7] - 105,
        10 * x[0] - 8 * x[1] - 17 * x[6] + 2 * x[7],
        -8 * x[0] + 2 * x[1] + 5 * x[8] - 2 * x[9] - 12,
        3 * (x[0] - 2) ** 2 + 4 * (x[1] - 3) ** 2 + 2 * x[2] ** 2 - 7 * x[3] - 120,
        5 * x[0] ** 2 + 8 * x[1] + (x[2] - 6) ** 2 - 2 * x[3] - 40,
        x[0] ** 2 + 2 * (x[1] - 2) ** 2 - 2 * x[0] * x[1] + 14 * x[4] - 6 * x[5],
        0.5 * (x[0] - 8) ** 2 + 2 * (x[1] - 4) ** 2 + 3 * x[4] ** 2 - x[5] - 30,
        -3 * x[0] + 6 * x[1] + 12 * (x[8] - 8) ** 2 - 7 * x[9],
    ]


def g8(x: Any) -> Any:
    return -(np.sin(2 * np.pi * x[0]) ** 3) * np.sin(2 * np.pi * x[1]) / (x[0] ** 3 * (x[0] + x[1]))


def g8_limits(x: Any) -> Any:
    return [x[0] ** 2 - x[1] + 1, 1 - x[0] + (x[1] - 4) ** 2]


def g9(x: Any) -> Any:
    first = (x[0] - 10) ** 2 + 5 * (x[1] - 12) ** 2 + x[2] ** 4 + 3 * (x[3] - 11) ** 2 + 10 * x[4] ** 6
    return first + 7 * x[5] ** 2 + x[6] ** 4 - 4 * x[5] * x[6] - 10 * x[5] - 8 * x[6]


def g9_limits(x: Any) -> Any:
    return [
        2 * x[0] ** 2 + 3 * x[1] ** 4 + x[2] + 4 * x[3] ** 2 + 5 * x[4] - 127,
        7 * x[0] + 3 * x[1] + 10 * x[2] ** 2 + x[3] - x[4] - 282,
        23 * x[0] + x[1] ** 2 + 6 * x[5] ** 2 - 8 * x[6] - 196,
        4 * x[0] ** 2 + x[1] ** 2 - 3 * x[0] * x[1] + 2 * x[2] ** 2 + 5 * x[5] - 11 * x[6],
    ]


def g11(x: Any) -> Any:
    return x[0] ** 2 + (x[1] - 1) ** 2


def g11_balance(x: Any) -> Any:
    return x[1] - x[0] ** 2


def g13(x: Any) -> Any:
    return np.exp(np.prod(x))


def g13_balance(x: Any) -> Any:
    return [np.sum(x**2) - 10, x[1] * x[2] - 5 * x[3] * x[4], x[0] ** 3 + x[1] ** 3 + 1]


PROBLEMS = {
    "G1": Problem(g1, [(0, 1)] * 9 + [(0, 100)] * 3 + [(0, 1)], -15, g1_limits),
    "G3": Problem(g3, [(0, 1)] * 10, -1.0005001000, equalities=g3_balance),
    "G4": Problem(g4, [(78, 102), (33, 45), (27, 45), (27, 45), (27, 45)], -30665.5386717834, g4_limits),
    "G5": Problem(g5, [(0, 1200), (0, 1200), (-0.55, 0.55), (-0.55, 0.55)], 5126.4967140071, g5_limits, g5_balance),
    "G6": Problem(g6, [(13, 100), (0, 100)], -6961.8138755802, g6_limits),
    "G7": Problem(g7, [(-10, 10)] * 10, 24.3062090681, g7_limits),
    "G8": Problem(g8, [(0, 10)] * 2, -0.0958250415, g8_limits),
    "G9": Problem(g9, [(-10, 10)] * 7, 680.6300573745, g9_limits),
    "G11": Problem(g11, [(-1, 1)] * 2, 0.7499, equalities=g11_balance),
    "G13": Problem(g13, [(-2.3, 2.3)] * 2 + [(-3.2, 3.2)] * 3, 0.0539415140, equalities=g13_balance),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(PROBLEMS)}")
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    print("| problem | solved | median evaluations |\n|---|---|---|")
    for name in options.names or PROBLEMS:
        problem = PROBLEMS[name]
        results = [
            evofuse.minimize(problem.cost, problem.bounds, constraints=problem.constraints(), seed=seed, threads=1)
            for seed in range(options.seeds)
        ]
        solved = sum(problem.is_solved_by(result.x) for result in results)
        evaluations = statistics.median(result.evaluations for result in results)
        print(f"| {name} | {solved} of {options.seeds} | {evaluations:,.0f} |", flush=True)


if __name__ == "__main__":
    main()

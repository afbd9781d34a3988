"""How compile time grows with the length of a program: `python -m benchmarks.compile_time [--lines N]`.

Each figure is a new process that imports evofuse and compiles, with no cache.
"""

import argparse
import os
import sys
import tempfile
import textwrap
from collections.abc import Callable
from pathlib import Path

PIPELINE = """
def helper(v, k):
    return sum((v - k) ** 2) / (1 + abs(k))
def f(x):
    t = x[0]
    a = x * 1
{body}
    return t
pop = ga.init(64, ga.real(20, low=-1, high=1)) |> ga.evaluate_population(minimize=f)
evolve pop for 3:
    children = ga.crossover(ga.tournament_select(pop), ga.tournament_select(pop)) |> ga.mutate()
    pop = ga.generational_replacement(pop, ga.evaluate_population(children, minimize=f), elitism=1)
"""
STATEMENTS: dict[str, Callable[[int, float], str]] = {
    "array lines": lambda gene, number: f"a = a * {number} + x * t\nt = mean(a * a)",
    "scalar lines": lambda gene, number: f"t = t * {number} + x[{gene}]",
    "scalar lines with sin": lambda gene, number: f"t = sin(t * {number}) + x[{gene}]",
    "branches": lambda gene, number: f"if x[{gene}] > t:\n    t = t * {number} + 1\nelse:\n    t -= {number}",
    "calls of a helper": lambda gene, number: f"t = helper(x, t * {number})",
}
COMPILE = "import sys, evofuse; evofuse.compile(sys.argv[1])"


def long_program(kind: str, length: int) -> str:
    lines = (STATEMENTS[kind](line % 20, (line * 617 % 997 + 1) / 1000) for line in range(length))
    return PIPELINE.format(body=textwrap.indent("\n".join(lines), "    "))


def seconds_and_megabytes(source: str) -> tuple[float, float]:
    """The processor time and the peak memory of a compile."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "long.ga")).write_text(source)
        command = [sys.executable, "-c", COMPILE, str(path)]
        _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ | {"EVOFUSE_CACHE": folder}), 0)
    if status:
        raise SystemExit("the compile failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=500, help="of the longer program")
    lines = parser.parse_args().lines
    print(f"{'':24}{f'{lines // 10}':>8}{lines:>10}{'ratio':>8}{'memory':>11}")
    for kind in STATEMENTS:
        (short, _), (long, memory) = (seconds_and_megabytes(long_program(kind, n)) for n in (lines // 10, lines))
        print(f"{kind:24}{short:6.1f} s{long:8.1f} s{long / short:8.1f}{memory:8.0f} MB", flush=True)


if __name__ == "__main__":
    main()

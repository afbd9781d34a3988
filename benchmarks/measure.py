"""One measurement, made in this process and printed as JSON.

    python -m benchmarks.measure warm peers.rastrigin_evosax:whole_run \\
        '{"population": 65536, "genes": 1000, "generations": 20}'
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from statistics import median
from time import perf_counter
from typing import Any

from benchmarks.trial import Trial

LEAST_REPEATS = 3
MOST_REPEATS = 15
REPEAT_SECONDS = 1.0


def warm(prepare: Callable[[], Trial]) -> dict[str, Any]:
    """The median seconds for a unit of work, after one trial that compiles and fills the caches."""
    trial = prepare()
    trial()
    times: list[float] = []
    deadline = perf_counter() + REPEAT_SECONDS
    while len(times) < LEAST_REPEATS or (len(times) < MOST_REPEATS and perf_counter() < deadline):
        began = perf_counter()
        sample = trial()
        elapsed = perf_counter() - began
        times.append((elapsed if sample.seconds is None else sample.seconds) / sample.work)
    return {"seconds": median(times), "repeats": times, "work": sample.work, "reached": sample.reached}


def cold(prepare: Callable[[], Trial]) -> dict[str, Any]:
    """How much longer the first result takes than the second. The tool is imported by then."""
    began = perf_counter()
    trial = prepare()
    trial()
    first = perf_counter()
    trial()
    return {"seconds": (first - began) - (perf_counter() - first)}


def call(function: Callable[[], Any]) -> dict[str, Any]:
    return function() or {}


def main(mode: str, target: str, arguments: str = "{}") -> None:
    module, name = target.split(":")
    function = getattr(import_module(f"benchmarks.{module}"), name)
    measure = {"warm": warm, "cold": cold, "call": call}[mode]
    print(json.dumps(measure(partial(function, **json.loads(arguments)))))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Telling a user what went wrong in a run, and where."""

import numpy as np

from evofuse_runtime.abi.faults import KernelFault
from evofuse_runtime.abi.manifest import Manifest, best_columns
from evofuse_runtime.errors import Span, UserError
from evofuse_runtime.results.result import Result


def kernel_fault(record: np.ndarray, described: Manifest, moment: str | None, seed: int) -> KernelFault:
    """The error for what the buffer `FAULT` holds."""
    site, individual, value = described.sites[record[0] - 1], record[1], float(record[2:].view(np.float64)[0])
    fault = KernelFault(site.message.replace("{}", f"{value:.15g}"), site.span, site.help or None)
    fault.code, fault.value = site.code, value
    circumstances = [moment, f"for individual {individual}" if individual >= 0 else None, f"with seed {seed}"]
    fault.notes.append(f"this happened {', '.join(filter(None, circumstances))}")
    return fault


def require_a_number(result: Result, described: Manifest) -> None:
    """Refuses a result in which some objective has only ever been NaN."""
    if result.winners is None or not result.evaluations or not np.isnan(result.winners.fitness).all(axis=0).any():
        return
    if described.last and described.last.cells:
        raise UserError(
            f"the archive is still empty after {result.evaluations:,} evaluations",
            _first_evaluation(described),
            "to enter, an individual must be feasible, and have a finite fitness and a behaviour that is not NaN",
        )
    if any(np.isnan(result.history.get(name, np.nan)).all() for name in best_columns(result.winners.directions)):
        raise UserError(
            f"no individual ever had a number as its fitness: all {result.evaluations:,} evaluations gave NaN",
            _first_evaluation(described),
            "look for 0 / 0, inf - inf, or the root or logarithm of a negative number in the fitness function",
        )


def _first_evaluation(described: Manifest) -> Span:
    file, text = next(iter(described.sources.items()))
    lines = [Span(file, number, text=line) for number, line in enumerate(text.split("\n"), 1)]
    return next((line for line in lines if "evaluate_population" in line.text), lines[0])

"""A result, in a few lines for people."""

import os
import shlex
from typing import Any

import numpy as np

from evofuse_runtime.results.display import duration
from evofuse_runtime.results.populations import Individual
from evofuse_runtime.results.result import Result

SHOWN_ITEMS = 8
_ENDINGS = {
    "generations": "done",
    "condition": "`stop when` held",
    "time": "the time limit passed",
    "interrupt": "interrupted",
}


def brief(value: Any) -> str:
    match value:
        case float() | complex():
            return f"{value:.10g}"
        case np.ndarray() if value.ndim > 1 and value.size > SHOWN_ITEMS:
            return f"an array of shape {value.shape}"
        case np.ndarray() | list():
            first = value[:SHOWN_ITEMS].tolist() if isinstance(value, np.ndarray) else value[:SHOWN_ITEMS]
            items = [f"{item:.6g}" if isinstance(item, float | complex) else brief(item) for item in first]
            return f"[{', '.join(items)}{f', ... {len(value):,} in all' if len(value) > SHOWN_ITEMS else ''}]"
        case tuple():
            return f"({', '.join(map(brief, value))})"
        case {"nodes": list(nodes), "connections": list(connections)}:
            enabled = sum(connection["enabled"] for connection in connections)
            return f"a network of {_counted(len(nodes), 'node')} and {_counted(enabled, 'enabled connection')}"
        case dict():
            return f"{{{', '.join(f'{name}: {brief(item)}' for name, item in value.items())}}}"
    return repr(value)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _feasibility(individuals: list[Individual]) -> list[tuple[str, str]]:
    if any(individual.feasible for individual in individuals):
        return []
    violation = brief(min(individual.violation for individual in individuals))
    return [("INFEASIBLE", f"no individual met the constraints; the least violation is {violation}")]


def _winners(result: Result) -> list[tuple[str, str]]:
    if best := result.best:
        return [*_feasibility([best]), ("best", brief(best.fitness)), ("genome", brief(best.genome))]
    if front := result.front:
        objectives = np.array([individual.fitness for individual in front]).T
        ranges = [
            (f"objective {number}", f"from {values.min():.6g} to {values.max():.6g}")
            for number, values in enumerate(objectives)
        ]
        if volume := result.quick_hypervolume():
            ranges.append(("hypervolume", f"{volume['value']:.6g}, up to {brief(volume['reference'])}"))
        return [*_feasibility(front), ("front", _counted(len(front), "individual")), *ranges]
    return []


def _archive(result: Result) -> list[tuple[str, str]]:
    if not (archive := result.archive):
        return []
    filled = f"{_counted(len(archive), 'elite')}, in {archive.coverage:.1%} of the cells"
    return [("archive", filled), ("QD score", brief(archive.qd_score))]


def _profile(result: Result) -> list[str]:
    total = sum(kernel.seconds for kernel in result.profile) or 1
    lines = ["", f"{'time':>9} {'share':>6}  {'phase':<6} {'items':>8} {'width':>5}  {'strategy':<30} line"]
    for kernel in sorted(result.profile, key=lambda kernel: -kernel.seconds):
        launch, span = kernel.launch, kernel.launch.span
        place = f"{os.path.basename(span.file)}:{span.line}  {span.text.strip()[:48]}" if span else ""
        lines.append(
            f"{kernel.seconds * 1000:6.1f} ms {kernel.seconds / total:6.1%}  {kernel.phase:<6} {launch.items:>8,} "
            f"{launch.width:>5}  {launch.strategy:<30} {place}"
        )
        if launch.reason and kernel.seconds > total / 10:
            lines.append(f"{'':41}{launch.reason}")
    return lines


def summary(result: Result) -> str:
    if result.is_empty:
        return "interrupted before there was any result"
    work = f"{_counted(result.generations, 'generation')}, {_counted(result.evaluations, 'evaluation')}"
    headline = (
        f"{_ENDINGS.get(result.stopped_by, f'stopped ({result.stopped_by})')}: {work} in {duration(result.seconds)}"
    )
    rows = [*_winners(result), *_archive(result), *((name, brief(value)) for name, value in result.outputs.items())]
    rows.append(("digest", result.digest[:16]))
    if folder := result.folder:
        shown = str(folder.relative_to(os.getcwd()) if folder.is_relative_to(os.getcwd()) else folder)
        rows.append(("folder", shown))
        if result.stopped_by in ("time", "interrupt"):
            rows.append(("to go on", f"evofuse resume {shlex.quote(shown)}"))
    width = max(len(name) for name, _ in rows)
    lines = [headline, *(f"  {name:<{width}}  {text}" for name, text in rows)]
    return "\n".join(lines + (_profile(result) if result.profile else []))

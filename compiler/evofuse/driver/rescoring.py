"""Scoring a run's carried populations again, after what the fitness depends on has changed.

That takes code of its own, which is compiled only when it is needed.
"""

import warnings
from dataclasses import replace

import numpy as np

from evofuse.builder.sorting import LAST
from evofuse.driver import cache
from evofuse.driver.program import Program
from evofuse_dialects.ga import niches
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.archive import behaviour
from evofuse_runtime.abi.manifest import CHAMPION, VIOLATION
from evofuse_runtime.results.populations import read_columns
from evofuse_runtime.results.ranking import leader
from evofuse_runtime.run.session import Session


def rescore(session: Session, program: Program) -> bool:
    """Gives whether any score changed. If none did, the run goes on as if nothing had happened."""
    if not (layouts := session.manifest.populations):
        return False
    options = replace(program.options, capacity_factor=session.capacity_factor, rescore=True)
    with session.untimed(compiling=True):
        artifact = cache.compiled(program.source, program.settings, options)
    with session.sibling(artifact) as sibling:
        sibling.setup()
        sibling.import_state(session.export_state())
        renewed = sibling.finish().outputs
        name, layout = next(iter(layouts.items()))
        refilled = sibling.export_state() if layout.cells and name in renewed else None
    changed, half, scores = False, session.generation % 2, {}
    for name, layout in layouts.items():
        if name in renewed:
            fitness, violation, *behaviours = renewed[name]
            columns = {
                manifest.objective(number): own for number, own in enumerate(fitness.reshape(layout.count, -1).T)
            }
            columns |= {VIOLATION: violation} if VIOLATION in layout.columns else {}
            for points in behaviours:
                columns |= {behaviour(axis): own for axis, own in enumerate(points.reshape(layout.count, -1).T)}
            old = read_columns(session.device, layout, half)
            changed |= not all(np.array_equal(own, old[part], equal_nan=True) for part, own in columns.items())
            scores[name] = columns
        elif layout.directions and name != CHAMPION:
            reason = "its fitness function cannot be made again outside the loop"
            warnings.warn(f"`{name}` keeps its old scores, since {reason}", RuntimeWarning, 1)
    if changed:
        if refilled:
            session.import_state(refilled)
        for name, columns in scores.items():
            _write(session, layouts[name], columns)
        _update_champion(session)
        _forget_records(session)
        session.device.write(manifest.STOPPED, 0)  # `stop when` held for the old scores.
        session.stopped = False
    return changed


def _write(session: Session, layout: manifest.PopulationLayout, columns: dict[str, np.ndarray]) -> None:
    for part, values in columns.items():
        session.device.write(layout.columns[part], values.copy(), session.generation % 2 * layout.count)


def _update_champion(session: Session) -> None:
    """By the new scores, someone alive may beat the best ever."""
    layouts = session.manifest.populations
    champion, evolving = layouts[CHAMPION], next(iter(layouts.values()))
    both = [read_columns(session.device, layout, session.generation % 2) for layout in (champion, evolving)]
    columns = {part: np.concatenate([own[part] for own in both]) for part in champion.columns}
    best = leader(columns, champion.directions[0])
    _write(session, champion, {part: values[best : best + 1] for part, values in columns.items()})


def _forget_records(session: Session) -> None:
    """`ga.adaptive_mutate` and each species measure their progress against the best score that they have seen."""
    described, device = session.manifest, session.device
    for name, buffer in described.carried.items():
        call, _, what = name.rpartition(" ")
        if call and what == "cost":
            device.write(buffer, np.full(2, np.nan))
        elif call and what == "species":
            layout = described.populations[f"{call} representatives"]
            count, tables = layout.count // layout.islands, device.read(buffer).reshape(2 * layout.islands, -1).copy()
            for column in ("record0", "record1"):
                tables[:, niches.table_offset(niches.MEMORY, count, column) :][:, :count] = LAST
            device.write(buffer, tables.ravel())

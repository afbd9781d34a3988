"""What a worker does for islands: it takes their states, runs each up to its next migration, and gives them back."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.faults import FaultCode, KernelFault
from evofuse_runtime.abi.manifest import HISTORY
from evofuse_runtime.devices.processor import first_fitting
from evofuse_runtime.run import state
from evofuse_runtime.run.session import Session
from evofuse_runtime.run.state import State


@dataclass(frozen=True)
class Orders:
    """`code` names the builds within this run, so that a worker can tell that it has set them up before."""

    code: str
    seed: int
    threads: int
    last: int


@dataclass(frozen=True)
class Report:
    """`rows` are the new ones of the island's own history. If it waits at the migration `site`, it posted `mail`."""

    state: State
    rows: np.ndarray
    stopped: int  # As in the buffer `STOPPED`.
    failed: bool
    site: int | None
    mail: State


_ready: dict[object, Session] = {}  # Only saves time: a new worker gives the same report.
_open = ExitStack()


def _session(builds: Sequence[Artifact], orders: Orders, island: int) -> Session:
    # What comes before the loop is the same on all islands, but for populations that the loop goes on reading.
    key = orders.code, island if builds[0].manifest.pinned else None
    if key not in _ready:
        _ready.clear()
        _open.close()
        session = _open.enter_context(Session(first_fitting(builds), orders.seed, orders.threads))
        _put(session, {manifest.ISLAND: island})
        session.setup()
        _ready[key] = session
    return _ready[key]


def _put(session: Session, values: Mapping[str, np.ndarray | int]) -> None:
    for name in values.keys() & session.manifest.buffers.keys():
        session.device.write(name, values[name])


def _run(session: Session, island: int, islands: int, saved: State, mail: State, last: int) -> Report:
    device, described = session.device, session.manifest
    session.clear_fault()
    session.import_state(saved | {HISTORY: np.empty((0, len(session.history.columns)))})
    undelivered = {name: 0 for name in described.buffers if name.startswith(manifest.DELIVERED)}
    _put(session, {manifest.ISLAND: island, **undelivered, **mail})
    first, failed, site = session.generation + 1, False, None
    try:
        session.advance(last)
    except KernelFault as fault:
        failed = fault.code != FaultCode.AWAITS_MIGRANTS
        site = None if failed else int(fault.value)
    posted = {
        name: device.read(name).reshape(islands, -1)[island].copy()
        for name in described.buffers
        if name.startswith(f"{manifest.MAIL}{site}.")
    }
    # From the ring, since a session's own history thins out.
    ring = device.read(manifest.HISTORY).reshape(manifest.HISTORY_ROWS, -1)
    rows = ring[np.arange(first, session.generation + 1) % manifest.HISTORY_ROWS]
    going_on = state.export_state(device, described) | {manifest.STOPPED: np.zeros(1, np.int64)}
    stopped = 0 if failed or site is not None else int(device.read(manifest.STOPPED)[0])
    return Report(going_on, rows, stopped, failed, site, posted)


def run_islands(
    builds: Sequence[Artifact], mail: State, orders: Orders, islands: int, states: Mapping[int, State]
) -> dict[int, Report]:
    return {
        island: _run(_session(builds, orders, island), island, islands, saved, mail, orders.last)
        for island, saved in states.items()
    }

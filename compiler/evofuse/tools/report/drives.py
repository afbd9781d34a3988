"""The tracks, and the way that a champion's cars took on them."""

from typing import Any

import numpy as np

from evofuse.tools.report.probes import CAR_COLUMNS, CAR_STATES, CAR_STEPS, MAX_CAR_STEPS, Probes
from evofuse.tools.report.sampling import evenly
from evofuse_runtime.abi import manifest
from evofuse_runtime.devices.device import Device
from evofuse_runtime.run.session import Session

MAX_DRIVES, MAX_STATES, MAX_GATES = 8, 4000, 4000


def tracks(device: Device, probed: Probes) -> dict[str, Any]:
    """The x and y of the left wall, and those of the right."""
    return {name: evenly(device.read(name).reshape(-1, 4), MAX_GATES).T for name in probed.tracks}


def of_champion(session: Session, probed: Probes) -> dict[str, Any] | None:
    """Has the best individual so far drive. It gives None if that is interrupted, or fails."""
    assert probed.driven and probed.driven.fitness
    device = session.device
    device.write(CAR_STEPS, 0)
    device.run("finish")
    if (state := device.read(manifest.FAULT)[0]) != manifest.HEALTHY:
        if state != manifest.INTERRUPTED:
            device.write(manifest.FAULT, manifest.HEALTHY)
        return None
    count = min(int(device.read(CAR_STEPS)[0]), MAX_CAR_STEPS)
    states = device.read(CAR_STATES, 0, count * len(CAR_COLUMNS)).reshape(count, len(CAR_COLUMNS))
    return {
        "generation": session.generation,
        "fitness": session.best.fitness,
        "replayed": device.read(probed.driven.fitness).tolist(),
        "drives": _split(states, probed.tracks)[:MAX_DRIVES],
    }


def _split(states: np.ndarray, track_of_call: list[str]) -> list[dict[str, Any]]:
    """Cars differ in their track or their start, and a car's clock never goes back."""
    call, start, time = (CAR_COLUMNS.index(name) for name in ("call", "start", "time"))
    runs: dict[tuple[str, float], list[list[np.ndarray]]] = {}
    for state in states:
        own = runs.setdefault((track_of_call[int(state[call])], state[start]), [])
        if not own or state[time] < own[-1][-1][time]:
            own.append([state])
        elif state[time] > own[-1][-1][time]:
            own[-1].append(state)
    return [
        {"track": track} | dict(zip(CAR_COLUMNS[2:], evenly(np.array(run), MAX_STATES).T[2:], strict=True))
        for (track, _), own in runs.items()
        for run in own
    ]

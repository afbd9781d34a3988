"""The tracks, and the way that a champion's cars took on them."""

from typing import Any

import numpy as np

from evofuse.builder.control import when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F32, I64, after, descendants, type_of
from evofuse.builder.scalar import Scalar
from evofuse.tools.sampling import evenly
from evofuse_dialects import physics
from evofuse_dialects.ga.populations import EvaluatePopulation
from evofuse_runtime.devices.device import Device

MAX_DRIVES, MAX_PACK, MAX_STATES, MAX_GATES = 8, 32, 4000, 4000
MAX_CAR_STEPS = 1 << 17
CAR_COLUMNS = ("call", "start", "x", "y", "heading", "speed", "time", "crashed", "progress")
CAR_STEPS, CAR_STATES = "probe.car_steps", "probe.car_states"


class CarRecorder:
    """Keeps each state that `physics.car_update` gives."""

    def __init__(self) -> None:
        self.tracks: list[str] = []  # For each call of `car_update`, the buffer of its track's gates.

    def suits(self, evaluation: EvaluatePopulation) -> bool:
        return any(isinstance(op, physics.CarUpdate) for op in descendants(evaluation))

    def attach(self, evaluation: EvaluatePopulation) -> None:
        for update in [op for op in descendants(evaluation) if isinstance(op, physics.CarUpdate)]:
            car = dict(zip(physics.CAR, map(Scalar.of, update.given), strict=True))
            with after(update.given[0].owner), update.location:
                step = Buffer.named(CAR_STEPS, I64, 1).atomic("add", 0, 1)
                with when(step < MAX_CAR_STEPS):
                    progress = physics.Progress.build(
                        [type_of(F32)], ring=update.ring, line=update.line, car=update.given
                    )
                    car["progress"] = Scalar.of(progress.result)
                    states = Buffer.named(CAR_STATES, F32, MAX_CAR_STEPS * len(CAR_COLUMNS))
                    for number, name in enumerate(CAR_COLUMNS):
                        states[step * len(CAR_COLUMNS) + number] = car.get(name, len(self.tracks))
            gates = update.ring
            while (source := gates.owner).name != "memref.get_global":
                gates = source.operands[0]
            self.tracks.append(source.attributes["name"].value)

    def scenery(self, device: Device) -> dict[str, Any]:
        """Each track: the x and y of the left wall, and those of the right."""
        return {name: evenly(device.read(name).reshape(-1, 4), MAX_GATES).T for name in self.tracks}

    def rewind(self, device: Device) -> None:
        device.write(CAR_STEPS, 0)

    def recording(self, device: Device, in_group: bool) -> dict[str, Any]:
        count = min(int(device.read(CAR_STEPS)[0]), MAX_CAR_STEPS)
        states = device.read(CAR_STATES, 0, count * len(CAR_COLUMNS)).reshape(count, len(CAR_COLUMNS))
        return {"drives": _split(states, self.tracks)[: MAX_PACK if in_group else MAX_DRIVES]}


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

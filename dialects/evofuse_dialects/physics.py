"""The `physics` dialect: a car on a closed track. Everything is float32.

A track is its tables `ring` and `line` (see `evofuse_runtime.data`). A car is the values of `CAR`, in that order.
"""

from evofuse_dialects.declare import Op, Operand, Operands
from evofuse_dialects.mlir import ext

CAR = {
    "x": "float32",
    "y": "float32",
    "heading": "float32",
    "speed": "float32",
    "time": "float32",
    "crashed": "bool",
    "cell": "int32",
    "laps": "int32",
    "start": "float32",
}
CONSTANTS = {"acceleration": 15.0, "braking": 20.0, "top_speed": 80.0, "curvature": 0.25, "grip": 25.0}


class Physics(ext.Dialect, name="physics"):  # type: ignore[call-arg]
    pass


class OnTrack(Op, dialect=Physics):
    ring = Operand()
    line = Operand()


class InitCar(OnTrack, name="init_car"):
    """A car at rest on the centre line, `at` metres after the middle of the first cell."""

    at = Operand()


class CarUpdate(OnTrack, name="car_update"):
    """The car after `dt` seconds. `controls` are steer, throttle and brake; `constants` are those of `CONSTANTS`."""

    car = Operands()
    controls = Operands()
    dt = Operand()
    constants = Operands()


class Progress(OnTrack, name="progress"):
    """Metres along the centre line from the car's start, signed and summed over laps."""

    car = Operands()


class Raycast(OnTrack, name="raycast"):
    """For each angle from the car's heading, the distance to the first wall, over `reach` and at most 1."""

    car = Operands()
    angles = Operands()
    reach = Operand()

"""The `physics` dialect: a car on a closed track. Everything is float32.

A track is its tables `ring` and `line` (see `evofuse_runtime.data`). A car is the values of `CAR`, in that order.
"""

from evofuse_dialects.constraints import F32, I1, I32, SCALAR, memref
from evofuse_dialects.declare import Op, Operand, Operands, require_types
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

_CAR_TYPES = tuple({"float32": F32, "bool": I1, "int32": I32}[dtype] for dtype in CAR.values())


class Physics(ext.Dialect, name="physics"):  # type: ignore[call-arg]
    pass


class CarOperands(Operands):
    def __init__(self) -> None:
        super().__init__(of=SCALAR)

    def check(self, op: Op) -> None:
        require_types("a car", self.values(op), [str(kind) for kind in _CAR_TYPES])


class OnTrack(Op, dialect=Physics):
    sequential = True
    ring = Operand(of=memref(F32))
    line = Operand(of=memref(F32))


class InitCar(OnTrack, name="init_car"):
    """A car at rest on the centre line, `at` metres after the middle of the first cell."""

    gives = _CAR_TYPES
    at = Operand(of=F32)


class CarUpdate(OnTrack, name="car_update"):
    """The car after `dt` seconds. `controls` are steer, throttle and brake; `constants` are those of `CONSTANTS`."""

    gives = _CAR_TYPES
    car = CarOperands()
    controls = Operands(of=F32)
    dt = Operand(of=F32)
    constants = Operands(of=F32)

    def check(self) -> None:
        require_types("the controls", self.controls, ["f32"] * 3)
        require_types("the constants", self.constants, ["f32"] * len(CONSTANTS))


class Progress(OnTrack, name="progress"):
    """Metres along the centre line from the car's start, signed and summed over laps."""

    gives = (F32,)
    car = CarOperands()


class Raycast(OnTrack, name="raycast"):
    """For each angle from the car's heading, the distance to the first wall, over `reach` and at most 1."""

    gives = F32
    car = CarOperands()
    angles = Operands(of=F32)
    reach = Operand(of=F32)

    def check(self) -> None:
        require_types("the distances", self.given, ["f32"] * len(self.angles))

"""`physics.*`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.control import check, loop
from evofuse.builder.ops import F32, type_of
from evofuse.builder.scalar import Scalar
from evofuse.frontend.builtins.data import dataset, table_reader
from evofuse.frontend.builtins.registry import builtin
from evofuse.frontend.tracing import indexing
from evofuse.frontend.tracing.constants import static_int, static_shape
from evofuse.frontend.tracing.conversions import as_integer, as_scalar
from evofuse.frontend.tracing.inputs import Dataset
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import ObjectValue, Record, SequenceValue, Value, describe
from evofuse_dialects import physics
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError, suggest

_CAR_TYPES = {name: np.dtype(dtype) for name, dtype in physics.CAR.items()}
_PUBLIC = ("x", "y", "heading", "speed", "time", "crashed")


@dataclass(frozen=True)
class Track(ObjectValue):
    noun = "a track"
    dataset: Dataset

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return {"length": lambda: self.dataset.array("length")[()].weakened()}

    def tables(self) -> dict[str, ir.Value]:
        return {name: self.dataset.array(name).buffer().memref for name in ("ring", "line")}


class Car(Record):
    """`fixed` is its track."""

    noun = "a car"

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return {name: read for name, read in super().attributes().items() if name in _PUBLIC} | {
            "progress": self._progress
        }

    def changeable(self) -> Sequence[str]:
        return _PUBLIC

    def state(self) -> dict[str, Scalar]:
        return {name: as_scalar(self.fields[name], f"a car's `{name}`").to(dtype) for name, dtype in _CAR_TYPES.items()}

    def operands(self) -> dict[str, Value]:
        return {"car": [value.ir for value in self.state().values()], **self.fixed.tables()}

    def _progress(self) -> Scalar:
        return Scalar(physics.Progress.build([type_of(F32)], **self.operands()).result, F32)


class Cars(Record):
    """Several cars on the track `fixed`, with an array for each of a car's fields."""

    noun = "a list of cars"

    def attributes(self) -> dict[str, Callable[[], Value]]:
        return {name: read for name, read in super().attributes().items() if name in _PUBLIC}

    def changeable(self) -> Sequence[str]:
        return ()

    def subscript(self, key: Value) -> Car:
        index = as_integer(key, "the number of a car")
        return Car({name: indexing.subscript(column, index) for name, column in self.fields.items()}, self.fixed)

    def columns_for(self, car: Value) -> list[tuple[Array, Scalar]]:
        """Where each field of a car is stored."""
        return [(self.fields[name], value) for name, value in _car_on(car, self.fixed).state().items()]

    def sequence(self) -> SequenceValue:
        reads = frozenset().union(*(column.reads for column in self.fields.values()))
        return SequenceValue(self.fields["x"].shape[0], self.subscript, reads=reads)


def _track(value: Value) -> Track:
    if not isinstance(value, Track):
        raise UserError(f"`track` must be a track, not {describe(value)}", help="read one with `physics.track(…)`")
    return value


def _car_on(car: Value, track: Value) -> Car:
    if not isinstance(car, Car):
        raise UserError(f"`car` must be a car, not {describe(car)}", help="make one with `physics.init_car(track)`")
    if car.fixed != _track(track):
        raise UserError("this car was put on another track")
    return car


def _new_car(op: type[physics.OnTrack], track: Track, **operands: Value) -> Car:
    results = op.build([type_of(dtype) for dtype in _CAR_TYPES.values()], **operands).given
    return Car(
        {name: Scalar(value, dtype) for (name, dtype), value in zip(_CAR_TYPES.items(), results, strict=True)}, track
    )


def _float32(value: Value, name: str, positive: bool = False) -> ir.Value:
    number = as_scalar(value, f"`{name}`").to(F32)
    if positive:
        check((number > 0) & (number < math.inf), f"`{name}` must be a finite number above 0, but is {{}}", number)
    return number.ir


@table_reader("physics.track")
def _read_track(tracer: Tracer, path: Value, options: dict[str, Any]) -> Track:
    """A closed track, read from a table of its centre line and widths. Its `.length` is in metres.

    The options describe the table, as for `data.csv`.

    track = physics.track(path("circuit.csv"))
    """
    track = Track(dataset(tracer, "track", path, options))
    track.tables()
    return track


@builtin("physics.init_car")
def _init_car(track: Value, at: Value = 0) -> Car | Cars:
    """A car at rest on the centre line, `at` metres after the start.

    It has `.x`, `.y`, `.heading`, `.speed`, `.time`, `.crashed` and `.progress`, which is metres along the centre line,
    signed and summed over laps. An array for `at` gives a list of cars: `cars[i]` reads or replaces one, and `cars.x`
    and the like, except `.progress`, are arrays.

    car = physics.init_car(track)
    """
    if not isinstance(at, Array):
        return _placed(track, at)
    if len(shape := static_shape(at, "`at`")) != 1:
        raise UserError(f"`at` must be a number, or have one for each car, but is {describe(at)}")
    columns = {name: Array.empty(shape, dtype) for name, dtype in _CAR_TYPES.items()}
    with loop(shape[0]) as number:
        for name, value in _placed(track, at[number]).fields.items():
            columns[name][number] = value
    return Cars(columns, track)


def _placed(track: Value, at: Value) -> Car:
    check(abs(as_scalar(at, "`at`").to(F32)) < math.inf, "`at` must be a finite number, but is {}", at)
    return _new_car(physics.InitCar, _track(track), at=_float32(at, "at"), **track.tables())


@builtin("physics.car_update")
def _car_update(
    car: Value, track: Value, steer: Value, throttle: Value, brake: Value = 0, dt: Value = 0.04, **constants: Value
) -> Car:
    """The car after `dt` seconds. Once it is beyond a wall it has crashed, and stays as it is.

    `steer` is clipped to -1 to 1, and `throttle` and `brake` to 0 to 1. The constants are `acceleration=15`,
    `braking=20`, `top_speed=80`, `curvature=0.25` and `grip=25`, in metres and seconds.

    car = physics.car_update(car, track, steer=0.1, throttle=1)
    """
    for name in constants.keys() - physics.CONSTANTS.keys():
        raise UserError(
            f"`physics.car_update` has no argument `{name}`", help=suggest(name, [*physics.CONSTANTS, "dt"])
        )
    return _new_car(
        physics.CarUpdate,
        track,
        controls=[_float32(steer, "steer"), _float32(throttle, "throttle"), _float32(brake, "brake")],
        dt=_float32(dt, "dt", positive=True),
        constants=[
            _float32(value, name, name == "top_speed") for name, value in (physics.CONSTANTS | constants).items()
        ],
        **_car_on(car, track).operands(),
    )


@builtin("physics.raycast")
def _raycast(car: Value, track: Value, rays: Value = 5, fov: Value = 180, reach: Value = 50) -> Array:
    """The distance to the first wall along each ray, divided by `reach` and at most 1.

    The rays are spread evenly over `fov` degrees, from right to left.

    seen = physics.raycast(car, track, rays=5, fov=180, reach=50)
    """
    count, spread = static_int(rays, "`rays`", 1, 64), as_scalar(fov, "`fov`") * (math.pi / 180)
    check((spread >= 0) & (spread <= 2 * math.pi), "`fov` must be from 0 to 360 degrees, but is {}", fov)
    angles = [(spread * (ray / (count - 1) - 0.5 if count > 1 else 0)).to(F32).ir for ray in range(count)]
    operands = {"angles": angles, "reach": _float32(reach, "reach", positive=True), **_car_on(car, track).operands()}
    return Array.of_items(
        [Scalar(ray, F32) for ray in physics.Raycast.build([type_of(F32)] * count, **operands).results]
    )

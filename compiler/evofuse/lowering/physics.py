"""The car and its rays. Cell i of a track lies between its gates i and i + 1."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from evofuse.builder.control import Var, loop, loop_while, when
from evofuse.builder.math import calls as maths
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F32, I32
from evofuse.builder.scalar import Like, Scalar, clip, floor, fma, lift, maximum, minimum, select
from evofuse.lowering.core.rules import expansion, group_expansion
from evofuse_dialects import physics

GATES_AT_ONCE = 3  # Reading several gates before looking at any hides the time that each takes to arrive.


class Point(NamedTuple):
    x: Scalar
    y: Scalar

    def to(self, other: "Point") -> "Point":
        return Point(other.x - self.x, other.y - self.y)

    def dot(self, other: "Point") -> Scalar:
        return fma(self.x, other.x, self.y * other.y)

    def cross(self, other: "Point") -> Scalar:
        """Positive if the other points to the left of this one."""
        return fma(self.x, other.y, -(self.y * other.x))

    def has_on_left(self, other: "Point") -> Scalar:
        return self.x * other.y > self.y * other.x


@dataclass(frozen=True)
class Car:
    x: Scalar
    y: Scalar
    heading: Scalar
    speed: Scalar
    time: Scalar
    crashed: Scalar
    cell: Scalar
    laps: Scalar
    start: Scalar

    @property
    def position(self) -> Point:
        return Point(self.x, self.y)


class Track:
    def __init__(self, op: physics.OnTrack) -> None:
        self.ring, self.line = Buffer.of(op.ring), Buffer.of(op.line)
        self.count = len(self.line) // 8

    def next(self, cell: Scalar) -> Scalar:
        return select(cell == self.count - 1, 0, cell + 1)

    def previous(self, cell: Scalar) -> Scalar:
        return select(cell == 0, self.count - 1, cell - 1)

    def gates(self, first: Scalar, count: int, origin: Point) -> list[tuple[Point, Point]]:
        """The left and the right end of up to four gates in a row, as seen from `origin`."""
        values = self.ring.record(first, count)
        ends = [origin.to(Point(x, y)) for x, y in zip(values[::2], values[1::2], strict=True)]
        return list(zip(ends[::2], ends[1::2], strict=True))

    def centre(self, cell: Scalar) -> tuple[Point, Point]:
        """Where the centre line enters a cell, and its direction there."""
        x, y, along_x, along_y = self.line.record(2 * cell)
        return Point(x, y), Point(along_x, along_y)

    def stretch(self, cell: Like) -> tuple[Scalar, Scalar]:
        """The metres of centre line before a cell, and within it."""
        return self.line[8 * cell + 4], self.line[8 * cell + 5]

    def length(self) -> Scalar:
        before, within = self.stretch(self.count - 1)
        return before + within

    def metres(self, cell: Scalar, position: Point) -> Scalar:
        (entry, direction), (before, within) = self.centre(cell), self.stretch(cell)
        return before + clip(entry.to(position).dot(direction), 0.0, within)


def _car(op: physics.CarUpdate | physics.Progress | physics.Raycast) -> Car:
    return Car(*map(Scalar.of, op.car))


def _facing(heading: Scalar) -> Point:
    return Point(maths.cos(heading), maths.sin(heading))


@expansion(physics.InitCar)
def _init_car(op: physics.InitCar) -> list[Scalar]:
    track, zero = Track(op), Scalar(0, F32)
    metres = Scalar.of(op.at) + 0.5 * track.stretch(0)[1]
    metres = metres - floor(metres / track.length()) * track.length()
    found = Var(Scalar(0, I32))
    with loop(steps := 0 if Scalar.of(op.at).constant == 0 else track.count.bit_length()) as step:
        probe = minimum(found.get() + (Scalar(1, I32) << steps - 1 - step), track.count - 1)
        found.set(select(track.stretch(probe)[0] <= metres, probe, found.get()))
    cell = found.get()
    (entry, direction), inside = track.centre(cell), metres - track.stretch(cell)[0]
    position = Point(fma(direction.x, inside, entry.x), fma(direction.y, inside, entry.y))
    heading = maths.elementary("atan2", direction.y, direction.x)
    return [*position, heading, zero, zero, lift(False), cell, Scalar(0, I32), track.metres(cell, position)]


@expansion(physics.Progress)
def _progress(op: physics.Progress) -> list[Scalar]:
    track, car = Track(op), _car(op)
    return [fma(car.laps.to(F32), track.length(), track.metres(car.cell, car.position) - car.start)]


def _follow(track: Track, car: Car) -> Car:
    """Takes a car that has moved to its cell, and sees whether it is beyond a wall of that."""
    cell, laps, moves = Var(car.cell), Var(car.laps), Var(Scalar(0, I32))
    ends = [Var(value) for gate in track.gates(car.cell, 2, car.position) for end in gate for value in end]

    def gates() -> list[Point]:
        values = [end.get() for end in ends]
        return [Point(*values[i : i + 2]) for i in range(0, 8, 2)]

    def walk(forward: bool) -> None:
        def is_past() -> Scalar:
            left, right = gates()[2:] if forward else gates()[:2]
            allowed = moves.get() < track.count if forward else (moves.get() <= 0) & (moves.get() > -track.count)
            return (left.has_on_left(right) if forward else right.has_on_left(left)) & allowed

        with loop_while(is_past, trips=1):
            old = cell.get()
            cell.set(new := track.next(old) if forward else track.previous(old))
            laps.set(laps.get() + (new == 0) if forward else laps.get() - (old == 0))
            moves.set(moves.get() + (1 if forward else -1))
            (fresh,) = track.gates(track.next(new) if forward else new, 1, car.position)
            points = [*gates()[2:], *fresh] if forward else [*fresh, *gates()[:2]]
            for end, value in zip(ends, (value for point in points for value in point), strict=True):
                end.set(value)

    walk(forward=True)
    walk(forward=False)
    back_left, back_right, front_left, front_right = gates()
    beyond_left, beyond_right = back_left.has_on_left(front_left), front_right.has_on_left(back_right)
    crashed = Var(False)
    with when(beyond_left | beyond_right):
        # A wall that runs backwards is the fold of a tight corner, and stops no one.
        direction = track.centre(cell.get())[1]
        left_stands, right_stands = (
            a.to(b).dot(direction) > 0 for a, b in ((back_left, front_left), (back_right, front_right))
        )
        crashed.set((beyond_left & left_stands) | (beyond_right & right_stands))
    lost = ~(abs(car.x) + abs(car.y) < math.inf)
    return replace(car, cell=cell.get(), laps=laps.get(), crashed=crashed.get() | lost)


@expansion(physics.CarUpdate)
def _car_update(op: physics.CarUpdate) -> list[Scalar]:
    car, dt = _car(op), Scalar.of(op.dt)
    steer, throttle, brake = (
        clip(Scalar.of(control), low, 1.0) for control, low in zip(op.controls, (-1.0, 0.0, 0.0), strict=True)
    )
    acceleration, braking, top_speed, curvature, grip = map(Scalar.of, op.constants)
    share = car.speed * (1.0 / top_speed)
    speed = maximum(fma(dt, acceleration * (throttle - share * share) - braking * brake, car.speed), 0.0)
    sharpest = grip / maximum(speed, 1.0)
    heading = fma(dt, clip(curvature * steer * speed, -sharpest, sharpest), car.heading)
    facing, distance = _facing(heading), dt * speed
    moved = replace(
        car,
        x=fma(distance, facing.x, car.x),
        y=fma(distance, facing.y, car.y),
        heading=heading,
        speed=speed,
        time=car.time + dt,
    )
    states = zip(vars(car).values(), vars(_follow(Track(op), moved)).values(), strict=True)
    return [select(car.crashed, old, new) for old, new in states]


def _walk(
    track: Track, car: Car, rays: list[Point], going: list[Scalar], cells: list[Var], reach: Scalar, forward: bool
) -> None:
    """Takes the rays that are `going` through gate after gate, and leaves in `cells` how far each one got.

    They share the gates, so each gate is read once. A ray that is still going beyond `reach` gets -1.
    """
    gate, passed = Var(track.next(car.cell) if forward else car.cell), Var(Scalar(0, I32))
    flags, more = [Var(flag) for flag in going], Var(_any(going))
    stride = GATES_AT_ONCE if forward else 1
    with loop_while(more.get, trips=4 if forward else 2):
        numbers = [gate.get()]
        for _ in range(stride):
            numbers.append(track.next(numbers[-1]) if forward else track.previous(numbers[-1]))
        gate.set(numbers[-1])
        gates = [gate[:: 1 if forward else -1] for gate in track.gates(numbers[0], stride, car.position)]
        area, across = gates[-1][0].cross(gates[-1][1]), gates[-1][0].to(gates[-1][1])
        is_far = (area * area > reach * reach * across.dot(across)) | (passed.get() >= track.count)
        entered = numbers[:-1] if forward else numbers[1:]
        entered[-1] = select(is_far, -1, entered[-1])
        for ray, flag, cell in zip(rays, flags, cells, strict=True):
            for (left, right), number in zip(gates, entered, strict=True):
                flag.set(flag.get() & ray.has_on_left(left) & ~ray.has_on_left(right))
                cell.set(select(flag.get(), number, cell.get()))
        more.set(_any([flag.get() for flag in flags]) & ~is_far)
        passed.set(passed.get() + stride)


def _any(flags: list[Scalar]) -> Scalar:
    return flags[0] if len(flags) == 1 else flags[0] | _any(flags[1:])


def _distance_to_wall(track: Track, cell: Scalar, origin: Point, ray: Point) -> Scalar:
    """How far the ray goes before it leaves this cell by a wall."""
    (back_left, back_right), (front_left, front_right) = track.gates(cell, 2, origin)
    nearest = Scalar(math.inf, F32)
    for start, end in ((back_right, front_right), (front_left, back_left)):
        leaves = ~ray.has_on_left(start) & ray.has_on_left(end)
        distance = start.cross(end) / ray.cross(start.to(end))
        nearest = select(leaves & (distance < nearest), distance, nearest)
    return maximum(nearest, 0.0)


def _cast(op: physics.Raycast, facing: Point, turns: list[Point]) -> list[Scalar]:
    track, car, reach = Track(op), _car(op), Scalar.of(op.reach)
    rays = [
        Point(fma(facing.x, turn.x, -(facing.y * turn.y)), fma(facing.y, turn.x, facing.x * turn.y)) for turn in turns
    ]
    cells = [Var(car.cell) for _ in rays]
    _walk(track, car, rays, [lift(True)] * len(rays), cells, reach, forward=True)
    _walk(track, car, rays, [cell.get() == car.cell for cell in cells], cells, reach, forward=False)
    distances = []
    for ray, cell in zip(rays, (cell.get() for cell in cells), strict=True):
        distance = _distance_to_wall(track, maximum(cell, 0), car.position, ray)
        distances.append(select(cell < 0, 1.0, minimum(distance * (1.0 / reach), 1.0)))
    return distances


def _turns(op: physics.Raycast) -> list[Point]:
    return [_facing(Scalar.of(angle)) for angle in op.angles]


@expansion(physics.Raycast)
def _raycast(op: physics.Raycast) -> list[Scalar]:
    return _cast(op, _facing(_car(op).heading), _turns(op))


@group_expansion(physics.Raycast)
def _raycast_each(op: physics.Raycast) -> list[Scalar]:
    facing = _facing(_car(op).heading)
    across, along, distances = (Buffer.local(F32, len(op.angles)) for _ in range(3))
    for number, turn in enumerate(_turns(op)):
        along[number], across[number] = turn
    return list(distances.fill(lambda ray: _cast(op, facing, [Point(along[ray], across[ray])])[0]))

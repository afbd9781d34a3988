"""The racing task in plain float64 NumPy: slow, and meant to be read.

Gate i joins the wall points right[i] and left[i]. Cell i lies between gates i and i + 1.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np


def cross(a, b):
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def leftness(point, a, b):
    """Positive to the left of the line from a to b, negative to its right."""
    return cross(b - a, point - a)


def unit(angle):
    return np.array([np.cos(angle), np.sin(angle)])


class Track:
    def __init__(self, rows):
        """Each row is x, y, right width, left width; the last point joins the first."""
        rows = np.asarray(rows, dtype=np.float64)
        self.centre = rows[:, :2]
        following, preceding = np.roll(self.centre, -1, axis=0), np.roll(self.centre, 1, axis=0)

        chord = following - preceding
        normal = np.column_stack([-chord[:, 1], chord[:, 0]]) / np.linalg.norm(chord, axis=1, keepdims=True)
        self.right = self.centre - rows[:, 2:3] * normal
        self.left = self.centre + rows[:, 3:4] * normal

        self.cell_length = np.linalg.norm(following - self.centre, axis=1)
        self.tangent = (following - self.centre) / self.cell_length[:, None]
        self.distance = np.concatenate([[0], np.cumsum(self.cell_length)[:-1]])
        self.length = self.cell_length.sum()

    @classmethod
    def read(cls, path):
        """Reads a clean file with one header line."""
        return cls(np.loadtxt(path, delimiter=",", skiprows=1))

    def __len__(self):
        return len(self.centre)

    def gate(self, i):
        return self.right[i % len(self)], self.left[i % len(self)]

    def along(self, cell, point):
        """Metres along the centre line from its first point. `cell` goes on counting over laps, in both directions."""
        laps, i = divmod(cell, len(self))
        projection = np.dot(point - self.centre[i], self.tangent[i])
        return laps * self.length + self.distance[i] + np.clip(projection, 0, self.cell_length[i])

    def follow(self, cell, point):
        """The cell of a point that was last in `cell`."""
        found = cell
        while found - cell < len(self) and leftness(point, *self.gate(found + 1)) < 0:
            found += 1
        if found == cell:
            while cell - found < len(self) and leftness(point, *self.gate(found)) > 0:
                found -= 1
        return found

    def beyond_wall(self, cell, point):
        (right, left), (next_right, next_left) = self.gate(cell), self.gate(cell + 1)
        tangent = self.tangent[cell % len(self)]
        # A wall that does not run forwards is folded, and crashes nobody.
        off_right = np.dot(next_right - right, tangent) > 0 and leftness(point, right, next_right) < 0
        off_left = np.dot(next_left - left, tangent) > 0 and leftness(point, left, next_left) > 0
        return bool(off_right or off_left)


@dataclass(frozen=True)
class Car:
    x: float
    y: float
    heading: float
    cell: int  # not wrapped: divmod(cell, len(track)) is the lap and the cell within it
    start: float  # Track.along where it set off
    speed: float = 0.0
    progress: float = 0.0
    time: float = 0.0
    crashed: bool = False

    @property
    def position(self):
        return np.array([self.x, self.y])


def init_car(track, at=0.0):
    """At rest on the centre line, `at` metres on from the middle of cell 0."""
    start = (track.cell_length[0] / 2 + at) % track.length
    cell = int(np.searchsorted(track.distance, start, side="right")) - 1
    tangent = track.tangent[cell]
    x, y = track.centre[cell] + (start - track.distance[cell]) * tangent
    return Car(x, y, heading=np.arctan2(tangent[1], tangent[0]), cell=cell, start=start)


def car_update(
    car, track, steer, throttle, brake, dt, acceleration=15.0, braking=20.0, top_speed=80.0, curvature=0.25, grip=25.0
):
    if car.crashed:
        return car
    steer, throttle, brake = np.clip(steer, -1, 1), np.clip(throttle, 0, 1), np.clip(brake, 0, 1)
    drag = acceleration * (car.speed / top_speed) ** 2
    speed = max(0.0, car.speed + dt * (acceleration * throttle - braking * brake - drag))
    fastest_turn = grip / max(speed, 1.0)
    heading = car.heading + dt * np.clip(curvature * steer * speed, -fastest_turn, fastest_turn)
    position = car.position + dt * speed * unit(heading)
    cell = track.follow(car.cell, position)
    return replace(
        car,
        x=position[0],
        y=position[1],
        heading=heading,
        cell=cell,
        speed=speed,
        progress=track.along(cell, position) - car.start,
        time=car.time + dt,
        crashed=track.beyond_wall(cell, position),
    )


def corridor_ray(track, cell, origin, direction):
    """Metres to the first wall along the corridor from `cell`; infinite if the walk ends at none."""

    def leaves_by(a, b):
        """For an edge of a cell's ring: right[i], right[i + 1], left[i + 1], left[i]."""
        return cross(direction, a - origin) <= 0 < cross(direction, b - origin)

    last = cell
    while last - cell < len(track) and leaves_by(*track.gate(last + 1)):
        last += 1
    if last == cell:
        while cell - last < len(track) and leaves_by(*reversed(track.gate(last))):
            last -= 1

    (right, left), (next_right, next_left) = track.gate(last), track.gate(last + 1)
    walls = [(right, next_right), (next_left, left)]
    hits = [cross(a - origin, b - a) / cross(direction, b - a) for a, b in walls if leaves_by(a, b)]
    return max(0.0, min(hits, default=np.inf))


def brute_force_ray(track, cell, origin, direction):
    """Metres to the nearest of all wall segments: the same as corridor_ray where no wall folds or crosses a road."""
    starts = np.concatenate([track.right, track.left])
    edges = np.concatenate([np.roll(track.right, -1, axis=0), np.roll(track.left, -1, axis=0)]) - starts
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = cross(starts - origin, edges) / cross(direction, edges)
        fraction = cross(starts - origin, direction) / cross(direction, edges)
    # The slack keeps a ray through a wall point from slipping between its two segments.
    return distance[(distance >= 0) & (abs(fraction - 0.5) <= 0.5 + 1e-9)].min(initial=np.inf)


def raycast(car, track, rays=5, fov=180.0, reach=50.0, ray=corridor_ray):
    """Distances from right to left, as fractions of `reach`."""
    angles = np.radians(np.linspace(-fov / 2, fov / 2, rays)) if rays > 1 else [0.0]
    distances = np.array([ray(track, car.cell, car.position, unit(car.heading + angle)) for angle in angles])
    return np.minimum(distances / reach, 1.0)


def mlp_forward(genome, sizes, inputs, activation=np.tanh, output=None):
    """The genome holds, layer by layer, the weights as [input][output] and then the biases."""
    rest, values = np.asarray(genome, dtype=np.float64), np.asarray(inputs, dtype=np.float64)
    functions = [activation] * (len(sizes) - 2) + [output or activation]
    for (fan_in, fan_out), function in zip(pairwise(sizes), functions, strict=True):
        weights, biases, rest = np.split(rest, [fan_in * fan_out, (fan_in + 1) * fan_out])
        values = function(values @ weights.reshape(fan_in, fan_out) + biases)
    assert len(rest) == 0, "the genome is longer than the network"
    return values


def race(genome, track, steps=4000, dt=0.04, sizes=(6, 24, 16, 3)):
    """The last state of a car driven as in examples/racing.ga; its fitness is its progress."""
    car = init_car(track)
    for _ in range(steps):
        steer, throttle, brake = mlp_forward(genome, sizes, [*raycast(car, track), car.speed / 80])
        car = car_update(car, track, steer, (throttle + 1) / 2, brake, dt)
        if car.crashed:
            break
    return car

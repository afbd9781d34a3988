"""racing.ga in JAX: vmap over the cars, scan over the steps.

A walk of unknown length does not suit vmap, so each car tests a fixed window of gates round its cell at once.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from benchmarks.peers.jax_tools import evolve, forward, split_layers
from benchmarks.peers.networks import xavier
from benchmarks.peers.track import DT, RAY_ANGLES, REACH, SIZES, read_track
from benchmarks.trial import Sample, Trial


class Car(NamedTuple):
    x: Array
    y: Array
    heading: Array
    speed: Array
    cell: Array  # goes on counting over laps
    made: Array
    crashed: Array


def walk(forwards: Array, backwards: Array) -> Array:
    """Cells moved, from which gates of the window may be passed each way; the car's cell is the window's middle."""
    half = forwards.shape[-1] // 2
    ahead = jnp.where(forwards[..., half:], half, jnp.arange(half)).min(-1)
    behind = jnp.where(backwards[..., :half], half, jnp.arange(half)[::-1]).min(-1)
    return jnp.where(ahead > 0, ahead, -behind)


def racer(circuit: str, steps: int) -> Callable[[Array], tuple[Array, Array]]:
    """A function from the population to each car's progress and the steps that it made."""
    track = read_track(circuit)
    count, window = len(track.cells), track.window
    nearby = (np.arange(count)[:, None] + np.arange(1 - window, window + 1)) % count
    windows = jnp.asarray(track.gates[nearby].transpose(0, 2, 1))
    walls = jnp.asarray(np.hstack([track.gates, np.roll(track.gates, -1, axis=0), track.cells[:, 2:4]]))
    cells = jnp.asarray(track.cells)

    def wall_ends(cell: Array, x: Array, y: Array) -> list[Array]:
        row = walls[cell % count]
        return [row[..., k] - origin for k, origin in enumerate([x, y] * 4 + [0, 0])]

    def gates_near(cell: Array, x: Array, y: Array) -> tuple[Array, Array, Array, Array]:
        rx, ry, lx, ly = windows[cell % count]
        return rx - x, ry - y, lx - x, ly - y

    def raycast(car: Car) -> Array:
        angles = car.heading + RAY_ANGLES.astype(np.float32)
        dx, dy = jnp.cos(angles), jnp.sin(angles)
        rx, ry, lx, ly = gates_near(car.cell, car.x, car.y)
        right, left = jnp.outer(dx, ry) > jnp.outer(dy, rx), jnp.outer(dx, ly) > jnp.outer(dy, lx)
        last = car.cell + walk(left & ~right, right & ~left)
        rx, ry, lx, ly, next_rx, next_ry, next_lx, next_ly, _, _ = wall_ends(last, car.x, car.y)

        def hit(ax: Array, ay: Array, bx: Array, by: Array) -> Array:
            a, b = dx * ay - dy * ax, dx * by - dy * bx
            return jnp.where((a <= 0) & (b > 0), (ax * by - ay * bx) / (b - a), REACH)

        return jnp.clip(jnp.minimum(hit(rx, ry, next_rx, next_ry), hit(next_lx, next_ly, lx, ly)) / REACH, 0, 1)

    def update(car: Car, steer: Array, throttle: Array, brake: Array) -> Car:
        push = 15 * throttle - 20 * jnp.maximum(brake, 0) - 15 * (car.speed / 80) ** 2
        speed = jnp.maximum(0, car.speed + DT * push)
        grip = 25 / jnp.maximum(speed, 1)
        heading = car.heading + DT * jnp.clip(0.25 * steer * speed, -grip, grip)
        x, y = car.x + DT * speed * jnp.cos(heading), car.y + DT * speed * jnp.sin(heading)
        rx, ry, lx, ly = gates_near(car.cell, x, y)
        ahead = lx * ry - ly * rx
        cell = car.cell + walk(ahead > 0, ahead < 0)
        rx, ry, lx, ly, next_rx, next_ry, next_lx, next_ly, tx, ty = wall_ends(cell, x, y)
        off_right = (rx * next_ry < ry * next_rx) & ((next_rx - rx) * tx + (next_ry - ry) * ty > 0)
        off_left = (lx * next_ly > ly * next_lx) & ((next_lx - lx) * tx + (next_ly - ly) * ty > 0)
        return Car(x, y, heading, speed, cell, car.made + 1, off_right | off_left)

    def race(genome: Array) -> tuple[Array, Array]:
        layers = split_layers(genome, SIZES)

        def step(car: Car, _: None) -> tuple[Car, None]:
            steer, throttle, brake = forward(layers, jnp.append(raycast(car), car.speed / 80))
            moved = update(car, steer, (throttle + 1) / 2, brake)
            return jax.tree.map(lambda old, new: jnp.where(car.crashed, old, new), car, moved), None

        cx, cy, tx, ty, length, _ = cells[0]
        start, zero = length / 2, jnp.int32(0)
        car = Car(cx + start * tx, cy + start * ty, jnp.arctan2(ty, tx), jnp.float32(0), zero, zero, jnp.bool(False))
        car, _ = jax.lax.scan(step, car, length=steps)
        cx, cy, tx, ty, length, distance = cells[car.cell % count]
        projection = jnp.clip((car.x - cx) * tx + (car.y - cy) * ty, 0, length)
        return car.cell // count * track.length + distance + projection - start, car.made

    return jax.vmap(race)


def whole_run(circuit: str, population: int = 64, generations: int = 200, steps: int = 4000) -> Trial:
    race_all = racer(circuit, steps)
    first = jnp.asarray(xavier(np.random.default_rng(0), population, SIZES))
    run = jax.jit(lambda key, genomes: evolve(key, genomes, lambda g: -race_all(g)[0], generations, 0.7, jnp.inf))
    return lambda: Sample(generations + 1, -float(run(jax.random.key(0), first)))


def evaluation(circuit: str, genomes: str, steps: int = 4000) -> Trial:
    race_all, drivers = jax.jit(racer(circuit, steps)), jnp.asarray(np.load(genomes))

    def trial() -> Sample:
        progress, made = jax.device_get(race_all(drivers))
        return Sample(int(made.sum()), float(progress.mean()))

    return trial

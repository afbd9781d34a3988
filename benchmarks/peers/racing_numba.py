"""racing.ga in Numba, tuned by hand: float32, fastmath, a rational tanh and no allocation in the loop."""

import numpy as np

from benchmarks.peers.networks import xavier
from benchmarks.peers.numba_tools import (
    Array,
    breed,
    carray,
    dense,
    f32,
    inline,
    jit,
    keep_elite,
    parallel,
    prange,
    seed,
    stack_floats,
)
from benchmarks.peers.track import DT, RAY_ANGLES, REACH, SIZES, read_track
from benchmarks.trial import Sample, Trial

RAY_COS, RAY_SIN = np.cos(RAY_ANGLES).astype(f32), np.sin(RAY_ANGLES).astype(f32)
Tables = tuple[Array, Array, f32, int]


def tables(circuit: str) -> Tables:
    """The gates come three times over, so that a walk from the middle lap needs no modulo."""
    track = read_track(circuit)
    return np.tile(track.gates, (3, 1)), track.cells, f32(track.length), track.window


@inline
def gate(gates: Array, index: int, x: f32, y: f32) -> tuple[f32, f32, f32, f32]:
    """The right and the left end of a gate, as seen from x, y."""
    i = np.uint64(index)  # unsigned, so that Numba adds no code for negative indices
    return gates[i, 0] - x, gates[i, 1] - y, gates[i, 2] - x, gates[i, 3] - y


@inline
def gate_sides(gates: Array, index: int, x: f32, y: f32, dx: f32, dy: f32) -> tuple[f32, f32]:
    """How far to the left of a ray each end of a gate is."""
    rx, ry, lx, ly = gate(gates, index, x, y)
    return dx * ry - dy * rx, dx * ly - dy * lx


@inline
def ahead_of(gates: Array, index: int, x: f32, y: f32) -> f32:
    rx, ry, lx, ly = gate(gates, index, x, y)
    return lx * ry - ly * rx


@inline
def ray(gates: Array, window: int, cell: int, x: f32, y: f32, dx: f32, dy: f32) -> f32:
    last = cell
    back_right, back_left = gate_sides(gates, cell, x, y, dx, dy)
    front_right, front_left = gate_sides(gates, cell + 1, x, y, dx, dy)
    while front_right <= 0 < front_left:
        last += 1
        if last - cell == window:
            return f32(1)
        back_right, back_left = front_right, front_left
        front_right, front_left = gate_sides(gates, last + 1, x, y, dx, dy)
    while last <= cell and back_left <= 0 < back_right:
        last -= 1
        if cell - last == window:
            return f32(1)
        front_right, front_left = back_right, back_left
        back_right, back_left = gate_sides(gates, last, x, y, dx, dy)

    rx, ry, lx, ly = gate(gates, last, x, y)
    next_rx, next_ry, next_lx, next_ly = gate(gates, last + 1, x, y)
    distance = f32(REACH)
    if back_right <= 0 < front_right:
        distance = min(distance, (rx * next_ry - ry * next_rx) / (front_right - back_right))
    if front_left <= 0 < back_left:
        distance = min(distance, (next_lx * ly - next_ly * lx) / (back_left - front_left))
    return max(distance, f32(0)) / f32(REACH)


@inline
def beyond_wall(gates: Array, cell: int, x: f32, y: f32, tx: f32, ty: f32) -> np.bool:
    rx, ry, lx, ly = gate(gates, cell, x, y)
    next_rx, next_ry, next_lx, next_ly = gate(gates, cell + 1, x, y)
    off_right = rx * next_ry - ry * next_rx < 0 and (next_rx - rx) * tx + (next_ry - ry) * ty > 0
    return off_right or (lx * next_ly - ly * next_lx > 0 and (next_lx - lx) * tx + (next_ly - ly) * ty > 0)


@jit
def race(genome: Array, track: Tables, steps: int) -> tuple[f32, int]:
    """The car's progress, and the steps that it made."""
    gates, cells, length, window = track
    count = len(cells)
    senses, first = carray(stack_floats(6), 6), carray(stack_floats(24), 24)
    second, controls = carray(stack_floats(16), 16), carray(stack_floats(3), 3)
    start = cells[0, 4] / f32(2)
    cos, sin = cells[0, 2], cells[0, 3]
    x, y, heading, speed = cells[0, 0] + start * cos, cells[0, 1] + start * sin, np.arctan2(sin, cos), f32(0)
    cell, laps, made = count, 0, 0
    while made < steps:
        made += 1
        for k in range(5):
            dx, dy = cos * RAY_COS[k] - sin * RAY_SIN[k], sin * RAY_COS[k] + cos * RAY_SIN[k]
            senses[k] = ray(gates, window, cell, x, y, dx, dy)
        senses[5] = speed / f32(80)
        dense(genome, 0, senses, 6, first, 24)
        dense(genome, 168, first, 24, second, 16)
        dense(genome, 568, second, 16, controls, 3)

        push = f32(7.5) * (controls[1] + f32(1)) - f32(20) * max(controls[2], f32(0))
        speed = max(f32(0), speed + f32(DT) * (push - f32(15) * senses[5] * senses[5]))
        grip = f32(25) / max(speed, f32(1))
        heading += f32(DT) * min(max(f32(0.25) * controls[0] * speed, -grip), grip)
        cos, sin = np.cos(heading), np.sin(heading)
        x, y = x + f32(DT) * speed * cos, y + f32(DT) * speed * sin

        before = cell
        while cell - before < window and ahead_of(gates, cell + 1, x, y) > 0:
            cell += 1
        while 0 <= before - cell < window and ahead_of(gates, cell, x, y) < 0:
            cell -= 1
        if cell >= 2 * count:
            cell, laps = cell - count, laps + 1
        elif cell < count:
            cell, laps = cell + count, laps - 1
        if beyond_wall(gates, cell, x, y, cells[cell - count, 2], cells[cell - count, 3]):
            break
    i = cell - count
    projection = (x - cells[i, 0]) * cells[i, 2] + (y - cells[i, 1]) * cells[i, 3]
    return f32(laps) * length + cells[i, 5] + min(max(projection, f32(0)), cells[i, 4]) - start, made


@parallel
def race_all(genomes: Array, track: Tables, steps: int) -> tuple[Array, Array]:
    progress, made = np.empty(len(genomes), f32), np.empty(len(genomes), np.int64)
    for i in prange(len(genomes)):
        progress[i], made[i] = race(genomes[i], track, steps)
    return progress, made


@jit
def offspring(genomes: Array, loss: Array, count: int) -> Array:
    children = np.empty((count, genomes.shape[1]), f32)
    for i in range(count):
        breed(genomes, loss, children[i], 0.7, 1e30)
    return children


def evolve(track: Tables, population: int, generations: int, steps: int) -> tuple[Array, Array]:
    """The last genomes and their loss. A generation is long enough for the loop to cost nothing in Python."""
    seed(0)
    genomes = xavier(np.random.default_rng(0), population, SIZES)
    loss = -race_all(genomes, track, steps)[0]
    for _ in range(generations):
        children = offspring(genomes, loss, population)
        child_loss = -race_all(children, track, steps)[0]
        keep_elite(genomes, loss, children, child_loss, 4)
        genomes, loss = children, child_loss
    return genomes, loss


def whole_run(circuit: str, population: int = 64, generations: int = 200, steps: int = 4000) -> Trial:
    track = tables(circuit)
    return lambda: Sample(generations + 1, -float(evolve(track, population, generations, steps)[1].min()))


def evaluation(circuit: str, genomes: str, steps: int = 4000) -> Trial:
    track, drivers = tables(circuit), np.load(genomes)

    def trial() -> Sample:
        progress, made = race_all(drivers, track, steps)
        return Sample(int(made.sum()), float(progress.mean()))

    return trial


def save_evolved(file: str, circuit: str, population: int) -> None:
    """Children of the 40th generation of 64 cars, by when the best drive for the whole time."""
    np.save(file, offspring(*evolve(tables(circuit), 64, 40, 4000), population))

"""The twins of pipelines/others in Numba: one jitted algorithm, and a fitness function for each."""

from typing import Any

import numpy as np

from benchmarks.others import PROBLEMS, table
from benchmarks.peers.networks import xavier
from benchmarks.peers.numba_tools import Array, breed, dense, f32, inline, jit, keep_elite, parallel, prange, seed
from benchmarks.trial import Sample, Trial


@jit
def job_shop(priorities: Array, shop: Array) -> float:
    jobs, machines = shop.shape[:2]
    done, job_free, machine_free = np.zeros(jobs, np.int64), np.zeros(jobs), np.zeros(machines)
    for turn in np.argsort(priorities):
        job = turn % jobs
        machine = shop[job, done[job], 0]
        job_free[job] = machine_free[machine] = max(job_free[job], machine_free[machine]) + shop[job, done[job], 1]
        done[job] += 1
    return job_free.max()


@inline
def slope(prey: float, predators: float, rates: Any) -> tuple[float, float]:
    return prey * (rates[0] - rates[1] * predators), predators * (rates[2] * prey - rates[3])


@jit
def ode_fit(genes: Array, counts: Array) -> float:
    rates = 1.1 + genes[0], 1.1 + genes[1], 1.1 + genes[2], 1.1 + genes[3]
    x, y, total, h = counts[0, 0], counts[0, 1], 0.0, 0.02
    for row in range(1, len(counts)):
        for _ in range(10):
            x1, y1 = slope(x, y, rates)
            x2, y2 = slope(x + h / 2 * x1, y + h / 2 * y1, rates)
            x3, y3 = slope(x + h / 2 * x2, y + h / 2 * y2, rates)
            x4, y4 = slope(x + h * x3, y + h * y3, rates)
            x, y = x + h / 6 * (x1 + 2 * x2 + 2 * x3 + x4), y + h / 6 * (y1 + 2 * y2 + 2 * y3 + y4)
        total += (x - counts[row, 0]) ** 2 + (y - counts[row, 1]) ** 2
    return total


@jit
def portfolio(genes: Array, returns: Array) -> float:
    weights = np.exp(3 * genes)
    weights /= weights.sum()
    total = downside = 0.0
    for day in range(len(returns)):
        daily = 0.0
        for asset in range(len(weights)):
            daily += returns[day, asset] * weights[asset]
        total, downside = total + daily, downside + min(daily, 0.0) ** 2
    return np.sqrt(downside / len(returns)) - total / len(returns)


@jit
def grid_world(genes: Array, start: Array) -> float:
    food, size = start.copy(), 16
    x, y, energy, eaten = 0, 0, 40, 0
    for _ in range(400):
        near = food[(x + 1) % size, y], food[x, (y + 1) % size], food[x - 1, y], food[x, y - 1], energy / 40
        move, best = 0, -1e300
        for option in range(4):
            score = 0.0
            for sense in range(5):
                score += genes[5 * option + sense] * near[sense]
            if score > best:
                move, best = option, score
        x, y, energy = (x + (0, 1, 0, -1)[move]) % size, (y + (1, 0, -1, 0)[move]) % size, energy - 1
        if food[x, y] > 0:
            food[x, y], energy, eaten = 0, energy + 5, eaten + 1
        if energy == 0:
            break
    return -eaten


@jit
def long_fit(p: Array, rows: Array) -> float:
    total = 0.0
    for i in range(rows.shape[1]):
        t = rows[0, i]
        total += (3 * p[0] * np.exp(-abs(p[1]) * t) * np.sin(5 * p[2] * t + 3 * p[3]) + p[4] - rows[1, i]) ** 2
    return total / rows.shape[1]


@jit
def wide_network(network: Array, samples: Array) -> float:
    hidden, scores, total = np.empty(128, f32), np.empty(10, f32), 0.0
    for i in range(len(samples)):
        dense(network, 0, samples[i], 784, hidden, 128)
        dense(network, 785 * 128, hidden, 128, scores, 10)
        for kind in range(10):
            total += (scores[kind] - (kind == i % 10)) ** 2
    return total


GENES = {"job_shop": 150, "ode_fit": 4, "portfolio": 60, "grid_world": 20, "long_fit": 5}


def whole_run(name: str) -> Trial:
    fitness, (count, generations, _), given = globals()[name], PROBLEMS[name], table(name)

    @parallel
    def evolve(genomes: Array, given: Array, bound: float) -> float:
        children, loss, child_loss = np.empty_like(genomes), np.empty(count), np.empty(count)
        for i in prange(count):
            loss[i] = fitness(genomes[i], given)
        for _ in range(generations):
            for i in prange(count):
                breed(genomes, loss, children[i], 0.5, bound)
                child_loss[i] = fitness(children[i], given)
            keep_elite(genomes, loss, children, child_loss, 4)
            genomes, children, loss, child_loss = children, genomes, child_loss, loss
        return loss[loss.argmin()]

    def trial() -> Sample:
        seed(0)
        rng = np.random.default_rng(0)
        first = rng.uniform(-1, 1, (count, GENES[name])) if name in GENES else xavier(rng, count, (784, 128, 10))
        return Sample(generations + 1, float(evolve(first, given, 1.0 if name in GENES else 1e30)))

    return trial

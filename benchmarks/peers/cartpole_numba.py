"""The fitness function of cartpole.ga in Numba: a float64 pole and a float32 network, as in the pipeline."""

import numpy as np

from benchmarks.peers.networks import xavier
from benchmarks.peers.numba_tools import Array, carray, dense, f32, jit, parallel, prange, seed, stack_floats
from benchmarks.trial import Sample, Trial

EPISODES = 5
STEPS = 500


@jit
def episode(genome: Array) -> int:
    senses, hidden, action = carray(stack_floats(4), 4), carray(stack_floats(8), 8), carray(stack_floats(1), 1)
    x, v = np.random.uniform(-0.05, 0.05), np.random.uniform(-0.05, 0.05)
    angle, spin = np.random.uniform(-0.05, 0.05), np.random.uniform(-0.05, 0.05)
    for step in range(STEPS):
        senses[0], senses[1], senses[2], senses[3] = f32(x), f32(v), f32(angle), f32(spin)
        dense(genome, 0, senses, 4, hidden, 8)
        dense(genome, 40, hidden, 8, action, 1)
        force = 10.0 if action[0] > 0 else -10.0
        sin, cos = np.sin(angle), np.cos(angle)
        push = (force + 0.05 * spin**2 * sin) / 1.1
        turn = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
        x, v = x + 0.02 * v, v + 0.02 * (push - 0.05 * turn * cos / 1.1)
        angle, spin = angle + 0.02 * spin, spin + 0.02 * turn
        if abs(x) > 2.4 or abs(angle) > 0.2095:
            return step + 1
    return STEPS


@parallel
def balance_all(genomes: Array) -> Array:
    fitness = np.empty(len(genomes))
    for i in prange(len(genomes)):
        total = 0
        for _ in range(EPISODES):
            total += episode(genomes[i])
        fitness[i] = total / EPISODES
    return fitness


def evaluation(genomes: str, rounds: int) -> Trial:
    brains = np.load(genomes)

    def trial() -> Sample:
        mean = float(np.mean([balance_all(brains) for _ in range(rounds)]))
        return Sample(mean * EPISODES * len(brains) * rounds, mean)

    return trial


def save_evolved(file: str) -> None:
    """The last population of cartpole.ga, shuffled so that an even split gives each thread the same work."""
    seed(0)
    rng = np.random.default_rng(0)
    genomes = xavier(rng, 500, (4, 8, 1))
    genes = np.arange(genomes.shape[1])
    chances = np.linspace(2, 0, 100) / 100
    for _ in range(50):
        survivors = genomes[np.argsort(-balance_all(genomes), kind="stable")[:100]]
        pairs = np.array([rng.choice(100, 2, replace=False, p=chances) for _ in range(150)])
        head = genes < rng.integers(1, len(genes), (150, 1))
        mothers, fathers = survivors[pairs.T]
        children = np.vstack([np.where(head, mothers, fathers), np.where(head, fathers, mothers)])
        children += (rng.random(children.shape) < 0.1) * rng.uniform(-0.25, 0.25, children.shape)
        genomes = np.vstack([survivors, xavier(rng, 100, (4, 8, 1)), children])
    np.save(file, rng.permutation(genomes))

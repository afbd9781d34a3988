"""The fitness function of cartpole.ga in JAX: a float64 pole and a float32 network, as in the pipeline."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from benchmarks.peers.jax_tools import forward, split_layers
from benchmarks.trial import Sample, Trial

EPISODES = 5
STEPS = 500


def episode(genome: Array, start: Array) -> Array:
    layers = split_layers(genome, (4, 8, 1))

    def step(state: tuple[Array, ...], _: None) -> tuple[tuple[Array, ...], None]:
        x, v, angle, spin, made, standing = state
        force = jnp.where(forward(layers, jnp.array([x, v, angle, spin], jnp.float32))[0] > 0, 10.0, -10.0)
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        push = (force + 0.05 * spin**2 * sin) / 1.1
        turn = (9.8 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
        x, v = x + 0.02 * v, v + 0.02 * (push - 0.05 * turn * cos / 1.1)
        # A fallen pole keeps its angle: left to spin, it would make sin and cos slow.
        angle, spin = jnp.where(standing, angle + 0.02 * spin, angle), jnp.where(standing, spin + 0.02 * turn, spin)
        return (x, v, angle, spin, made + standing, standing & (abs(x) <= 2.4) & (abs(angle) <= 0.2095)), None

    return jax.lax.scan(step, (*start, jnp.int32(0), jnp.bool(True)), length=STEPS)[0][4]


@jax.jit
def balance_all(key: Array, genomes: Array) -> Array:
    starts = jax.random.uniform(key, (len(genomes), EPISODES, 4), jnp.float64, -0.05, 0.05)
    return jax.vmap(jax.vmap(episode, (None, 0)))(genomes, starts).mean(axis=1)


def evaluation(genomes: str, rounds: int) -> Trial:
    jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call]
    brains, keys = jnp.asarray(np.load(genomes)), list(jax.random.split(jax.random.key(0), rounds))

    def trial() -> Sample:
        mean = float(np.mean([balance_all(key, brains) for key in keys]))
        return Sample(mean * EPISODES * len(brains) * rounds, mean)

    return trial

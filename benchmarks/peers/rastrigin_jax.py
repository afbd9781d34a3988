"""rastrigin.ga in JAX, with the whole loop under lax.scan."""

import jax
import jax.numpy as jnp
from jax import Array

from benchmarks.peers.jax_tools import evolve
from benchmarks.trial import Sample, Trial


def rastrigin(x: Array) -> Array:
    return (x * x - 10 * jnp.cos(2 * jnp.pi * x) + 10).sum(-1)


def first_population(key: Array, population: int, genes: int) -> Array:
    return jax.random.uniform(key, (population, genes), minval=-5.12, maxval=5.12)


def whole_run(population: int, genes: int, generations: int) -> Trial:
    @jax.jit
    def run(key: Array) -> Array:
        first_key, loop_key = jax.random.split(key)
        return evolve(loop_key, first_population(first_key, population, genes), rastrigin, generations, 0.5, 5.12)

    return lambda: Sample(generations + 1, float(run(jax.random.key(0))))

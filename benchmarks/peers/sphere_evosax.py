"""The sphere with one of evosax's strategies under lax.scan, in float32."""

from typing import Any

import jax
import jax.numpy as jnp
from evosax import algorithms
from jax import Array

from benchmarks.peers.sphere import sphere
from benchmarks.trial import Sample, Trial


def whole_run(algorithm: str, population: int, genes: int, generations: int) -> Trial:
    strategy = getattr(algorithms, algorithm)(population, jnp.zeros(genes))
    params = strategy.default_params

    def generation(state: Any, key: Array) -> tuple[Any, None]:
        samples, state = strategy.ask(key, state, params)
        return strategy.tell(key, samples, sphere(samples), state, params)[0], None

    @jax.jit
    def run(key: Array) -> Array:
        state = strategy.init(key, jnp.ones(genes), params)
        return jax.lax.scan(generation, state, jax.random.split(key, generations))[0].best_fitness

    return lambda: Sample(generations, float(run(jax.random.key(0))))

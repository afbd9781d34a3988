"""Rastrigin with evosax's SimpleGA under lax.scan. It is a lighter algorithm: no tournaments, bounds or elite."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from evosax.algorithms import SimpleGA
from jax import Array

from benchmarks.peers.rastrigin_jax import first_population, rastrigin
from benchmarks.trial import Sample, Trial


def whole_run(population: int, genes: int, generations: int) -> Trial:
    # It mutates every gene; this step has the variance of 0.05 on 12% of them.
    algorithm = SimpleGA(population, jnp.zeros(genes), std_schedule=optax.constant_schedule(0.05 * 0.12**0.5))
    params = algorithm.default_params.replace(crossover_rate=0.5)

    def generation(state: Any, key: Array) -> tuple[Any, None]:
        ask_key, tell_key = jax.random.split(key)
        children, state = algorithm.ask(ask_key, state, params)
        return algorithm.tell(tell_key, children, rastrigin(children), state, params)[0], None

    @jax.jit
    def run(key: Array) -> Array:
        first_key, init_key, loop_key = jax.random.split(key, 3)
        first = first_population(first_key, population, genes)
        state = algorithm.init(init_key, first, rastrigin(first), params)
        return jax.lax.scan(generation, state, jax.random.split(loop_key, generations))[0].best_fitness

    return lambda: Sample(generations + 1, float(run(jax.random.key(0))))

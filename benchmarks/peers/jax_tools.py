"""What the JAX peers share."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
from jax import Array

Layers = list[tuple[Array, Array]]


def split_layers(genome: Array, sizes: Sequence[int]) -> Layers:
    layers = []
    for fan_in, fan_out in pairwise(sizes):
        weights, biases, genome = jnp.split(genome, [fan_in * fan_out, (fan_in + 1) * fan_out])
        layers.append((weights.reshape(fan_in, fan_out), biases))
    return layers


def forward(layers: Layers, values: Array) -> Array:
    for weights, biases in layers:
        values = jnp.tanh(values @ weights + biases)
    return values


def evolve(
    key: Array, genomes: Array, loss_of: Callable[[Array], Array], generations: int, rate: float, bound: float
) -> Array:
    """The loop of racing.ga and rastrigin.ga, over a function of the whole population. Returns the least loss."""
    count = len(genomes)

    def generation(state: tuple[Array, Array], key: Array) -> tuple[tuple[Array, Array], None]:
        genomes, loss = state
        select_key, choice_key, noise_key = jax.random.split(key, 3)
        rivals = jax.random.randint(select_key, (2, count, 4), 0, count)
        mothers, fathers = jnp.take_along_axis(rivals, loss[rivals].argmin(-1, keepdims=True), -1)[..., 0]
        # Random bits are most of the work, so one word decides both a gene's parent and whether it mutates.
        bits = jax.random.bits(choice_key, genomes.shape, jnp.uint32)
        children = jnp.where(bits >> 16 < round(rate * 2**16), genomes[fathers], genomes[mothers])
        noise = 0.05 * jax.random.normal(noise_key, genomes.shape)
        children = jnp.clip(children + jnp.where(bits & 0xFFFF < round(0.12 * 2**16), noise, 0), -bound, bound)
        child_loss = loss_of(children)
        best, worst = jax.lax.top_k(-loss, 4)[1], jax.lax.top_k(child_loss, 4)[1]
        return (children.at[worst].set(genomes[best]), child_loss.at[worst].set(loss[best])), None

    (_, loss), _ = jax.lax.scan(generation, (genomes, loss_of(genomes)), jax.random.split(key, generations))
    return loss.min()

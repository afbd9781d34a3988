"""What the Numba peers share. Importing this first sets Numba up."""

import os
from typing import Any

# Numba leaves this vectoriser off, and without it a small layer that LLVM has unrolled stays scalar.
os.environ["NUMBA_SLP_VECTORIZE"] = "1"

import numpy as np
from numba import carray, njit, prange, types  # type: ignore[attr-defined]
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
f32 = np.float32

jit = njit(fastmath=True, error_model="numpy")
inline = njit(fastmath=True, error_model="numpy", forceinline=True)
parallel = njit(fastmath=True, error_model="numpy", parallel=True)

__all__ = ["carray", "prange"]


untyped_intrinsic: Any = intrinsic  # its annotations count the typing context as an argument


@untyped_intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def stack_floats(_context: Any, count: Any) -> Any:
    """A pointer to `count` float32 on the stack: LLVM knows that it aliases nothing and keeps it in registers."""

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(types.float32), size=count.literal_value)  # type: ignore[no-untyped-call]

    return types.CPointer(types.float32)(count), generate  # type: ignore[no-untyped-call]


@inline
def tanh(x: f32) -> f32:
    """The [7/6] Pade approximant: within 1e-4, and unlike the library's it vectorises."""
    x = min(max(x, f32(-4.97)), f32(4.97))
    square = x * x
    above = f32(135135) + square * (f32(17325) + square * (f32(378) + square))
    below = f32(135135) + square * (f32(62370) + square * (f32(3150) + square * f32(28)))
    return x * above / below


@inline
def dense(genome: Array, offset: int, inputs: Array, fan_in: int, outputs: Array, fan_out: int) -> None:
    """One tanh layer. Inlined with constant sizes, it becomes straight vector code."""
    for j in range(fan_out):
        outputs[j] = genome[offset + fan_in * fan_out + j]
    for i in range(fan_in):
        value = inputs[i]
        for j in range(fan_out):
            outputs[j] += value * genome[offset + i * fan_out + j]
    for j in range(fan_out):
        outputs[j] = tanh(outputs[j])


@inline
def pick(count: int) -> int:
    return int(np.random.random() * count)


@inline
def tournament(loss: Array, size: int) -> int:
    best = pick(len(loss))
    for _ in range(size - 1):
        rival = pick(len(loss))
        if loss[rival] < loss[best]:
            best = rival
    return best


@inline
def uniform_crossover(mother: Array, father: Array, child: Array, rate: float, noise: np.uint32) -> None:
    """Hashes the gene's index in place of a draw from Numba's generator, so that the loop vectorises."""
    threshold = np.uint32(rate * 2**32)
    for j in range(len(child)):
        bits = np.uint32(noise + np.uint32(j) * np.uint32(0x9E3779B9))
        bits = np.uint32((bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
        bits = np.uint32((bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        from_mother, from_father = mother[j], father[j]
        child[j] = from_father if bits < threshold else from_mother


@inline
def random_word() -> np.uint32:
    return np.uint32(np.random.random() * 2**32)


@inline
def genes_to_skip(log_keep: float) -> int:
    """The gap to the next mutated gene, given log(1 - rate): one draw a mutation and not one a gene."""
    return int(np.log(1.0 - np.random.random()) / log_keep)


@jit
def breed(genomes: Array, loss: Array, child: Array, rate: float, bound: float) -> None:
    """The operators of racing.ga and rastrigin.ga: tournaments of 4, uniform crossover, Gaussian mutation."""
    uniform_crossover(genomes[tournament(loss, 4)], genomes[tournament(loss, 4)], child, rate, random_word())
    log_keep = np.log(1 - 0.12)
    j = genes_to_skip(log_keep)
    while j < len(child):
        child[j] = min(max(child[j] + 0.05 * np.random.standard_normal(), -bound), bound)
        j += 1 + genes_to_skip(log_keep)


@jit
def keep_elite(genomes: Array, loss: Array, children: Array, child_loss: Array, elitism: int) -> None:
    """Writes the best parents over the worst children, and spoils `loss`."""
    worst = np.empty(elitism, np.int64)
    for k in range(elitism):
        worst[k] = child_loss.argmax()
        child_loss[worst[k]] = -1e30
    for slot in worst:
        best = loss.argmin()
        for j in range(genomes.shape[1]):
            children[slot, j] = genomes[best, j]
        child_loss[slot], loss[best] = loss[best], 1e30


@jit
def seed(value: int) -> None:
    """Seeds the calling thread; the other threads of a prange keep streams of their own."""
    np.random.seed(value)

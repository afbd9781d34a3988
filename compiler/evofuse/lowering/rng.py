"""The rules of the `rng` dialect: the draws of users' functions."""

from evofuse.builder.bits import SPLITMIX_INCREMENT, mix
from evofuse.builder.ops import F32, F64, U64
from evofuse.builder.random import Words, normals, philox, units, wide_below
from evofuse.builder.scalar import Scalar, maximum
from evofuse.lowering.core.rules import expansion
from evofuse_dialects import rng


def _words(op: rng.Draw) -> Words:
    counter = Scalar.of(op.counter)
    return philox((counter, Scalar.of(op.individual), op.site, counter >> 32), Scalar.of(op.key))


@expansion(rng.Fold)
def _fold(op: rng.Fold) -> list[Scalar]:
    return [mix(mix(Scalar.of(op.key).to(U64) + Scalar(SPLITMIX_INCREMENT, U64)) + Scalar.of(op.number).to(U64))]


@expansion(rng.Uniform)
def _uniform(op: rng.Uniform) -> list[Scalar]:
    return units(_words(op), F64)


@expansion(rng.Normal)
def _normal(op: rng.Normal) -> list[Scalar]:
    return normals(_words(op), F64)


@expansion(rng.UniformF32)
def _uniform_f32(op: rng.UniformF32) -> list[Scalar]:
    # A long run would meet 0, and a user's logarithm or quotient of it.
    return [maximum(unit, 2.0**-25) for unit in units(_words(op), F32)]


@expansion(rng.NormalF32)
def _normal_f32(op: rng.NormalF32) -> list[Scalar]:
    return normals(_words(op), F32)


@expansion(rng.Integer)
def _integer(op: rng.Integer) -> list[Scalar]:
    words = _words(op)
    return [wide_below(words[i], words[i + 1], Scalar.of(op.bound)) for i in (0, 2)]

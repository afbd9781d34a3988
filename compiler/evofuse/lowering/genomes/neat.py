"""The rules of NEAT's operators. A child is copied once, as far as it is used, and then edited in place."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from evofuse.builder.array import Array
from evofuse.builder.control import Var, check, loop_while, when
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F32, U32, DType, defining_op
from evofuse.builder.random import Draws, Words, normals, units
from evofuse.builder.scalar import Scalar, clip, fma, lift, minimum, select
from evofuse.builder.sorting import precedes
from evofuse.genomes.kind import short_loop
from evofuse.genomes.neat import NEW_WEIGHT_STD, Neat
from evofuse.genomes.network import Network
from evofuse.lowering.core.breeding import Breeding, Genes, happens, pair_of
from evofuse.lowering.core.rules import breeding_rule
from evofuse.lowering.genomes import neat_topology
from evofuse_dialects.ga import neat
from evofuse_dialects.ga.base import Variation
from evofuse_dialects.ga.mutation import Mutation
from evofuse_dialects.ga.types import Field
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi.manifest import ROW

LARGEST = float(np.finfo(F32).max)
PERTURB_RATE, RESET_RATE = 0.9, 0.1


def _for_each_gene(
    network: Network, draws: Draws, dtypes: Sequence[DType], values: Callable[[Words], Sequence[Scalar]]
) -> list[Buffer]:
    """Random values for each gene. They are drawn in a loop of their own, which can run in lanes."""
    tables, stream = [Buffer.local(dtype, network.capacity) for dtype in dtypes], draws.stream()
    with short_loop(network.count, parallel=True) as gene:
        for table, value in zip(tables, values(stream(gene)), strict=True):
            table[gene] = value
    return tables


def _unit(word: Scalar) -> Scalar:
    return units([word], F32)[0]


def _normal(words: Words) -> Scalar:
    return normals(words[:2], F32)[0]


def _as_float32(value: ir.Value) -> Scalar:
    return minimum(Scalar.of(value), LARGEST).to(F32)


def _shares(op: ir.OpView, **defaults: float) -> list[Scalar]:
    """Chances that exclude one another. Those that are not given shrink to fit in what the others leave."""
    given = {name: Scalar.of(value) for name in defaults if (value := getattr(op, name)) is not None}
    taken = sum(given.values(), lift(0.0))
    names = " and ".join(f"`{name}`" for name in given)
    check(taken <= 1 + 1e-9, f"{names} must add up to at most 1, but add up to {{}}", taken)
    wanted = sum(share for name, share in defaults.items() if name not in given)
    scale = clip((1 - taken) / (wanted or 1), 0.0, 1.0)
    return [given.get(name, scale * share) for name, share in defaults.items()]


def _cross(op: neat.NeatCrossover, child: Network, weaker: Network, draws: Draws) -> None:
    """`child` begins as a copy of the fitter parent."""
    preset = neat.PRESETS[op.disabled]
    if_fitter = _shares(op, disable_if_fitter=preset[0], enable_if_fitter=preset[1])
    if_weaker = _shares(op, disable_if_weaker=preset[2], enable_if_weaker=preset[3])
    (if_both,) = _shares(op, enable_if_both=preset[4])
    (words,), other = _for_each_gene(child, draws, [U32], lambda words: words[:1]), Var(0)
    with short_loop(child.count) as gene:
        key = child.key(gene)
        with loop_while(lambda: weaker.key(other.get()) < key, trips=1):
            other.set(other.get() + 1)
        with when(weaker.key(partner := other.get()) == key):
            swaps, unit = words[gene] & 1 == 1, _unit(words[gene])
            ours, theirs = child.enabled(gene), weaker.enabled(partner)
            disable, enable = (select(ours, a.to(F32), b.to(F32)) for a, b in zip(if_weaker, if_fitter, strict=True))
            disputed = (unit >= disable) & ((unit < disable + enable) | select(swaps, theirs, ours))
            enabled = select(ours == theirs, ours | (unit < if_both.to(F32)), disputed)
            child.set_gene(gene, select(swaps, weaker.weight(partner), child.weight(gene)), enabled)
            other.set(partner + 1)


def _networks(op: Variation, breeding: Breeding) -> Iterator[tuple[int, Neat]]:
    """The fields that an operator changes. Each is a group of its own, which has this number."""
    for number, group in enumerate(breeding.groups):
        if isinstance(group.kind, Neat) and op.acts_on(group.kind.field):
            yield number, group.kind


@breeding_rule(neat.NeatCrossover)
def _crossover(op: neat.NeatCrossover, breeding: Breeding, i: Scalar) -> Genes:
    pair, is_second = pair_of(op, i)
    # Scored parents are never bred in this kernel, so they are always gathered.
    mothers, fathers = (breeding.lowering[defining_op(side).population] for side in (op.mothers, op.fathers))  # type: ignore[union-attr]
    crossed = breeding.draws(op, pair * op.children).unit() < Scalar.of(op.probability)
    keys = fathers.key(pair), mothers.key(pair)
    if mothers.type.constrained != fathers.type.constrained:
        keys = keys[0][-1:], keys[1][-1:]
    from_father = select(crossed, precedes(*keys, tie=is_second), is_second)
    mother, father = mothers.read(ROW, pair), fathers.read(ROW, pair)
    fitter, weaker = (breeding.pool.rows(select(from_father, *rows)) for rows in ((father, mother), (mother, father)))
    children = [Array.over(row) for row in fitter]
    for number, kind in _networks(op, breeding):
        child = kind.network(kind.copy(fitter[number]))
        with when(crossed):
            _cross(op, child, kind.network(weaker[number]), breeding.draws(op, i, kind.number))
        children[number] = child.as_array()
    return children


def _mutation_of(mutation: type[Mutation]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Registers `edit(op, field, network, draws)`."""

    def register(edit: Callable[..., None]) -> Callable[..., None]:
        @breeding_rule(mutation)
        def rule(op: Mutation, breeding: Breeding, i: Scalar) -> Genes:
            genes, mutated = breeding.genes(op.population, i), happens(op, breeding.draws(op, i))
            for number, kind in _networks(op, breeding):
                words = genes[number].buffer()
                network = kind.network(words if genes[number].put else kind.copy(words))
                with when(mutated):
                    edit(op, kind.field, network, breeding.draws(op, i, kind.number))
                genes[number] = network.as_array()
            return genes

        return edit

    return register


@_mutation_of(neat.NeatMutateWeights)
def _weights(op: neat.NeatMutateWeights, field: Field, network: Network, draws: Draws) -> None:
    shared, own, reset = _shares(op, shared_rate=0, perturb_rate=PERTURB_RATE, reset_rate=RESET_RATE)
    limit = _as_float32(op.limit)
    shared_step = lift(0.0) if shared.constant == 0 else _normal(draws.stream()(0))
    noises, fates = _for_each_gene(network, draws, [F32, F32], lambda words: [_normal(words), _unit(words[2])])
    with short_loop(network.count) as gene:
        old, noise, fate = network.weight(gene), noises[gene], fates[gene]
        stepped = fma(select(fate < shared.to(F32), shared_step, noise), _as_float32(op.std), old)
        new = select(fate < (shared + own).to(F32), stepped, noise * _as_float32(op.reset_std))
        network.set_gene(
            gene, select(fate < (shared + own + reset).to(F32), clip(new, -limit, limit), old), network.enabled(gene)
        )


def _toggle(network: Network, enable: Scalar, disable: Scalar, draws: Draws) -> None:
    (fates,) = _for_each_gene(network, draws, [F32], lambda words: [_unit(words[0])])
    with short_loop(network.count) as gene:
        enabled = network.enabled(gene)
        flips = network.is_connection(gene) & (fates[gene] < select(enabled, disable, enable))
        network.set_gene(gene, network.weight(gene), enabled ^ flips)


@_mutation_of(neat.NeatMutateTopology)
def _topology(op: neat.NeatMutateTopology, field: Field, network: Network, draws: Draws) -> None:
    enable, disable = Scalar.of(op.enable_rate), Scalar.of(op.disable_rate)
    with when((enable > 0) | (disable > 0)):
        _toggle(network, enable, disable, draws)
    fates, picks = draws.stream()(0), draws.stream()
    chances = map(Scalar.of, (op.add_node, op.add_connection, op.remove_connection))
    splits, joins, removes = (
        (chance > 0) & (_unit(fate) < chance) for fate, chance in zip(fates, chances, strict=False)
    )
    with when(splits | joins | removes):
        words = picks(0)
        with when(splits):
            neat_topology.add_node(network, fates[3])
        with when(joins):
            neat_topology.add_connection(
                network, (words[2], words[3]), _normal(words) * NEW_WEIGHT_STD, field.recurrent
            )
        with when(removes):
            neat_topology.remove_connection(network, picks(1)[0])

"""Chains of crossovers and mutations: they keep genomes valid, fuse, and give the same bits however they run."""

import random
import textwrap

import pytest

from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source
from evofuse_dialects.declare import Number
from evofuse_dialects.ga import GA
from evofuse_dialects.ga.crossover import Crossover
from evofuse_dialects.ga.mutation import Mutation
from evofuse_runtime.errors import UserError
from support import build

BOUNDED = "all(x >= low) and all(x <= high)"
# The kind, the population's size, the genome, and what holds of a valid one.
GENOMES = [
    ("real", 17, "ga.real(5, low=low, high=high)", BOUNDED, "[0, 1, -4e307, 0, 1e-320], [1, 1, 4e307, 1e-300, 1e-310]"),
    ("real", 1, "ga.real(1001, low=low, high=high, dtype=float32)", BOUNDED, "-0.1, 0.3"),
    ("real", 2, "ga.real(1, low=low, high=high)", BOUNDED, "-1, 2"),
    ("integer", 5, "ga.integer(3, low=low, high=high)", BOUNDED, "[-2**52, 7, 0], [2**52, 7, 1]"),
    ("mlp", 5, "nn.mlp([2, 3, 1])", "all(abs(x) < inf)", "0, 0"),
    ("permutation", 17, "ga.permutation(1001)", "all(sort(x) == arange(1001))", "0, 0"),
    ("permutation", 2, "ga.permutation(1)", "x[0] == 0", "0, 0"),
    ("choice", 5, "ga.choice([1, 5, 9], 2)", "all(x * x * x - 15 * x * x + 59 * x == 45)", "0, 0"),
]


def calls(family, kind, rng):
    """A call of each operator of the family that suits the kind, with settings that change in every generation."""
    for op in GA.operations:
        if issubclass(op, family) and kind in op.suits and "watch" not in op.arguments:
            numbers = [part for part in op.arguments.values() if isinstance(part, Number) and part.default is not None]
            settings = [f"{part.name}={'chance()' if part.high == 1 else 'size()'}" for part in numbers]
            if rng.random() < 0.5:
                settings.remove("probability=chance()")
            yield f"{op.OPERATION_NAME}({', '.join(['mates'] * (family is Crossover) + settings)})"


@pytest.mark.parametrize(("kind", "count", "genome", "valid", "bounds"), GENOMES, ids=[case[2] for case in GENOMES])
def test_a_chain_in_any_order_leaves_genomes_valid(kind, count, genome, valid, bounds):
    rng = random.Random(genome)
    chain = [*calls(Crossover, kind, rng), *calls(Mutation, kind, rng)]
    rng.shuffle(chain)
    # The last operator could mend what an earlier one broke, so a function looks between every few.
    steps = [call + " |> ga.map(inspect)" * (number % 2) for number, call in enumerate(chain)]
    experiment = build(f"""
        low, high = {bounds}

        def chance():
            return clip(rng.uniform(-0.2, 1.2), 0, 1)

        def size():
            return [0, 1e-3, 0.5, 3, 1e5, 1e308][rng.integer(6)]

        def inspect(x):
            assert {valid}
            return x

        def score(x):
            return inspect(x)[0]

        pop = ga.init({count}, {genome}) |> ga.evaluate_population(minimize=score)
        evolve pop for 200:
            mates = ga.random_select(pop)
            pop = pop |> {" |> ".join(steps)} |> ga.evaluate_population(minimize=score)
    """)
    assert experiment.run(threads=1).evaluations == 201 * count


def test_draws_are_fresh_in_each_generation():
    history = (
        build("""
        genome = ga.real(low=-9, high=9)
        blank = ga.init(1, genome, start=0)
        pop = ga.evaluate_population(blank, minimize=abs)
        evolve pop for 50:
            log first = ga.genomes(ga.init(1, genome))[0]
            log crept = ga.genomes(ga.creep_mutate(blank, rate=1, step=9))[0]
            log crept_again = ga.genomes(ga.creep_mutate(blank, rate=1, step=9))[0]
    """)
        .run()
        .history
    )
    assert len({value for name in ("first", "crept", "crept_again") for value in history[name][1:]}) == 150


def test_the_defaults_for_neat_networks_are_its_own_operators():
    text = """
        pop = ga.init(4, nn.neat(2, 1)) |> ga.evaluate_population(maximize=lambda net: nn.forward(net, [0, 1])[0])
        children = ga.crossover(pop, pop) |> ga.mutate()
    """
    graph = pipeline.snapshots(Source("test.ga", textwrap.dedent(text)), {}, Options(), until="graph")[-1].text
    assert all(f"ga.neat_{name}" in graph for name in ("crossover", "mutate_weights", "mutate_topology"))


def test_a_schedule_that_leaves_its_range_is_an_error_with_the_line():
    experiment = build("""\
        pop = ga.init(3, ga.binary(2)) |> ga.evaluate_population(maximize=sum)
        evolve pop for 9:
            children = ga.bit_flip_mutate(pop, rate=generation / 4)
            pop = ga.evaluate_population(children, maximize=sum)
    """)
    with pytest.raises(UserError, match=r"`rate` must be from 0 to 1, but is 1\.25") as caught:
        experiment.run()
    assert caught.value.span.line == 3


def test_a_chain_of_per_gene_operators_is_one_kernel():
    text = """
        pop = ga.init(64, ga.real(9, low=0, high=1)) |> ga.evaluate_population(minimize=sum)
        evolve pop for 3:
            pop = (
                ga.sbx_crossover(ga.random_select(pop), ga.random_select(pop))
                |> ga.two_point_crossover(pop)
                |> ga.polynomial_mutate(rate=0.1)
                |> ga.map(lambda x: x * 0.99)
                |> ga.adaptive_mutate(rate=0.1)
                |> ga.creep_mutate(rate=0.1, step=0.1)
                |> ga.mutate()
                |> ga.evaluate_population(minimize=sum)
            )
    """
    source = Source("test.ga", textwrap.dedent(text))

    def kernels_in_the_loop(**options):
        fused = pipeline.snapshots(source, {}, Options(**options), until="fused")[-1].text
        return fused.partition("ga.evolve")[2].count("ga.fused")

    assert (kernels_in_the_loop(), kernels_in_the_loop(fuse=False)) == (1, 8)


EVERYTHING = """
    genome = ga.record(
        x=ga.real(301, low=-1, high=2),
        k=ga.integer(3, low=0, high=99),
        bits=ga.binary(67),
        order=ga.permutation(13),
        net=nn.mlp([2, 3, 1]),
    )

    def score(g):
        return sum(g.x * g.x) + sum(g.k) + sum(g.bits) + g.order[0] + g.net[0]

    pop = ga.init(1002, genome) |> ga.evaluate_population(minimize=score)
    evolve pop for 3:
        pop = (
            ga.crossover(ga.random_select(pop, count=501), ga.random_select(pop, count=501), children=2)
            |> ga.blend_crossover(pop, field="x", probability=0.5)
            |> ga.pmx_crossover(pop, field="order")
            |> ga.layer_crossover(pop, field="net")
            |> ga.creep_mutate(rate=0.3, step=2, field="k")
            |> ga.neuron_reinit_mutate(rate=0.3, field="net")
            |> ga.swap_mutate(field="bits", probability=0.5)
            |> ga.mutate()
            |> ga.evaluate_population(minimize=score)
        )
"""


def test_the_digest_does_not_depend_on_threads_vectors_or_fusion():
    experiment = build(EVERYTHING)
    digests = {experiment.run(threads=threads).digest for threads in (1, 2, 7)}
    digests |= {
        build(EVERYTHING, **options).run(threads=2).digest for options in ({"cpu": "x86-64-v3"}, {"fuse": False})
    }
    assert len(digests) == 1
    assert experiment.run(seed=1).digest not in digests

"""Each pass on a small program, by the ops that it finds and those that it leaves."""

import functools
import textwrap
from collections import Counter
from itertools import pairwise

from evofuse.builder.control import is_parallel
from evofuse.builder.locations import position_of
from evofuse.builder.ops import constant_of, descendants
from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source

BREEDING = """
    def cost(x):
        scale = exp(x[0]) + exp(x[0])
        return sum(x * x) * scale + rng.uniform()

    pop = ga.init(4096, ga.real(64, low=0, high=1)) |> ga.evaluate_population(minimize=cost)
    evolve pop for 3:
        mothers = ga.tournament_select(pop)
        children = ga.uniform_crossover(mothers, pop) |> ga.gaussian_mutate(rate=0.1, std=0.1)
        pop = ga.evaluate_population(children, minimize=cost)
"""
SEARCH = """
    def improve(tour):
        for i in range(20):
            for j in range(20):
                first = tour[i]
                if first > tour[j]:
                    tour[i], tour[j] = tour[j], tour[i]
        return tour

    def cost(tour):
        order = tour.copy()
        order[0], order[1] = order[1], order[0]
        inside = tour[order[2]]
        beyond = tour[order[3] + 1]
        return inside + beyond

    pop = ga.init(64, ga.permutation(20)) |> ga.map(improve) |> ga.evaluate_population(minimize=cost)
"""
SIMULATION = """
    def survive(genes):
        height = 0.0
        for step in range(5000):
            height += sin(height + genes[0]) * genes[1]
            if abs(height) > 2:
                break
        return height

    pop = ga.init(256, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=survive)
    evolve pop for 3:
        pop = ga.gaussian_mutate(pop, rate=0.5, std=0.1) |> ga.evaluate_population(minimize=survive)
"""


class Ops(Counter):
    """How many ops have each name, and each name at each line of the source, which goes by its text."""

    def __init__(self, module, lines):
        super().__init__()
        for op in descendants(module.operation):
            place = position_of(op.location)
            key = op.name, lines[place.start_line - 1].strip() if place else None
            self.update([op.name, op.name.partition(".")[0], key])
            self["fault of no individual"] += op.name == "kernel.fail" and constant_of(op.individual) == -1
            self["parallel loop"] += is_parallel(op)
            self["refilled"] += "refills" in op.attributes


@functools.cache
def passes(text, until="vector", **options):
    """The ops before and after each pass."""
    source = Source("test.ga", textwrap.dedent(text))
    options = Options(**options) if "target" in options else Options(cpu="x86-64-v3", **options)
    taken = pipeline.snapshots(source, {}, options, until, lambda build, _: Ops(build.module, source.lines))
    return {after.name: (before.text, after.text) for before, after in pairwise([taken[0], *taken])}


def test_a_population_needs_a_variable_only_if_it_differs_between_paths():
    start = "pop = ga.init(8, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=sum)\n"
    step = "pop = ga.tournament_select(pop)"
    _, always = passes(f"{start}evolve pop for 3:\n    {step}", "graph")["parse"]
    _, sometimes = passes(f"{start}evolve pop for 3:\n    if generation > 1:\n        {step}", "graph")["parse"]
    assert (always["ga.variable"], sometimes["ga.variable"]) == (0, 1)


def test_fuse_makes_one_kernel_of_each_chain():
    before, after = passes(BREEDING)["fuse"]
    assert before["ga.fused"] == 0
    assert (after["ga.fused"], after["ga.gather"], after["ga.clip"]) == (2, 2, 1)
    assert passes(BREEDING, "fused", fuse=False)["fuse"][1]["ga.fused"] == 5


def test_fuse_leaves_a_simulation_a_kernel_of_its_own():
    assert passes(SIMULATION)["fuse"][1]["ga.fused"] == 4


def test_lowering_leaves_no_populations_and_stores_each_child_once():
    before, after = passes(BREEDING)["lower-populations"]
    assert (before["ga.evolve"], after["ga"], after["kernel.phase"]) == (1, 0, 2)
    assert after["kernel.row"] == 4  # The first genome, two parents and the child.


def test_expanding_dialects_writes_draws_as_arithmetic():
    before, after = passes(BREEDING)["expand-dialects"]
    line = "return sum(x * x) * scale + rng.uniform()"
    assert (before["rng.uniform"], before["arith.xori", line], after["rng"]) == (2, 0, 0)
    assert after["arith.xori", line] > 2 * 30  # Nearly four in each of Philox's ten rounds.


def test_linalg_becomes_loops():
    before, after = passes(BREEDING)["linalg-to-loops"]
    assert before["linalg.generic", "return sum(x * x) * scale + rng.uniform()"] == 2
    assert after["linalg"] == 0


def test_faults_are_tagged_with_their_individual():
    before, after = passes(SEARCH)["tag-faults"]
    assert before["fault of no individual"] == before["kernel.fail"] == after["kernel.fail"] > 0
    assert after["fault of no individual"] == 0


def test_outlining_makes_kernels_only_of_large_loops():
    before, large = passes(BREEDING)["outline-kernels"]
    _, small = passes(BREEDING.replace("4096, ga.real(64", "4, ga.real(2"))["outline-kernels"]
    assert (before["func.func"], before["kernel.phase"], large["kernel.phase"]) == (1, 2, 0)
    assert small["func.func"] == 3  # The start, the step and the finish.
    assert large["func.func"] >= 3 + 3  # Making the first population, selecting and breeding.


def test_parallel_loops_are_ops_until_kernels_are_cut():
    before, after = passes(BREEDING)["lower-parallel"]
    assert before["kernel.parallel"] == before["parallel loop"] == after["parallel loop"] > 0
    assert (after["kernel.parallel"], after["scf.for"]) == (0, before["scf.for"] + before["kernel.parallel"])


def test_a_comprehension_is_a_parallel_loop_unless_it_filters():
    text = "def cost(x):\n    return sum([x[i] * i for i in range(40){}])\n"
    text += "pop = ga.init(8, ga.real(40, low=0, high=1)) |> ga.evaluate_population(minimize=cost)"
    counts = [passes(text.format(test), "graph")["parse"][1]["kernel.parallel"] for test in ("", " if x[i] > 0.5")]
    assert counts == [1, 0]


def test_simplifying_merges_equal_calls_before_they_are_expanded():
    before, after = passes(BREEDING)["simplify"]
    assert (before["kernel.math"], after["kernel.math"]) == (4, 2)


def test_ranges_remove_only_the_checks_that_cannot_fail():
    steps = passes(SEARCH)
    before, after = steps["fold-by-ranges"][0], steps["simplify-again"][1]
    inside, beyond = (("kernel.fail", line) for line in ("inside = tour[order[2]]", "beyond = tour[order[3] + 1]"))
    assert (before[inside], after[inside]) == (1, 0)
    assert (before[beyond], after[beyond]) == (1, 1)


def test_elementary_functions_become_polynomials():
    before, after = passes(BREEDING)["expand-elementary"]
    polynomial = "math.fma", "scale = exp(x[0]) + exp(x[0])"
    assert (before[polynomial], after["kernel.math"], after["math.exp"]) == (0, 0, 0)
    assert after[polynomial] > 10


def test_a_search_loads_before_its_loop_and_after_each_find():
    before, after = passes(SEARCH)["hoist-loads"]
    load = "memref.load", "first = tour[i]"
    assert (before[load], after[load]) == (1, 2)


def test_kernels_with_nothing_to_do_are_dropped():
    before, after = passes(BREEDING)["drop-idle-kernels"]
    dropped = before["func.func"] - after["func.func"]
    assert dropped > 0
    assert before["func.return"] - after["func.return"] == dropped
    assert all(before[dialect] == after[dialect] for dialect in ("arith", "memref", "scf"))


def test_the_first_and_the_later_evaluations_are_one_kernel():
    before, after = passes(SIMULATION)["deduplicate-kernels"]
    main_loop = "scf.while", "for step in range(5000):"
    assert (before[main_loop], after[main_loop]) == (2, 1)


def test_only_simulations_refill_their_lanes():
    assert [ops["refilled"] for ops in passes(SIMULATION)["refill-lanes"]] == [0, 1]
    assert [ops["refilled"] for ops in passes(BREEDING)["refill-lanes"]] == [0, 0]


def test_vectorizing_leaves_only_upstream_ops():
    before, after = passes(BREEDING)["vectorize"]
    assert (before["vector"], after["kernel"]) == (0, 0)
    assert after["vector.load"] > 0


def test_a_gpu_gets_thread_numbers_and_then_nvvm():
    steps = passes(BREEDING, "llvm", target="cuda")
    (before, mapped), (_, converted) = steps["map-to-threads"], steps["gpu-to-nvvm"]
    assert (before["gpu"], mapped["kernel"], converted["gpu"]) == (0, 0, 0)
    assert mapped["gpu.thread_id"] > 0
    assert converted["nvvm"] > 0

"""Like fields of a record share a loop and a buffer, and give what they would with code of their own."""

import collections
import functools
import re

import numpy as np
import pytest

import evofuse
from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, run_on_gpu
from support import build

SCALARS = ["ga.real(low=-{i}, high=1)", "ga.integer(low={i}, high={i} * 3)", "ga.choice([1, 2, {i}])", "ga.binary()"]
ARRAYS = [
    "ga.real(3, low=[0, -1, -{i}], high=2, dtype='float32')",
    "ga.permutation(5)",
    "nn.mlp([2, 2])",
]
DEFAULTS = "ga.crossover(mothers, fathers) |> ga.mutate()"


def record(kinds, count, breed=DEFAULTS, start="None", read="{}"):
    """Field i is of `kinds[i]`, in turn."""
    fields = ", ".join(f"p{i}={kinds[i % len(kinds)].format(i=i)}" for i in range(count))
    terms = "".join(f"    total += {read.format(f'r.p{i}')} * {i % 5 - 2}\n" for i in range(count))
    return (
        f"param generations = 4\ngenome = ga.record({fields})\n"
        f"def f(r):\n    total = 0.0\n{terms}    return total\n"
        f"pop = ga.init(20, genome, start={start}) |> ga.evaluate_population(minimize=f)\n"
        "evolve pop for generations:\n"
        "    mothers, fathers = ga.tournament_select(pop), ga.tournament_select(pop)\n"
        f"    children = {breed} |> ga.evaluate_population(minimize=f)\n"
        "    pop = ga.best_select(ga.concat(pop, children), count=20)\n"
        f"output best = ga.best(pop).genome\noutput column = ga.genomes(pop).p{count - 1}\n"
    )


PIPELINES = {
    "scalars": record(SCALARS, 12),
    "arrays": record(ARRAYS, 9, read="{}[1]"),
    "named": record(
        SCALARS[:2],
        9,
        "ga.two_point_crossover(mothers, fathers, children=2, probability=0.8)"
        " |> ga.creep_mutate(rate=1, step=1e10, field='p3') |> ga.uniform_mutate(rate=0.3, low=2)"
        " |> ga.map(lambda r: r.replace(p1=r.p5, p2=r.p4 / 2)) |> ga.gaussian_mutate(rate=1, std=1, field='p6')",
        start="[[0, 1, 0, 3, 0, 5, 0, 7, 0]]",
    ),
    "niches": record(
        SCALARS[:3], 9, DEFAULTS.replace("mothers", "ga.tournament_select(ga.fitness_sharing(pop, radius=9))")
    ),
}
# The digest and the last diversity with seed 1, from a release that had code and a buffer for each field.
RELEASE_0_1_0 = {
    "scalars": ("972cb8c2e60d1270", 2.179523281421675),
    "arrays": ("4bfa150573424160", 6.187985802829669),
    "named": ("f45829c66295088a", 8.16139654801323),
    "niches": ("e9ae19ea598c3efc", 3.5199664142639624),
}


def op_counts(text):
    module = pipeline.snapshots(Source("test.ga", text), {}, Options(), until="linalg")[-1].text
    return collections.Counter(re.findall(r"\b(?:scf|linalg|memref|arith|kernel|math)\.\w+", module))


def test_more_like_fields_add_no_loop_or_buffer_and_only_the_ops_of_the_function():
    few, many = (op_counts(record(SCALARS, count)) for count in (20, 200))
    for name in ("scf.for", "scf.while", "linalg.generic", "kernel.row", "memref.global"):
        assert many[name] - few[name] == (180 if name == "memref.global" else 0), name  # Each is an output too.
    assert many.total() - few.total() < 180 * 40


@functools.cache
def compiled(name):
    return evofuse.compile(PIPELINES[name])


@pytest.mark.parametrize("name", PIPELINES)
def test_a_loop_over_fields_gives_what_code_for_each_did(name):
    assert len({part.buffer for part in compiled(name).manifest.last.genome.parts.values()}) <= 4
    result = compiled(name).run(seed=1, threads=2)
    assert (result.digest[:16], result.history["diversity"][-1]) == RELEASE_0_1_0[name]
    last = f"p{len(result.best.genome) - 1}"
    np.testing.assert_equal(result.outputs["best"], result.best.genome)
    assert np.array_equal(result.outputs["column"][0], result.best.genome[last])


def test_a_gpu_gives_the_same():
    assert_same(run_on_gpu(build(PIPELINES["named"], target="cuda"), seed=1), compiled("named").run(seed=1))


def test_a_run_resumes(tmp_path):
    compiled("arrays").run(seed=1, generations=2, out=tmp_path / "run")
    assert_same(evofuse.resume(tmp_path / "run", generations=4), compiled("arrays").run(seed=1))


def test_a_fault_names_the_field_and_goes_by_its_own_choices():
    fields = ", ".join(f"p{i}=ga.choice([0, {i + 1}], 2)" for i in range(9))
    with pytest.raises(UserError, match="gene 1 of `p6` in `start` is not one of the choices"):
        build(f"pop = ga.init(4, ga.record({fields}), start=[{[0] * 12 + [7, 6] + [0] * 4}])").run()


def test_python_functions_see_and_make_each_field():
    fields = ", ".join(f"p{i}={SCALARS[i % 2].format(i=i + 1)}" for i in range(9))
    text = (
        "param change = python()\n"
        f"first = ga.init(6, ga.record({fields}))\n"
        "output before = ga.genomes(first)\noutput after = ga.genomes(ga.map(first, change))"
    )
    outputs = evofuse.compile(text, change=lambda r: r | {"p2": r["p4"] / 5, "p3": 5}).run().outputs
    np.testing.assert_equal(outputs["after"], outputs["before"] | {"p2": outputs["before"]["p4"] / 5, "p3": [5] * 6})

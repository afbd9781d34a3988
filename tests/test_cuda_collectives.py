"""Work on whole populations takes few launches on a GPU, is spread over it, and gives the CPU's bits."""

from pathlib import Path

import numpy as np
import pytest

import evofuse
from evofuse.analysis.schedule import kernels_of
from evofuse.analysis.tree import Block
from evofuse.builder.ops import blocks_of, functions_of
from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.driver.schedule import schedule_json
from evofuse.frontend.syntax.nodes import Source
from evofuse.passes.collectives import tile_scans, tile_sort
from evofuse.targets.cuda import target
from evofuse.targets.cuda.mapping import Mapping
from ptx.compare import assert_same, run_on_gpu
from support import build, thorough
from test_collectives import assert_same_bits, awkward, given

RASTRIGIN = Path(__file__).parents[1] / "examples" / "rastrigin.ga"

SELECTIONS = """
param population = 1100
param sines = 3000
param islands = 1

point = ga.real(2, low=0, high=1)
pop = ga.init(population, point, islands=islands) |> ga.evaluate_population(maximize=lambda x: sum(x))

evolve pop for 2:
    total = sum(sin(arange(sines) * (generation + 0.5)))
    mothers = ga.roulette_select(pop)
    fathers = ga.sus_select(pop, unlike=mothers)
    others = ga.random_select(fathers, unlike=mothers)
    children = ga.uniform_crossover(mothers, others) |> ga.evaluate_population(maximize=lambda x: sum(x) + abs(total))
    pop = ga.generational_replacement(pop, children, elitism=4)
"""


def launches(experiment, phase="generation"):
    return schedule_json(experiment.manifest)[phase]


def test_a_large_rastrigin_takes_six_launches():
    experiment = evofuse.compile(RASTRIGIN, population=65536, target="cuda")
    assert sum(launch["repeats"] for launch in launches(experiment)) <= 6


def test_merged_kernels_give_the_same_bits():
    settings = {"population": 1100, "genes": 2, "generations": 2}
    experiment = evofuse.compile(RASTRIGIN, target="cuda", **settings)
    assert len(launches(experiment)) <= 6
    assert any(launch["items"] > 1 and launch["width"] > 32 for launch in launches(experiment))
    assert_same(run_on_gpu(experiment, seed=3), evofuse.compile(RASTRIGIN, **settings).run(seed=3, threads=1))


@thorough
def test_a_sort_of_40000_keys_takes_two_launches():
    x = awkward(1, 40_000)
    experiment = given(x, "output order = argsort(x[0])", target="cuda")
    _, *of_sort, _ = launches(experiment, "setup")  # Between the keys and the output.
    assert [(launch["items"], launch["repeats"]) for launch in of_sort] == [(40, 1), (40_000, 1)]
    assert_same_bits(run_on_gpu(experiment).outputs["order"], np.argsort(x[0], kind="stable"))


def test_several_rounds_of_merges_and_totals_of_tiles(monkeypatch):
    monkeypatch.setattr(tile_sort, "TILE", 128)
    monkeypatch.setattr(tile_sort, "MOST_WAY_BITS", 2)
    monkeypatch.setattr(tile_scans, "THREADS", 64)
    monkeypatch.setattr(tile_scans, "RECOUNTED_BYTES", 2000)
    x = awkward(2, 600)
    text = """
    output order = argsort(x)
    output picked = x[x > 0][arange(400)]
    output counts = cumsum(x > 0, axis=1)
    """
    experiment = given(x, text, target="cuda")
    assert 2 in [launch["repeats"] for launch in launches(experiment, "setup")]
    outputs = run_on_gpu(experiment).outputs
    assert_same_bits(outputs["order"], np.argsort(x, kind="stable"))
    assert_same_bits(outputs["picked"], x[x > 0][:400])
    assert_same_bits(outputs["counts"], np.cumsum(x > 0, axis=1))


def longest_chain(nodes, mapping):
    """How many loop iterations one thread runs for an item, where their number is known."""
    total = 0
    for node in nodes:
        trips = -(-(node.exact_trips or 1) // (mapping.width if node in mapping.spread else 1))
        total += trips * max([longest_chain(block.nodes, mapping) for block in node.blocks], default=0)
        total += trips if node.exact_trips else 0
    return total


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        pytest.param(RASTRIGIN.read_text(), {"genes": 4}, id="rastrigin"),
        pytest.param(SELECTIONS, {"sines": 4_000_000}, id="selections", marks=thorough),
    ],
)
def test_nothing_long_is_serial_among_a_million(text, sizes, monkeypatch):
    chains, merge_kernels = {}, target.merge_kernels

    def measured(module):
        merge_kernels(module)
        bodies = {op.attributes["sym_name"].value: Block.of(blocks_of(op)[0]) for op in functions_of(module)}
        for kernel in kernels_of(module):
            body = bodies[kernel.name]
            chains[kernel.name] = longest_chain(body.nodes, Mapping.of(body, kernel.items))

    monkeypatch.setattr(target, "merge_kernels", measured)
    pipeline.snapshots(Source("many.ga", text), {"population": 1_000_000} | sizes, Options(target="cuda"), "gpu")
    assert 0 < max(chains.values()) < 2000, chains


@thorough
@pytest.mark.parametrize("sizes", [{}, {"population": 600, "islands": 2}, {"population": 7}])
def test_selections_give_the_same_bits(sizes):
    found = run_on_gpu(build(SELECTIONS, target="cuda", **sizes), seed=5)
    assert_same(found, build(SELECTIONS, **sizes).run(seed=5, threads=1))

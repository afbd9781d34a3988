"""What `evofuse ir` shows can be read, and is still the program."""

import re
from pathlib import Path

import numpy as np
import pytest

import evofuse_dialects
from evofuse.builder.ops import blocks_of, descendants, functions_of, inline, replace
from evofuse.driver import pipeline
from evofuse.driver.dumps import Printer
from evofuse.driver.options import Options
from evofuse.driver.program import ir_text
from evofuse.frontend.syntax.nodes import Source, read_source
from evofuse.targets.target import Step
from evofuse_dialects.mlir import ir
from support import run

EXAMPLES = Path(__file__).parents[1] / "examples"
STAGES = ("graph", "fused", "linalg", "vector")

WALK = """\
def walk(steps):
    total = 0.0
    for leg in range(len(steps)):
        low, high = steps[leg] - 1, steps[leg] + rng.normal()
        total = total * low + high  # "a" : i64 \\ {}
    return total

pop = ga.init(40, ga.real(300, low=0, high=1)) |> ga.evaluate_population(minimize=walk)
evolve pop for 5:
    mothers = ga.tournament_select(pop, size=3)
    children = ga.uniform_crossover(mothers, pop) |> ga.gaussian_mutate(rate=0.1, std=0.1)
    pop = ga.generational_replacement(pop, ga.evaluate_population(children, minimize=walk), elitism=2)
"""


@pytest.fixture(scope="module")
def walk():
    def show(build, step):
        return Printer(step.stage, source_lines=True)(build, step) if step.stage else ""

    return {
        shot.stage: shot.text for shot in pipeline.snapshots(Source("walk.ga", WALK), {}, Options(), "vector", show)
    }


@pytest.fixture(scope="module")
def rastrigin():
    return ir_text(read_source(EXAMPLES / "rastrigin.ga"), {}, Options(), "linalg")


@pytest.mark.parametrize("stage", STAGES)
def test_a_dump_parses_back(walk, stage):
    with evofuse_dialects.context():
        assert functions_of(ir.Module.parse(walk[stage]))


@pytest.mark.parametrize("stage", ["fused", "linalg"])
def test_values_have_the_names_of_variables(walk, stage):
    assert re.search(r"%low = arith\.subf", walk[stage])
    assert re.search(r"%total\w* = arith\.addf %\d+, %high", walk[stage])
    assert re.search(r"scf\.for %leg = .* iter_args\(%total", walk[stage])


def test_populations_have_names_and_brief_types(walk):
    assert re.search(r'%mothers = "ga\.tournament_select"\(%pop.* size = 3}.* -> !scored40$', walk["fused"], re.M)
    assert '%children = "ga.fused"' in walk["fused"]
    assert "!ga.population" not in walk["fused"].partition("module {")[2]


@pytest.mark.parametrize("stage", STAGES[:3])
def test_source_lines_come_before_their_ops(walk, stage):
    line = re.escape(WALK.splitlines()[4].strip())
    assert re.search(rf"// walk\.ga:5: {line}\n *%\d+ = arith\.mulf %total\w*, %low", walk[stage])


def test_rastrigin_is_short_and_reads_as_the_algorithm(rastrigin):
    assert len(rastrigin.splitlines()) < 200
    steps = ["ga.tournament_select", "ga.uniform_crossover", "ga.gaussian_mutate", "ga.clip", "def rastrigin"]
    comments = iter(re.findall(r"// (.*)", rastrigin.partition('phase = "step"')[2]))
    assert all(step in comments for step in [*steps, "ga.generational_replacement"])


def test_arrays_keep_their_names_through_views_and_copies():
    text = ir_text(read_source(EXAMPLES / "strategy.ga"), {}, Options(), "linalg")
    assert re.search(r"linalg\.matmul ins\(%table\S*, %noise\w* :", text)
    assert re.search(r"ins\(%centre\w*, %step\w*, %sample", text)


def inline_calls(module):
    symbols = ir.SymbolTable(module.operation)
    main, *routines = functions_of(module)
    while calls := [op for op in descendants(main) if op.name == "func.call"]:
        for call in calls:
            copy = symbols[call.attributes["callee"].value].clone(ip=False)
            with ir.InsertionPoint(call):
                replace(call, inline(blocks_of(copy)[0], list(call.operands)))
    for routine in routines:
        routine.erase()


def test_a_full_dump_computes_what_the_program_does(monkeypatch):
    expected, steps = run(WALK), pipeline._steps

    def read_back(build):
        text = Printer("linalg", full=True)(build, Step("", None, "linalg"))
        assert "call @rng.philox" in text
        build.module, build.source_lines["-"] = ir.Module.parse(text), text.splitlines()
        inline_calls(build.module)

    def with_detour(*arguments):
        detour = [Step("read-back", read_back)]
        return [each for step in steps(*arguments) for each in [step, *detour * (step.stage == "linalg")]]

    monkeypatch.setattr(pipeline, "_steps", with_detour)
    result = run(WALK)
    assert result.digest == expected.digest
    assert np.array_equal(result.history["mean"], expected.history["mean"])

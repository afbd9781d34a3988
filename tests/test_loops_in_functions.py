"""`evolve` within a function, and what that gives algorithms: their own state, logs and reasons to stop."""

import json
import os
import textwrap

import numpy as np
import pytest

import evofuse
from evofuse import stdlib
from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse.tools import examples
from evofuse_runtime.errors import UserError
from support import run

CLIMB = """\
def score(pop, goal):
    log scored = len(pop)
    return ga.evaluate_population(pop, **goal)

def shrink(state, counts):
    state["std"] = state["std"] * 0.5
    counts[0] += 1
    stop when counts[0] >= 12, "converged"
    log after = counts[0]

def climb(genome, most, **goal):
    pop = score(ga.init(8, genome), goal)
    state, counts, pair = {"std": 1.0, "trail": zeros(2)}, zeros(1), (0, 0.0)
    evolve pop for None:
        pop = ga.pairwise_replacement(pop, score(ga.gaussian_mutate(pop, rate=1, std=state["std"]), goal))
        shrink(state, counts)
        if generation % 2 == 0:
            state["trail"] = state["trail"] + generation
        pair = pair[0] + 1, state["std"]
        stop when generation >= most, "budget"
    return pop, state, pair
"""
CALLER = """\
from search.climbing import climb
param most = 4
param shift = 0.0
param unread = 0

def outer(**goal):
    if len(goal) == 1:
        return climb(ga.real(2, -1, 1), most, **goal)

pop, state, pair = outer(minimize=lambda x: norm(x) + shift)
output record = ga.best_ever(pop).fitness
output trail = state["trail"]
output pair = pair
output last = generation
"""
START = "pop = ga.init(4, ga.real(2, 0, 1)) |> ga.evaluate_population(minimize=norm)\n"
LOOP = "def loop(pop):\n    evolve pop for 2:\n        pass\n    return pop\n"


def check(text, file="test.ga", **params):
    pipeline.check(Source(str(file), textwrap.dedent(text)), params)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "search").mkdir()
    (folder / "search" / "climbing.ga").write_text(CLIMB)
    (folder / "main.ga").write_text(CALLER)
    return folder / "main.ga"


def test_a_function_carries_its_state_and_its_helpers_log_and_stop(project):
    result = evofuse.compile(project).run(threads=1)
    assert (result.generations, result.stopped_by, result.evaluations) == (4, "budget", 40)
    assert result.outputs["trail"].tolist() == [6, 6]
    assert (result.outputs["pair"], result.outputs["last"]) == ((4, 1 / 16), 4)
    assert result.outputs["record"] == result.best.fitness == result.history["best"].min()
    np.testing.assert_array_equal(result.history["scored"], [np.nan, 8, 8, 8, 8])
    longer = evofuse.compile(project, most=99).run(threads=1)
    assert (longer.generations, longer.stopped_by, longer.history["after"][-1]) == (12, "converged", 12)


@pytest.mark.filterwarnings("ignore:.*scored again")
def test_a_stopped_run_goes_on_with_its_own_copies_when_its_condition_changes(project, tmp_path):
    out = tmp_path / "run"
    evofuse.compile(project).run(threads=1, out=out)
    assert json.loads((out / "result.json").read_text())["stopped_by"] == "budget"
    assert (out / "source" / "search" / "climbing.ga").read_text() == CLIMB
    same = evofuse.resume(out, params={"unread": 1}, threads=1)
    assert (same.generations, same.stopped_by) == (4, "budget")
    longer = evofuse.resume(out, params={"most": 7}, threads=1)
    assert longer.digest == evofuse.compile(project, most=7).run(threads=1).digest
    assert evofuse.resume(out, threads=1).generations == 7
    shifted = evofuse.resume(out, params={"shift": 10.0}, threads=1)
    assert shifted.population.fitness.min() >= 10


def test_noisy_scores_are_renewed_and_later_scores_count():
    text = """
        def score(pop, **goal):
            return ga.evaluate_population(pop, **goal)
        def keep(pop, **goal):
            evolve pop for 3:
                pop = ga.pairwise_replacement(pop, score(ga.gaussian_mutate(pop, rate=1, std=0.1), **goal))
            return pop
        f = lambda x: 100 * generation + rng.uniform()
        pop = keep(score(ga.init(4, ga.real(2, 0, 1)), minimize=f), minimize=f)
    """
    result = run(text)
    assert (result.population.fitness >= 300).all() and result.evaluations == 20
    assert (
        run(START + LOOP + "last = loop(pop)\nlast = ga.evaluate_population(last, minimize=lambda x: 7)").best.fitness
        == 7
    )


def test_draws_after_the_call_are_those_after_a_loop():
    body = "evolve pop for n:\n    pass\n"
    inner = textwrap.indent(body, "    ")
    program = evofuse.compile(f"param n = 1\n{START}def loop(pop):\n{inner}loop(pop)\noutput draw = rng.uniform()\n")
    assert len({program.with_params({"n": n}).run(threads=1).outputs["draw"] for n in (1, 2)}) == 2


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (LOOP + "pop = loop(pop)\npop = loop(pop)", 3, "one `evolve` loop, and test.ga:6 has run it"),
        (LOOP + "if rng.uniform() < 0.5:\n    pop = loop(pop)", 3, "is reached must be known when compiling"),
        (LOOP + "evolve pop for 2:\n    pop = loop(pop)", 3, "one `evolve` loop"),
        (LOOP + "ga.evaluate_population(pop, minimize=lambda x: len(loop(pop)))", 3, "function of one individual"),
        ("def f(pop):\n    evolve pop:\n        return pop", 3, "`return` cannot leave"),
        ("evolve pop:\n    stop when True, 'interrupt'", 3, "cannot be the reason"),
        ("evolve pop:\n    stop when True, 3", 3, "the reason to stop"),
        ("def f(n):\n    assert n > 1, 'too few'\n    return zeros(n - 1)\nx = f(0)", 3, "too few"),
        (
            "def f(n):\n    if n < 1:\n        raise ValueError('too few')\n    return zeros(n - 1)\nx = f(0)",
            4,
            "too few",
        ),
    ],
)
def test_refusals(text, line, message):
    with pytest.raises(UserError, match=message) as caught:
        check(START + text)
    assert caught.value.span.line == line and str(caught.value).count("error:") == 1


def test_a_param_may_choose_the_loop():
    check(f"param n = 1\n{START}{LOOP}pop = loop(pop) if n > 0 else loop(pop)")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ga.real(2, 0, 1), minimise=lambda x: (x[0], x[1])", "`nsga2` has no argument `minimise`(.|\n)*`minimize`"),
        ("ga.real(2, 0, 1)", "which way is better"),
        ("ga.real(2, 0, 1), generations='many', minimize=lambda x: (x[0], x[1])", "generations"),
    ],
)
def test_a_wrong_argument_to_an_algorithm_is_shown_at_the_call(arguments, message):
    with pytest.raises(UserError, match=message) as caught:
        check(f"from algorithms import nsga2\n\npop = nsga2({arguments})")
    assert (caught.value.span.file, caught.value.span.line) == ("test.ga", 3)


def test_the_search_path_and_the_cache(tmp_path, monkeypatch):
    shared = tmp_path / "shared"
    (shared / "tools").mkdir(parents=True)
    (shared / "tools" / "value.ga").write_text("from base import base\nvalue = base + 1\n")
    (shared / "tools" / "base.ga").write_text("base = 1\n")
    (main := tmp_path / "main.ga").write_text("from tools import value\noutput value = value\n")
    with pytest.raises(UserError, match=r"there is no file `tools\.ga`"):
        evofuse.check(main)
    monkeypatch.setenv("EVOFUSE_PATH", str(shared))
    assert evofuse.compile(main).run().outputs["value"] == 2
    (tmp_path / "tools.ga").write_text("value = 5\n")
    assert evofuse.compile(main).run().outputs["value"] == 5


def test_only_the_params_that_imported_names_use_become_the_pipelines(tmp_path):
    (tmp_path / "deep.ga").write_text("param depth = 2\nparam other = 0\n")
    (tmp_path / "problems.ga").write_text(
        "from deep import depth, other\nparam size = 50\nparam scale = 3\nparam filler = 1.0\ntable = zeros(2)\n"
        "table[0] = filler\ndef f(x):\n    return x * scale * depth * table[0]\nunused = size + other\n"
    )
    (main := tmp_path / "main.ga").write_text("from problems import f\nparam size = 4\noutput y = f(size)\n")
    program = evofuse.compile(main)
    assert set(program.manifest.params) == {"depth", "scale", "filler", "size"}
    assert program.with_params({"size": 5, "scale": 10}).run().outputs["y"] == 100
    check(main.read_text(), main, other=1)


@pytest.mark.parametrize("name", stdlib.algorithms())
def test_a_copy_of_an_algorithm_is_a_whole_pipeline(name, tmp_path):
    (file,) = examples.write(name.replace("_", "-"), tmp_path)
    assert file.read_text().startswith(stdlib.algorithms()[name].read_text())
    if os.environ.get("EVOFUSE_THOROUGH") or name == "nsga2":
        assert 0 < evofuse.compile(file, max_evaluations=500).run(threads=1).evaluations <= 500

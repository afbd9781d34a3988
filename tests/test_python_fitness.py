"""Fitness and `ga.map` in ordinary Python."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import evofuse
from evofuse import UserError
from evofuse.tools import examples
from ptx.compare import run_on_gpu

PIPELINE = """
param generations = 12
{}
pop = ga.evaluate_population(ga.init(24, ga.integer(5, low=-9, high=9)), minimize=loss)
evolve pop for generations:
    children = ga.mutate(ga.crossover(ga.tournament_select(pop, size=3), ga.tournament_select(pop, size=3)))
    if generation % 3 == 0:
        children = ga.map(children, pop, step)
    pop = ga.generational_replacement(pop, ga.evaluate_population(children, minimize=loss), elitism=2)
"""
COMPILED = "def loss(x):\n    return sum((x - 3) ** 2)\ndef step(a, b):\n    return 2 * a - b"
MODEL = """
import os

def loss(x):
    if os.path.exists(os.path.join(os.path.dirname(__file__), "broken")) and ((x - 3) ** 2).sum() < {limit}:
        return 1 / 0
    return ((x - 3) ** 2).sum(axis=-1)

def step(a, b):
    return 2 * a - b
"""


def loss(x):
    return ((x - 3) ** 2).sum(axis=-1)


def step(a, b):
    return 2 * a - b


@pytest.fixture(scope="module")
def expected():
    return evofuse.compile(PIPELINE.format(COMPILED)).run(seed=4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, expected):
    path = tmp_path_factory.mktemp("model")
    (path / "model.py").write_text(MODEL.format(limit=expected.history["best"][2]))
    (path / "p.ga").write_text(PIPELINE.format('param loss = python("model.py:loss")\nstep = python("model.py:step")'))
    return path


@pytest.fixture(scope="module")
def single(folder):
    return evofuse.compile(folder / "p.ga")


@pytest.fixture(scope="module")
def batched():
    return evofuse.compile(
        PIPELINE.format("param loss = python(batch=True, cache=True)\nparam step = python(batch=True)")
    )


def test_every_way_of_calling_gives_the_compiled_digest(expected, single, batched):
    assert single.run(seed=4).digest == expected.digest
    assert single.run(seed=4, loss=lambda x: int(loss(x))).digest == expected.digest
    assert batched.run(seed=4, loss=loss, step=step).digest == expected.digest
    assert single.run(seed=4, loss=lambda x: -loss(x)).digest != expected.digest


def test_workers_are_other_processes_and_change_nothing(expected, single):
    parent = os.getpid()
    assert single.run(seed=4, workers=2, loss=lambda x: loss(x) + (os.getpid() == parent)).digest == expected.digest


def test_what_workers_print_stays_out_of_the_json(expected, single, folder):
    (folder / "noisy.py").write_text("import model\ndef loss(x):\n    print('noise')\n    return model.loss(x)\n")
    options = ["--seed=4", "--workers=2", "--json", "--set", "loss=noisy.py:loss"]
    command = [sys.executable, "-m", "evofuse", "run", folder / "p.ga", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert json.loads(done.stdout)["digest"] == expected.digest
    assert done.stderr.count("noise") == expected.evaluations + 1  # The winner is scored twice.


def test_the_cache_shows_no_genome_twice(expected, batched):
    seen = []
    batched.run(seed=4, step=step, loss=lambda x: (seen.extend(map(tuple, x)), loss(x))[1])
    assert len(seen) == len(set(seen)) < expected.evaluations


def test_ask_and_tell(expected, batched):
    with batched.ask_tell(seed=4) as search:
        with pytest.raises(UserError, match=r"shape \(24,\)"):
            search.tell([1.0])
        while not search.done:
            asked = search.ask()
            search.tell(step(*asked) if isinstance(asked, tuple) else loss(asked).tolist())
    assert search.result.digest == expected.digest
    with pytest.raises(UserError, match="is over"):
        search.ask()
    with batched.ask_tell(seed=4) as search:
        search.tell(loss(search.ask()))
    assert (search.result.generations, search.result.best.fitness) == (0, expected.history["best"][0])


def test_an_exception_shows_its_traceback_and_the_run_resumes(expected, single, folder):
    (folder / "broken").touch()
    try:
        with pytest.raises(UserError) as caught:
            single.run(seed=4, out=folder / "run")
    finally:
        (folder / "broken").unlink()
    text = str(caught.value)
    assert text.count('File "') == 1 and 'model.py", line 6, in loss' in text
    assert "ZeroDivisionError" in text and "the genome was array([" in text and "in generation" in text
    assert evofuse.resume(folder / "run").digest == expected.digest


def test_a_run_with_a_callable_never_resumes_with_the_default(single, folder):
    single.run(loss=lambda x: -loss(x), out=folder / "passed")
    with pytest.raises(UserError, match="was a callable from Python"):
        evofuse.resume(folder / "passed", generations=20)


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ({"loss": lambda x: None}, "lack a `return`"),
        ({"loss": lambda x: x.sum()}, r"must give numbers of shape \(24,\)"),
        ({"loss": lambda x: ["1"] * len(x)}, "must give numbers"),
        ({"loss": loss, "step": lambda a, b: a / 2}, "whole numbers"),
        ({"loss": loss}, "`step` has no function"),
        ({"loss": 3}, "must be a callable"),
        ({"loss": "nowhere.py:loss"}, "cannot read"),
    ],
)
def test_wrong_functions_are_named(batched, functions, message):
    with pytest.raises(UserError, match=message):
        batched.run(**functions)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ('python("missing.py:f")', "no file"),
        ('python("model")', "does not name"),
        ("lambda x: python()(x)", "compiled"),
    ],
)
def test_faults_before_running(function, message):
    with pytest.raises(UserError, match=message):
        evofuse.check(f"pop = ga.evaluate_population(ga.init(4, ga.binary(3)), minimize={function})")


def test_records_objectives_constraints_and_islands():
    program = evofuse.compile("""
        param f = python(objectives=2, constraints=1)
        param g = python()
        kind = ga.choice(["a", "b"])
        genome = ga.record(rate=ga.real(low=0, high=1), kind=kind, on=ga.binary(3), word=ga.text(2, "xy"))
        pop = ga.evaluate_population(ga.map(ga.init(6, genome, islands=2), g), minimize=f)
        output rate = ga.genomes(pop).rate
        output on = ga.genomes(pop).on
        output scores = ga.fitness(pop)
        output violation = ga.violation(pop)
    """)
    out = program.run(
        f=lambda x: (x["rate"], x["on"].sum() + 10 * (x["kind"] + x["word"] == "byx"), x["rate"] - 0.5),
        g=lambda x: x | {"kind": "b", "word": "yx", "rate": 2 * x["rate"]},
    ).outputs
    assert out["rate"].max() == 1 and out["rate"].min() < 0.5
    np.testing.assert_array_equal(out["scores"], np.c_[out["rate"], out["on"].sum(axis=1) + 10])
    np.testing.assert_array_equal(out["violation"], np.maximum(out["rate"] - 0.5, 0))


def test_a_gpu_pauses_at_the_same_places(expected, folder):
    assert run_on_gpu(evofuse.compile(folder / "p.ga", target="cuda"), seed=4).digest == expected.digest


def test_the_scikit_learn_example_prefers_the_informative_columns():
    best = evofuse.compile(examples.available()["features"]).run(generations=8).best
    assert best.fitness > 0.95 and best.genome[:5].mean() > 2 * best.genome[5:].mean()


def test_the_gymnasium_example_swings_up():
    assert evofuse.compile(examples.available()["gym"], population=12, generations=1).run().best.fitness > -200

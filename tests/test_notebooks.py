"""What a notebook shows of runs and results, and sweeps from Python."""

import sys
import types

import numpy as np
import pytest

import evofuse
from evofuse import ga
from evofuse_runtime.run import progress

MARKUP = "<b>&</b>"


@pytest.fixture(scope="module")
def program():
    return evofuse.compile("""
        param loss = python()
        param steps = 3
        pop = ga.init(8, ga.real(500, low=0, high=1)) |> ga.evaluate_population(minimize=loss)
        evolve pop for steps:
            pop = ga.mutate(pop) |> ga.evaluate_population(minimize=loss)
    """).with_params({"loss": np.sum})


@pytest.fixture(scope="module")
def tradeoff():
    genome = ga.record(w=ga.real(2, 0, 1), fitness=ga.integer(low=0, high=3), name=ga.choice([MARKUP]))
    return evofuse.minimize(lambda d: [d["w"][0], -d["w"][0]], genome, objectives=2, generations=2, compile=False)


def test_forms_are_short_and_keep_text_as_text(program, tradeoff):
    result = program.run()
    for shown in (result, result.best, result.population, tradeoff, tradeoff.front, tradeoff.population):
        assert len(repr(shown)) < 600 and len(shown._repr_html_()) < 4000
    assert repr(result.best.fitness) in repr(result)
    for shown in (tradeoff, tradeoff.front, tradeoff.front[0], tradeoff.population):
        assert "&lt;b&gt;&amp;" in shown._repr_html_() and MARKUP not in shown._repr_html_()


def test_frames_have_the_names_of_fields(tradeoff):
    assert isinstance(tradeoff.front, list) and isinstance(tradeoff.history, dict)
    frame, last = tradeoff.front.to_pandas(), tradeoff.front[-1]
    assert list(frame) == ["w[0]", "w[1]", "genome.fitness", "name", "fitness[0]", "fitness[1]", "violation"]
    assert frame.iloc[-1].tolist() == [*last.genome["w"], last.genome["fitness"], MARKUP, *last.fitness, 0]
    assert tradeoff.population.to_pandas()["fitness[1]"].tolist() == tradeoff.population.fitness[:, 1].tolist()
    assert tradeoff.history.to_pandas()["generation"].tolist() == [0, 1, 2]


def test_plots(program, tradeoff):
    result = program.run()
    assert {line.name: list(line.y) for line in result.plot().data} == {
        name: result.history[name].tolist() for name in ("best", "mean")
    }
    assert list(tradeoff.plot().data[0].y) == [one.fitness[1] for one in tradeoff.front]


def test_only_a_long_run_shows_a_bar(program, monkeypatch):
    shown = []

    def display(forms, **_):
        shown.append(forms["text/html"])
        return types.SimpleNamespace(update=display)

    shell = types.SimpleNamespace(kernel=None)
    ipython = types.SimpleNamespace(get_ipython=lambda: shell, display=types.SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 1e9)
    program.run()
    assert not shown
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    program.run()
    assert "generation 0/3" in shown[0] and 'value="1.000"' in shown[-1]


def test_a_sweep_never_reuses_the_runs_of_a_callable(program, tmp_path):
    for loss in (np.min, np.max):
        table = evofuse.sweep(program, tmp_path, seeds=2, workers=1, loss=loss)
        assert table.to_pandas(runs=True)["best"].tolist() == [program.run(n, loss=loss).best.fitness for n in (0, 1)]


def test_a_sweep_of_a_function():
    def f(x):
        return -np.sum(x * x)

    options = {"population": 8, "generations": 5}
    table = evofuse.sweep(f, [(-1, 1)] * 2, seeds=3, grid={"generations": [5]}, maximize=True, population=8)
    best = [evofuse.maximize(f, [(-1, 1)] * 2, seed=seed, **options).fun for seed in range(3)]
    (row,) = table.to_pandas().to_dict("records")
    assert (row["generations"], row["best"], row["median"]) == pytest.approx((5, max(best), np.median(best)))
    assert "generations=5" in repr(table) and "generations=5" in table._repr_html_()

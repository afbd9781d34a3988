"""Hypervolume, IGD and the choice of one point, in results, sweeps and reports."""

import itertools
import json
import pickle
import sys

import numpy as np
import pytest

import evofuse
from evofuse.tools.cli.summary import summary
from evofuse.tools.report import run as run_report
from evofuse.tools.report import sweep as sweep_report
from evofuse_runtime.errors import UserError
from evofuse_runtime.results.populations import Front, Individual
from reference.order import igd

TRADE_OFF = """
param limit = 1.0
def cost(x):
    ga.require(x[0] <= limit)
    return x[0] + x[1]
def gain(x):
    return sqrt(x[0]) - x[1]
pop = ga.init(8, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=cost, maximize=gain)
evolve pop for 3:
    children = ga.mutate(pop) |> ga.evaluate_population(minimize=cost, maximize=gain)
    pop = ga.concat(pop, children) |> ga.nsga2_select(count=8)
"""


def front_of(points, directions=None, violation=0.0):
    individuals = [Individual(tuple(point), violation, number) for number, point in enumerate(points)]
    return Front(individuals, directions or ["min"] * len(points[0]))


def union_of_boxes(points, corner):
    """By inclusion and exclusion. Less is better."""
    subsets = (subset for size in range(len(points)) for subset in itertools.combinations(points, size + 1))
    return sum(-((-1) ** len(own)) * np.maximum(corner - np.max(own, axis=0), 0).prod() for own in subsets)


@pytest.fixture(scope="module")
def trade_off(tmp_path_factory):
    (file := tmp_path_factory.mktemp("fronts") / "trade_off.ga").write_text(TRADE_OFF)
    return evofuse.compile(file)


@pytest.mark.parametrize("objectives", [2, 3, 5, 8])
def test_indicators_mind_directions_and_scales(objectives):
    generator = np.random.default_rng(objectives)
    scales, signs = 100.0 ** np.arange(objectives), np.resize([1, -1], objectives)
    costs, targets, corner = generator.random((7, objectives)) * scales, generator.random((9, objectives)), 0.9 * scales
    front = front_of(costs * signs, np.where(signs > 0, "min", "max").tolist())
    volume = union_of_boxes(costs, corner)
    assert front.hypervolume(reference=corner * signs) == pytest.approx(volume, rel=1e-9)
    assert front.hypervolume(corner * signs, exact=False) == pytest.approx(volume, rel=0.01)
    assert front.igd(targets * signs) == pytest.approx(igd(costs, targets))
    assert pickle.loads(pickle.dumps(front)).directions == front.directions


def test_odd_scores():
    assert front_of([[0, 0]], violation=1.0).hypervolume([1, 1]) == 0
    assert front_of([[0, 0]], violation=1.0).igd([[0, 0]]) == np.inf
    odd = front_of([[np.nan, 0], [0, np.inf], [1, 3], [3, 1]])
    assert odd.hypervolume(4) == 5 and odd.igd([[1, 4]]) == 1
    assert odd.pick([1, 2]).fitness == (3, 1)
    assert front_of([[-np.inf, 1], [0, 0]]).hypervolume([2, 2]) == np.inf
    assert front_of([[0, 10], [10, 0]]).hypervolume() == pytest.approx(21)
    assert front_of([[5, 0]]).hypervolume() > 0


def test_weights_pick_along_a_concave_front():
    angles = np.radians(np.arange(91))
    front = front_of(np.stack([np.sin(angles), -1000 * np.cos(angles)], axis=1), ["min", "max"])
    assert [front.pick(weights).genome for weights in ([1, 0], [3**0.5, 1], [2, 2], [0, 1])] == [0, 30, 45, 90]


@pytest.mark.parametrize(
    ("method", "argument"),
    [("hypervolume", [1, 2, 3]), ("hypervolume", [1, np.nan]), ("hypervolume", "far"), ("igd", [1, 2]), ("igd", []),
     ("pick", [1]), ("pick", [0, 0]), ("pick", [2, -1])],
)  # fmt: skip
def test_bad_points_and_weights(method, argument):
    with pytest.raises(UserError, match=r"objectives|negative"):
        getattr(front_of([[0, 1], [1, 0]]), method)(argument)


def test_a_run_shows_its_hypervolume_and_needs_no_moocore(trade_off, tmp_path, monkeypatch):
    result = trade_off.run(seed=1, out=tmp_path / "run")
    shown = json.loads((result.folder / "result.json").read_text())["hypervolume"]
    costs = np.array([one.fitness for one in result.front]) * [1, -1]
    assert shown["value"] == pytest.approx(union_of_boxes(costs, np.array(shown["reference"]) * [1, -1]))
    assert f"{shown['value']:.6g}" in summary(result)
    assert run_report.content(result.folder, [], 60)["hypervolume"] == shown
    monkeypatch.setitem(sys.modules, "moocore", None)
    assert "hypervolume" not in trade_off.run(seed=1).to_json()
    with pytest.raises(UserError, match="needs moocore"):
        result.front.hypervolume()


def test_a_sweep_measures_all_fronts_from_one_point(trade_off, tmp_path):
    options = {"out": tmp_path / "sweep", "seeds": 3, "grid": {"limit": [0.7, 1.0, -1.0]}}
    table = evofuse.sweep(trade_off, **options)
    rows = [row for row in table.rows if row.measure == "hypervolume"]
    fronts = [[trade_off.with_params({"limit": limit}).run(seed=seed).front for seed in range(3)] for limit in (0.7, 1)]
    costs = [[np.array([one.fitness for one in front]) * [1, -1] for front in own] for own in fronts]
    everything = np.concatenate([*costs[0], *costs[1]])
    corner = everything.max(axis=0) + 0.1 * np.ptp(everything, axis=0)
    for row, own in zip(rows, costs, strict=False):
        volumes = sorted(union_of_boxes(front, corner) for front in own)
        assert [row.figures[name] for name in ("worst", "median", "best")] == pytest.approx(volumes)
    assert [row.scored for row in rows] == [3, 3, 0]
    assert sweep_report.content(options["out"])["results"][0]["reference"]["point"] == pytest.approx(corner * [1, -1])

    given = evofuse.sweep(trade_off, measure="hypervolume", reference_point=[2, -1], **options)
    assert given.rows[0].figures["best"] == pytest.approx(max(union_of_boxes(front, [2, 1]) for front in costs[0]))
    with pytest.raises(UserError, match="each of the 2 objectives"):
        evofuse.sweep(trade_off, reference_point=[1, 2, 3], **options)

"""The archive, against one in plain Python that is offered the same individuals."""

import functools
import json
import textwrap

import numpy as np
import pytest

import evofuse
from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse.tools.report.run import content
from evofuse_runtime.errors import UserError
from evofuse_runtime.run.session import Session
from ptx.compare import assert_same, run_on_gpu
from support import build, run, thorough

GENERATIONS, BATCH, OFFSET = 24, 12, 3.0
CENTROIDS = np.random.default_rng(0).uniform(-1, 1, (30, 2)).round(3)

# The fitness has ties, NaN and values so great that a running sum would lose all others.
PIPELINE = f"""
def f(x):
    ga.behaviour(x[0], x[1] if x[3] < 0.8 else nan)
    ga.require(x[3] >= -0.8)
    return SIGN * (nan if x[2] > 0.9 else 1e30 if x[2] < -0.7 else floor(x[2] * 4))

def batch():
    return ga.init({BATCH}, ga.real(4, low=-1, high=1))

pop = batch() |> ga.evaluate_population(GOAL=f)
archive = ga.archive(pop, offset=SIGN * {OFFSET}, SPACE)
offered, gains = zeros(({GENERATIONS + 1}, {BATCH}, 4)), zeros(({GENERATIONS + 1}, {BATCH}))
offered[0] = ga.genomes(pop)
evolve archive for {GENERATIONS}:
    children = ga.elites(archive, count={BATCH}) |> ga.gaussian_mutate(rate=0.7, std=0.4)
    children = ga.evaluate_population(children, GOAL=f)
    offered[generation], gains[generation] = ga.genomes(children), ga.improvement(archive, children)
    archive = ga.offer(archive, children)
output offered = offered
output gains = gains
output score = ga.qd_score(archive)
"""
CASES = {
    "grid": (1, "grid=(30, 5), low=-0.75, high=(0.75, 0.5)"),
    "thresholds": (-1, f"centroids=array({CENTROIDS.tolist()}), learning_rate=0.25, floor=-2"),
}


def source(case):
    sign, space = CASES[case]
    goal = "minimize" if sign > 0 else "maximize"
    return PIPELINE.replace("SIGN", str(sign)).replace("GOAL", goal).replace("SPACE", space)


@functools.cache
def compiled(case):
    return build(source(case))


def cell_of(case, x):
    if case == "thresholds":
        return int(np.argmin(((CENTROIDS - x[:2]) ** 2).sum(axis=1)))
    edges = np.linspace(-0.75, 0.75, 31), np.linspace(-0.75, 0.5, 6)
    return int(np.digitize(x[0], edges[0][1:-1]) * 5 + np.digitize(x[1], edges[1][1:-1]))


def reference(case, offered):
    """After each batch: the cost and the genome in each filled cell, and the batch's improvements."""
    elites, thresholds = {}, np.full(len(CENTROIDS), 2.0)
    for batch in offered.astype(float):
        costs = np.where(batch[:, 2] < -0.7, 1e30, np.floor(batch[:, 2] * 4))
        valid = np.flatnonzero((batch[:, 2] <= 0.9) & (abs(batch[:, 3]) < 0.8))
        cells, gains = np.array([cell_of(case, x) for x in batch]), np.full(BATCH, -np.inf)
        for i in valid:
            gains[i] = (thresholds[cells[i]] if case == "thresholds" else elites.get(cells[i], [OFFSET])[0]) - costs[i]
        for cell in set(cells[gains > 0]) if case == "thresholds" else ():
            kept = 0.75 ** len(passed := costs[(gains > 0) & (cells == cell)])
            thresholds[cell] = kept * thresholds[cell] + (1 - kept) * passed.mean()
        for i in valid:
            if costs[i] < elites.get(cells[i], [np.inf])[0]:
                elites[cells[i]] = costs[i], batch[i]
        yield dict(sorted(elites.items())), gains


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("case", CASES)
def test_it_keeps_what_a_plain_archive_keeps(case, seed):
    result, sign = compiled(case).run(seed=seed, threads=1), CASES[case][0]
    archive, history = result.archive, result.history
    for generation, (elites, gains) in enumerate(reference(case, result.outputs["offered"])):
        costs = np.array([cost for cost, _ in elites.values()])
        expected = {"best": sign * costs.min(), "mean": sign * costs.mean(), "spread": costs.std()}
        expected |= {"coverage": len(costs) / np.prod(archive.shape), "qd_score": sum(OFFSET - costs)}
        assert {name: history[name][generation] for name in expected} == pytest.approx(expected)
        assert generation == 0 or result.outputs["gains"][generation] == pytest.approx(gains)
    genomes = np.array([genome for _, genome in elites.values()])
    np.testing.assert_equal(
        (archive.cells, archive.fitness, np.array(archive.genomes), archive.behaviours),
        (list(elites), sign * costs, genomes, genomes[:, :2]),
    )
    assert [archive.qd_score, result.outputs["score"]] == pytest.approx([expected["qd_score"]] * 2)
    assert result.best.fitness == expected["best"]
    assert archive.to_pandas().loc[archive.cells[3], "behaviour1"] == genomes[3, 1]


@pytest.mark.parametrize("case", CASES)
def test_a_restored_run_ends_alike(case):
    expected = compiled(case).run(threads=1)
    for generation in (0, 7, 12):
        with Session(compiled(case).artifact, threads=1) as first, Session(first.artifact, threads=2) as second:
            first.setup()
            first.advance(generation)
            second.setup()
            second.import_state(first.export_state())
            second.advance()
            assert_same(second.finish(), expected)


@thorough
@pytest.mark.parametrize("case", CASES)
def test_every_way_of_compiling_gives_the_same(case):
    expected = compiled(case).run(threads=1)
    assert_same(run(source(case), fuse=False, threads=2), expected)
    assert_same(run_on_gpu(build(source(case), target="cuda")), expected)


def test_a_sweep_compares_archives():
    table = evofuse.sweep(compiled("thresholds"), seeds=3, workers=1)
    archives = [compiled("thresholds").run(seed=seed, threads=1).archive for seed in range(3)]
    assert {row.measure: row.figures["best"] for row in table.rows} == {
        "qd_score": max(archive.qd_score for archive in archives),
        "coverage": max(archive.coverage for archive in archives),
        "best": max(archive.fitness.max() for archive in archives),
    }


@thorough
def test_a_fault_after_an_offer_leaves_the_last_generation_whole():
    failing = build(source("grid").replace("output offered", "    assert generation < 6\noutput offered"))
    with Session(failing.artifact, threads=1) as failed, Session(failing.artifact, threads=1) as stopped:
        failed.setup()
        with pytest.raises(UserError, match="generation 6"):
            failed.advance()
        stopped.setup()
        stopped.advance(5)
        assert failed.population.digest() == stopped.population.digest()


@thorough
def test_networks_grow_in_an_archive_and_a_carried_elite_outlives_its_cell(tmp_path):
    text = """
        def f(net):
            ga.behaviour(net.hidden)
            return nn.forward(net, [1, 1])[0]
        old = ga.init(8, nn.neat(inputs=2, outputs=1)) |> ga.evaluate_population(maximize=f)
        archive = ga.archive(old, grid=60, low=0, high=60)
        evolve archive for 300:
            if generation == 3:
                old = ga.elites(archive, count=8)
            children = ga.elites(archive, count=8) |> ga.neat_mutate_weights() |> ga.neat_mutate_topology(add_node=0.9)
            archive = ga.offer(archive, ga.evaluate_population(children, maximize=f))
        output errors = ga.fitness(old) - ga.fitness(ga.evaluate_population(old, maximize=f))
        """
    (file := tmp_path / "p.ga").write_text(textwrap.dedent(text))
    result = evofuse.compile(file).run(threads=1)
    assert not result.outputs["errors"].any()
    nodes = [len(genome["nodes"]) for genome in result.archive.genomes]
    assert len(nodes) > 20
    assert np.diff(nodes).tolist()[:20] == [1] * 20


@pytest.mark.parametrize("change", [{"shift": 0.5}, pytest.param({"edge": 2.0}, marks=thorough)])
def test_a_resumed_run_scores_and_places_its_elites_anew(tmp_path, change):
    text = """
        param shift = 0.0
        param edge = 1.0
        param generations = 10
        def f(x):
            ga.behaviour(x[0] + shift)
            ga.require(x[0] >= shift - 1.3)
            return x[1] + 10 * shift
        pop = ga.init(4, ga.real(2, low=-1, high=1, dtype=float64)) |> ga.evaluate_population(minimize=f)
        archive = ga.archive(pop, grid=40, low=-edge, high=edge, learning_rate=0.5, floor=20)
        evolve archive for generations:
            children = ga.elites(archive, count=4) |> ga.gaussian_mutate(rate=1, std=0.5)
            archive = ga.offer(archive, ga.evaluate_population(children, minimize=f))
        """
    (file := tmp_path / "p.ga").write_text(textwrap.dedent(text))
    evofuse.compile(file).run(out=tmp_path / "run", threads=1)
    with pytest.warns(RuntimeWarning, match="scored again"):
        result = evofuse.resume(tmp_path / "run", generations=13, threads=1, **change)
    archive, shift, edge = result.archive, change.get("shift", 0), change.get("edge", 1)
    x, y = np.transpose(archive.genomes)
    cells = np.digitize(x + shift, np.linspace(-edge, edge, 41)[1:-1])
    np.testing.assert_equal(
        (archive.cells, archive.fitness, archive.behaviours.T), (cells, y + 10 * shift, [x + shift])
    )
    assert len(x) > 12
    assert x.min() > shift - 1.3
    assert result.best.fitness == archive.fitness.min()
    assert result.history["qd_score"][-1] == pytest.approx(archive.qd_score)


@thorough
def test_an_archive_that_stays_empty_is_an_error():
    with pytest.raises(UserError, match="archive is still empty"):
        run(source("grid").replace("x[3] >= -0.8", "x[3] >= 2"))


@thorough
def test_a_python_function_gives_behaviours_and_the_report_has_the_map(tmp_path):
    (tmp_path / "f.py").write_text("def f(x):\n    return x.sum(), x[0] - 2, x[1]\n")
    (file := tmp_path / "p.ga").write_text(
        'f = python("f.py:f", constraints=1, behaviours=1)\n'
        "genome = ga.integer(3, low=0, high=4)\n"
        "pop = ga.init(8, genome) |> ga.evaluate_population(maximize=f)\n"
        "archive = ga.archive(pop, grid=5, low=-0.5, high=4.5)\n"
        "evolve archive for 60:\n"
        "    for _ in range(2):\n"
        "        children = ga.uniform_crossover(ga.elites(archive, count=8), ga.init(8, genome))\n"
        "        archive = ga.offer(archive, ga.evaluate_population(children, maximize=f))\n"
    )
    result = evofuse.compile(file).run(out=tmp_path / "run", threads=1)
    assert np.array(result.archive.genomes).tolist() == [[2, cell, 4] for cell in range(5)]
    assert json.loads((tmp_path / "run/result.json").read_text())["archive"]["qd_score"] == 40
    found = content(tmp_path / "run", [], 10)
    assert (found["verified"], found["archive"]["fitness"].tolist()) == (True, [6, 7, 8, 9, 10])


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=thorough)])
def test_the_nearest_of_many_centroids_is_found(target):
    """Whole numbers make many of them equally near."""
    text = """
        def f(x):
            ga.behaviour(x)
            return 0
        rows = rng.integer(24, size=(1100, 3))
        pop = ga.init(300, ga.integer(3, low=-3, high=26)) |> ga.evaluate_population(minimize=f)
        archive = ga.archive(pop, centroids=rows)
        output rows = rows
        output points = ga.genomes(pop)
        """
    result = run(text) if target == "cpu" else run_on_gpu(build(text, target=target))
    points, rows = result.outputs["points"], result.outputs["rows"]
    cells, firsts = np.unique(((points[:, None] - rows) ** 2).sum(axis=2).argmin(axis=1), return_index=True)
    np.testing.assert_equal((result.archive.cells, result.archive.behaviours), (cells, points[firsts]))


def test_centroids_must_be_finite_and_the_outermost_take_far_behaviours():
    program = build("""
        param first = -1.0
        points = array([[inf, 0.9], [-inf, 0.9], [1e30, -0.9], [0.1, 1e200], [-1e200, -inf]])
        def f(x):
            ga.behaviour(points[x[0]])
            return 0
        pop = ga.init(5, ga.integer(1, low=0, high=4), start=arange(5).reshape(5, 1))
        rows = array([[first, -1], [-1, 1], [1, -1], [1, 1], [0, 2]])
        archive = ga.archive(ga.evaluate_population(pop, minimize=f), centroids=rows)
        """)
    assert np.ravel(program.run(threads=1).archive.genomes).tolist() == [4, 1, 2, 0, 3]
    for wrong in (np.nan, -np.inf):
        with pytest.raises(UserError, match="`centroids` must be finite"):
            program.run(threads=1, first=wrong)


@thorough
def test_centroids_are_the_means_of_their_cells():
    text = "from algorithms import centroids\noutput rows = centroids(4, [0], [8], samples_each=2000, iterations=50)"
    assert np.sort(run(text).outputs["rows"].ravel()) == pytest.approx([1, 3, 5, 7], abs=0.2)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("ga.archive(ga.evaluate_population(pop, minimize=sum), grid=2, low=0, high=1)", "has no behaviours"),
        ("ga.archive(pop, grid=(2, 2, 2), low=0, high=1)", "one for each of the 2 axes"),
        ("ga.archive(pop, grid=2)", "either `grid`"),
        ("ga.archive(pop, centroids=zeros((4, 3)))", "a row of 2"),
        ("ga.archive(pop, grid=2, low=0, high=1, learning_rate=0.1)", "need both"),
        ("ga.tournament_select(make())", "not an archive"),
        ("ga.concat(pop, make())", "not an archive"),
        ("ga.elites(pop, count=2)", "must be an archive"),
        ("ga.offer(make(), ga.evaluate_population(pop, maximize=f))", "same direction"),
        ("a, b = make(), make()", "one archive"),
        ("a = make()\nevolve pop for 2:\n    a = ga.offer(a, pop)", "must evolve that"),
    ],
)
def test_wrong_use_is_refused(statement, message):
    text = (
        "def f(x):\n    ga.behaviour(x)\n    return sum(x)\n"
        "pop = ga.init(4, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=f)\n"
        "def make():\n    return ga.archive(pop, grid=2, low=0, high=1)\n"
    )
    with pytest.raises(UserError, match=message):
        pipeline.check(Source("test.ga", f"{text}{statement}\n"), {})

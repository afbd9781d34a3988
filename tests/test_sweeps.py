"""Sweeps on this machine's cores."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import evofuse
from evofuse.driver import pipeline
from evofuse.installation import release
from evofuse.tools import sweeps
from evofuse.tools.cli import app
from evofuse.tools.sweeps.table import quartiles

SOURCE = """\
param size = 12
param rate = 0.1
param goal = 99
param note = "plain"
pop = ga.init(size, ga.binary(40)) |> ga.evaluate_population(maximize=sum)
evolve pop for 25:
    pop = ga.tournament_select(pop, size=2) |> ga.bit_flip_mutate(rate=rate) |> ga.evaluate_population(maximize=sum)
    stop when ga.best(pop).fitness >= goal
output last = mean(ga.fitness(pop))
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("sweeps") / "ones.ga").write_text(SOURCE)
    return path


def command(file, out, *arguments):
    return CliRunner().invoke(app, ["sweep", str(file), "--out", str(out), *arguments])


def read(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def test_the_table_and_the_curves_are_those_of_single_runs(file, tmp_path, monkeypatch):
    compiled, compile_source = [], pipeline.compile_source
    monkeypatch.setattr(pipeline, "compile_source", lambda *given: compiled.append(given) or compile_source(*given))
    done = command(file, tmp_path, "--seeds=6", "--grid=rate=0.01, 0.05,0.3", "--grid=size=12,16", "--set=goal=31")
    assert done.exit_code == 0, done.output
    assert len(compiled) == 2
    rows, index = read(tmp_path / "results.csv"), json.loads((tmp_path / "sweep.json").read_text())
    assert [(row["rate"], row["size"]) for row in rows] == [
        (a, b) for a in ("0.01", "0.05", "0.3") for b in ("12", "16")
    ]
    digests, lengths = [], set()
    for row, setting in zip(rows, index["settings"], strict=True):
        program = evofuse.compile(file, rate=float(row["rate"]), size=int(row["size"]), goal=31)
        results = [program.run(seed) for seed in range(6)]
        digests += [result.digest for result in results]
        lengths |= {result.generations for result in results}
        expected = np.percentile([result.best.fitness for result in results], [100, 25, 50, 75, 0])
        assert_allclose([float(row[name]) for name in ("best", "q1", "median", "q3", "worst")], expected)
        so_far = [np.maximum.accumulate(result.history["best"]) for result in results]
        padded = [np.pad(curve, (0, max(map(len, so_far)) - len(curve)), "edge") for curve in so_far]
        assert_allclose(
            [float(line["median"]) for line in read(tmp_path / setting["curves"])], np.median(padded, axis=0)
        )
    assert len(lengths) > 1
    assert [run["digest"] for run in read(tmp_path / "runs.csv")] == digests
    assert CliRunner().invoke(app, ["report", str(tmp_path)]).exit_code == 0
    page = (tmp_path / "report.html").read_text()
    drawn = json.loads(page.partition("const report = ")[2].partition(";</script>")[0])["settings"][-1]
    assert drawn["label"] == "rate=0.3, size=16"
    assert_allclose(drawn["curves"]["median"], np.median(padded, axis=0))


def test_an_interrupted_sweep_does_only_what_is_missing(file, tmp_path):
    program, grid, totals = evofuse.compile(file), {"rate": [0.01, 0.1]}, []

    def interrupt(done, total):
        if done == 7:
            raise KeyboardInterrupt

    def again(experiment=program, seeds=10):
        table = sweeps.sweep(
            experiment, tmp_path / "cut", seeds=seeds, grid=grid, progress=lambda _, n: totals.append(n)
        )
        return totals[-1], [row.figures for row in table.rows]

    with pytest.raises(KeyboardInterrupt):
        sweeps.sweep(program, tmp_path / "cut", seeds=10, grid=grid, progress=interrupt)
    next((tmp_path / "cut").glob("settings/*/0.json")).write_text("")
    whole = sweeps.sweep(program, tmp_path / "whole", seeds=10, grid=grid, workers=1)
    assert again() == (14, [row.figures for row in whole.rows])
    assert again()[0] == 0
    assert again(seeds=12)[0] == 4
    assert again(program.with_params({"goal": 30}))[0] == 20


def test_a_fault_costs_only_its_own_setting(file, tmp_path):
    done = command(file, tmp_path, "--seeds=3", "--grid=rate=1.5,0.1", "--measure=max:last")
    assert done.exit_code == 1
    assert "`rate` must be from 0 to 1" in done.stderr and "the setting was rate=1.5" in done.stderr
    failed, sound = read(tmp_path / "results.csv")
    assert (failed["runs"], sound["runs"]) == ("0", "3")
    assert float(sound["best"]) == max(float(run["output.last"]) for run in read(tmp_path / "runs.csv"))


def test_text_stays_text_in_a_spreadsheet(file, tmp_path):
    done = command(file, tmp_path, "--seeds=1", "--grid=note==1+1", "--grid=goal=-1", "--json")
    assert json.loads(done.stdout)["results"][0]["setting"] == {"note": "=1+1", "goal": "-1"}
    assert [(row["note"], row["goal"]) for row in read(tmp_path / "results.csv")] == [("'=1+1", "-1")]


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--grid=rat=1,2", "did you mean `rate`"),
        ("--grid=rate=0.1,,0.2", "is not a name and its values"),
        ("--grid=rate=0.1,fast", "must be a number"),
        ("--grid=rate=0.1,0.10", "are the same setting"),
        ("--seeds=99999999999", "the number of seeds"),
        ("--measure=lst", "did you mean `last`"),
    ],
)
def test_a_wrong_call_is_refused_before_anything_is_written(file, tmp_path, argument, message):
    done = command(file, tmp_path / "out", argument)
    assert (done.exit_code, message in done.stderr, (tmp_path / "out").exists()) == (2, True, False)


def test_someone_elses_folder_is_left_alone(file):
    assert "is not a sweep's" in command(file, file.parent).stderr
    assert list(file.parent.iterdir()) == [file]


def test_runs_without_a_score_count_as_the_worst():
    values = np.array([3, np.nan, 1, 2, np.nan])
    assert_array_equal(list(quartiles(values, "min").values()), [1, 2, 3, np.nan, np.nan])
    assert_array_equal(list(quartiles(values, "max").values()), [3, np.nan, 1, 2, np.nan])


def test_a_python_fitness_is_run_again_once_its_file_has_changed(tmp_path):
    (tmp_path / "loss.ga").write_text(
        'pop = ga.init(4, ga.binary(2)) |> ga.evaluate_population(minimize=python("model.py:loss"))'
    )
    for value in (1, 2):
        (tmp_path / "model.py").write_text(f"def loss(x):\n    return {value}")
        table = sweeps.sweep(evofuse.compile(tmp_path / "loss.ga"), tmp_path / "out", seeds=2, workers=1)
        assert table.rows[0].figures["worst"] == value


def test_a_sweep_keeps_the_function_that_it_began_with_and_its_key_covers_neighbours(tmp_path):
    (tmp_path / "loss.ga").write_text(
        'pop = ga.init(4, ga.binary(2)) |> ga.evaluate_population(minimize=python("model.py:loss"))'
    )
    (tmp_path / "model.py").write_text("def loss(x):\n    import swept_level\n    return swept_level.LEVEL")
    (neighbour := tmp_path / "swept_level.py").write_text("LEVEL = 1")
    program = evofuse.compile(tmp_path / "loss.ga")

    def figures(**options):
        return set(sweeps.sweep(program, tmp_path / "out", seeds=9, workers=1, **options).rows[0].figures.values())

    def edit(done, total):
        neighbour.write_text("LEVEL = 2")
        if done == 1:
            (tmp_path / "model.py").rename(tmp_path / "away.py")

    assert figures(progress=edit) == {1}
    (tmp_path / "away.py").rename(tmp_path / "model.py")
    assert figures() == {2}


@pytest.mark.parametrize(
    ("text", "cell"),
    [("x\r=3+3", "x\r=3+3"), ("x\n=3", "x\n=3"), ("\r=3", "'\r=3"), ("-inf", "'-inf"), ("-1e-3", "-1e-3")],
)
def test_any_text_is_one_cell_and_no_formula(file, tmp_path, text, cell):
    sweeps.sweep(evofuse.compile(file), tmp_path, seeds=1, grid={"note": [text]})
    for name in ("results.csv", "runs.csv"):
        assert [row["note"] for row in read(tmp_path / name)] == [cell]


def test_a_sweep_of_the_first_release_opens_and_is_not_mixed_with_new_runs(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parent / "fixtures" / "sweep-1", out := tmp_path / "sweep")
    assert CliRunner().invoke(app, ["report", str(out)]).exit_code == 0
    assert "size=6" in (out / "report.html").read_text()
    earlier, totals = {path: path.read_bytes() for path in out.glob("settings/*/*")}, []

    def extend():
        program = evofuse.compile(out / "ones.ga")
        sweeps.sweep(program, out, seeds=3, grid={"size": [4, 6]}, progress=lambda _, total: totals.append(total))
        return totals[-1]

    with pytest.warns(RuntimeWarning, match=r"has runs of evofuse 0\.1\.0"):
        assert extend() == 6
    assert extend() == 0
    assert {path: path.read_bytes() for path in earlier} == earlier
    assert json.loads((out / "sweep.json").read_text())["release"] == release()
    monkeypatch.setattr(sweeps.grid, "release", lambda: "9.0")
    assert extend() == 6

"""Resuming after a change: of a param, a Python file, the release or the project's place."""

import errno
import json
import shutil
import tempfile
import tomllib
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import evofuse
from evofuse import UserError
from evofuse.installation import release
from evofuse.tools.cli import app
from evofuse.tools.report import run as report
from evofuse.tools.sweeps.grid import binder, settings_of
from evofuse_runtime.abi.manifest import Manifest
from evofuse_runtime.experiment import Experiment
from test_runs import FIXTURE, FRONTS, assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*scored again")

GOAL = """\
param generations = 50
param goal = 0.0
param std = 0.1
def f(x):
    return sum((x - goal) ** 2) + goal
pop = ga.init(30, ga.real(2, low=-5, high=5)) |> ga.evaluate_population(minimize=f)
evolve pop for generations:
    c = ga.tournament_select(pop) |> ga.gaussian_mutate(rate=1, std=std) |> ga.evaluate_population(minimize=f)
    pop = ga.generational_replacement(pop, c, elitism=1)
output again = f(ga.best_ever(pop).genome)
"""
PYTHON = """\
param generations = 5
loss = python("model.py:loss")
pop = ga.init(8, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=loss)
evolve pop for generations:
    children = ga.mutate(ga.tournament_select(pop)) |> ga.evaluate_population(minimize=loss)
    pop = ga.generational_replacement(pop, children, elitism=1)
"""
MODEL = "import resumed_offset\ndef loss(x):\n    return {} * x.sum() + resumed_offset.OFFSET\n"


@pytest.fixture(scope="module")
def program():
    return evofuse.compile(GOAL)


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return tmp_path_factory.mktemp("resuming")


@pytest.fixture
def out(place):
    """Always the same path, so that resuming compiles each pipeline only once."""
    shutil.rmtree(place)
    place.mkdir()
    return place / "project" / "runs" / "a"


@pytest.fixture
def project(out):
    """With a finished run in `out`."""
    (path := out.parents[1]).mkdir()
    for name, text in {"p.ga": PYTHON, "model.py": MODEL.format(1), "resumed_offset.py": "OFFSET = 0"}.items():
        (path / name).write_text(text)
    evofuse.compile(path / "p.ga").run(out=out)
    return path


def metadata(folder):
    return json.loads((folder / "run.json").read_text())


def quietly(folder, **options):
    with warnings.catch_warnings(action="error"):
        return evofuse.resume(folder, **options)


def as_first_release(folder):
    """Leaves in run.json only what version 1 had."""
    content = {name: value for name, value in metadata(folder).items() if name not in ("release", "python", "first")}
    changes = [{name: change[name] for name in ("after_generation", "params")} for change in content["changes"]]
    (folder / "run.json").write_text(json.dumps(content | {"version": 1, "changes": changes}))
    shutil.rmtree(folder / "python", ignore_errors=True)


def test_a_new_goal_is_said_recorded_and_reached(program, out):
    program.run(out=out)
    words = ["resume", str(out), "--set", "generations=500", "--set", "goal=3.0", "--json"]
    with warnings.catch_warnings(action="always"):
        done = CliRunner().invoke(app, words)
    assert done.stderr == "warning: `goal` has changed: the population of generation 50 is scored again\n"
    printed = json.loads(done.stdout)
    assert printed["best"]["fitness"] == printed["outputs"]["again"] == pytest.approx(3, abs=1e-3)
    assert printed["best"]["genome"] == pytest.approx([3, 3], abs=0.03)
    change = {"after_generation": 50, "params": {"generations": 500, "goal": 3.0}, "rescored": True}
    assert metadata(out)["changes"] == [change]


def test_what_leaves_the_fitness_alone_scores_no_one_again(program, out):
    program.run(out=out)
    quietly(out, generations=60, std=0.2, goal=0.0)
    assert not metadata(out)["changes"][0]["rescored"]


def test_the_report_shows_a_front_with_its_new_scores(out):
    evofuse.compile("param shift = 0.0\n" + FRONTS.replace("return x[0]", "return shift + x[0]")).run(out=out)
    fitness = evofuse.resume(out, shift=5.0).population.fitness
    assert fitness[:, 0].min() >= 5
    np.testing.assert_equal(report.content(out, [], 600)["fronts"][-1]["points"].T, fitness)


def test_new_scores_last_when_no_generation_follows(program, out):
    program.run(out=out)
    changed = evofuse.resume(out, goal=3.0)
    np.testing.assert_allclose(changed.best.fitness, ((changed.best.genome - 3) ** 2).sum() + 3)
    assert_same(quietly(out), changed)
    assert quietly(out, generations=51).best.fitness > 3


@pytest.mark.parametrize(
    ("file", "text", "scale", "offset"),
    [("model.py", MODEL.format(50), 50, 0), ("resumed_offset.py", "OFFSET = 7", 1, 7)],
)
def test_an_edited_python_file_is_said_and_no_old_score_stays(project, out, file, text, scale, offset):
    quietly(out, generations=6)
    before = metadata(out)["python"]
    (project / file).write_text(text)
    assert report.content(out, [], 600)["verified"]
    with pytest.warns(RuntimeWarning, match=f"^`{file}` has changed: .* generation 6 is scored again"):
        result = evofuse.resume(out, generations=8)
    for individual in (result.best, *result.population.individuals()):
        assert individual.fitness == scale * individual.genome.sum() + offset
    assert metadata(out)["changes"][-1]["python"] == metadata(out)["python"] != before
    shutil.rmtree(out / "checkpoints")
    assert_same(quietly(out), result)


def test_an_evx_of_the_first_release_is_not_taken_for_this_one(program, tmp_path):
    written = program.manifest.to_json()
    del written["release"]
    old = Experiment(replace(program.artifact, manifest=Manifest.from_json(written)))
    assert len({settings_of(binder(each), [{}], None)[0].key for each in (program, old)}) == 2
    old.run(generations=2, out=tmp_path / "old")
    with pytest.warns(RuntimeWarning, match=r"made with evofuse 0\.1\.0.* scored again"):
        evofuse.resume(tmp_path / "old")


def test_the_release_is_the_projects_and_another_is_said_once(out):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert CliRunner().invoke(app, ["--version"]).stdout == f"evofuse {project['version']}\n"
    shutil.copytree(FIXTURE, out)
    with pytest.warns(RuntimeWarning, match=rf"evofuse 0\.1\.0, and this is {release()}: .* scored again"):
        evofuse.resume(out)
    assert metadata(out)["changes"] == [{"after_generation": 5, "params": {}, "rescored": True, "release": release()}]
    assert (metadata(out)["first"]["release"], metadata(out)["release"]) == ("0.1.0", release())
    quietly(out)


def test_recorded_changes_are_replayed_at_their_generations(program, out):
    program.run(generations=7, goal=1.0, std=0.3, out=out)
    evofuse.resume(out, generations=12, goal=-2.0)
    last = evofuse.resume(out, generations=20, std=0.05, checkpoint_every=100)
    written = metadata(out)
    older, latest = sorted((out / "checkpoints").iterdir())
    latest.unlink()
    assert_same(quietly(out), last)
    shutil.rmtree(older.parent)
    for stop in (3, 9):  # The second goes on from a checkpoint that lies before both changes.
        assert quietly(out, callback=lambda session, stop=stop: session.generation == stop).generations == stop
    assert_same(quietly(out), last)
    assert metadata(out) == written


@pytest.mark.parametrize("std", [0.1, 0.3])
def test_changes_of_the_first_release_are_replayed_only_if_the_history_bears_them_out(program, out, std):
    program.run(generations=7, std=std, out=out)
    last = evofuse.resume(out, generations=12, std=0.2)
    as_first_release(out)
    shutil.rmtree(out / "checkpoints")
    if std == 0.1:
        with pytest.warns(RuntimeWarning, match=r"0\.1\.0"):
            assert_same(evofuse.resume(out), last)
        return
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    with pytest.raises(UserError, match="cannot be replayed"):
        evofuse.resume(out)
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == before


def test_a_python_run_of_the_first_release_is_replayed_after_an_edit(project, out):
    as_first_release(out)
    evofuse.resume(out, generations=6)
    (project / "model.py").write_text(MODEL.format(-1))
    last = evofuse.resume(out, generations=8)
    shutil.rmtree(out / "checkpoints")
    assert_same(quietly(out), last)


def test_a_copied_or_moved_project_calls_its_own_file(project, out):
    unbroken = evofuse.compile(project / "p.ga").run(generations=7)
    copy = shutil.copytree(project, project.with_name("copy"))
    (project / "resumed_offset.py").write_text("raise ValueError")
    assert_same(quietly(copy / "runs" / "a", generations=6), evofuse.compile(copy / "p.ga").run(generations=6))
    shutil.rmtree(project)
    copy.rename(project)
    assert_same(quietly(out, generations=7), unbroken)


@pytest.mark.parametrize("first_release", [False, True])
def test_a_folder_that_moved_alone_finds_the_file_at_its_old_path(project, out, first_release):
    if first_release:
        as_first_release(out)
    moved = out.rename(project.parent / "alone")
    assert_same(evofuse.resume(moved, generations=7), evofuse.compile(project / "p.ga").run(generations=7))


def test_a_file_that_moved_alone_can_be_named(project, out):
    (project / "model.py").rename(project / "renamed.py")
    with pytest.raises(UserError, match="no file"):
        evofuse.resume(out)
    done = CliRunner().invoke(app, ["resume", str(out), "--set", f"model.py:loss={project}/renamed.py:loss"])
    assert done.exit_code == 0, done.output
    quietly(out)


@pytest.mark.parametrize("replaced", [False, True])
def test_a_result_whose_folder_is_renamed_is_saved_elsewhere(program, out, tmp_path, monkeypatch, replaced):
    def rename(session):
        if session.generation == 3:
            out.rename(out.with_name("b"))
            replaced and out.mkdir()

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(evofuse.NotStored) as caught, pytest.warns(RuntimeWarning, match="cannot write"):
        program.run(out=out, callback=rename)
    whole, saved_in = program.run(), caught.value.saved_in
    assert caught.value.result.digest == json.loads((saved_in / "result.json").read_text())["digest"] == whole.digest
    np.testing.assert_equal(np.load(saved_in / "best.npy"), whole.best.genome)
    assert str(saved_in) in str(caught.value) and not list(out.glob("*"))


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_on_a_full_disk_the_status_is_1_and_the_whole_champion_is_printed(out, tmp_path, monkeypatch, options):
    def refuse(path, *arguments, replace=Path.replace):
        if "result.json" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return replace(path, *arguments)

    file = out.parents[2] / "wide.ga"
    file.write_text("pop = ga.init(4, ga.real(50, low=0, high=1)) |> ga.evaluate_population(minimize=sum)")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(Path, "replace", refuse)
    done = CliRunner().invoke(app, ["run", str(file), "--out", str(out), *options])
    assert done.exit_code == 1 and "No space left" in done.stderr and not list(tmp_path.iterdir())
    printed = json.loads(done.stdout.splitlines()[-1])
    assert printed["best"]["genome"] == evofuse.compile(file).run().best.genome.tolist()

"""Run folders, checkpoints, resuming, and every way in which a run can end early."""

import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import evofuse
import pipelines
from evofuse_runtime.errors import UserError
from evofuse_runtime.results import populations
from evofuse_runtime.run import interrupts, state
from evofuse_runtime.store import writer
from evofuse_runtime.store.folder import RunFolder

pytestmark = pytest.mark.filterwarnings("ignore:.*scored again")

FIXTURE = Path(__file__).parent / "fixtures" / "run-1"

FRONTS = """\
param generations = 9
def costs(x):
    return x[0], 1 - sqrt(x[0]) + sum(x[1:])
pop = ga.init(9, ga.real(3, 0, 1)) |> ga.evaluate_population(minimize=costs)
evolve pop for generations:
    children = ga.tournament_select(pop, size=2) |> ga.gaussian_mutate(rate=0.5, std=0.1)
    pop = ga.concat(pop, children |> ga.evaluate_population(minimize=costs)) |> ga.nsga2_select(count=9)
"""

NETWORKS = """\
param generations = 20
kind = nn.neat(inputs=2, outputs=1, activation="tanh")
def score(genome):
    return 9 - abs(nn.forward(genome, [1, 0])[0] - 0.5) - abs(nn.forward(genome, [1, 1])[0] + 0.5)
pop = ga.init(20, kind) |> ga.evaluate_population(maximize=score)
evolve pop for generations:
    species = ga.speciate(pop, threshold=1.0, distance="genomic")
    mothers, fathers = ga.species_select(species, stagnation=4)
    children = ga.neat_crossover(mothers, fathers) |> ga.neat_mutate_weights()
    children = children |> ga.neat_mutate_topology(add_node=0.3, add_connection=0.3)
    pop = ga.species_replacement(species, children |> ga.evaluate_population(maximize=score), elitism=1)
    log species_count = len(species)
"""

DESIGNS = """\
param seeded = False
param earlier = path("none.npy")
design = ga.record(size=ga.real(2, 0, 1), count=ga.integer(low=1, high=9), kind=ga.choice(["a", "b", "c"]))
def cost(d):
    return sum(d.size) + d.count - (d.kind == "c")
first = ga.init(1, design, start=data.array(earlier)) if seeded else ga.init(20, design)
pop = first |> ga.evaluate_population(minimize=cost)
"""


@pytest.fixture(scope="module")
def program(adaptive):
    return evofuse.compile(adaptive)


@pytest.fixture(scope="module")
def trouble(troubled):
    return evofuse.compile(troubled)


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return tmp_path_factory.mktemp("runs") / "run"


@pytest.fixture
def out(place):
    """Always the same path, so that resuming compiles each pipeline only once."""
    shutil.rmtree(place, ignore_errors=True)
    return place


def assert_same(resumed, unbroken):
    assert (resumed.digest, resumed.evaluations) == (unbroken.digest, unbroken.evaluations)
    np.testing.assert_equal(resumed.outputs, unbroken.outputs)
    np.testing.assert_equal(resumed.to_json().get("best"), unbroken.to_json().get("best"))
    np.testing.assert_equal(resumed.history, unbroken.history)
    written = np.loadtxt(resumed.folder / "history.csv", delimiter=",", skiprows=1, ndmin=2)
    np.testing.assert_equal(written.T, np.array(list(unbroken.history.values())))


def generations_saved(folder):
    return sorted(int(path.stem) for path in (folder / "checkpoints").glob("*.zip"))


def test_a_folder_holds_what_made_the_run_and_what_came_of_it(program, adaptive, out):
    result = program.run(seed=5, rate=0.4, out=out, checkpoint_every=4)
    metadata = json.loads((out / "run.json").read_text())
    assert (metadata["version"], metadata["seed"], metadata["params"]) == (2, 5, {"rate": 0.4})
    for name in metadata["files"]:
        assert (out / name).read_bytes() == (adaptive.parent / Path(name).name).read_bytes()
    assert len(metadata["files"]) == 4
    assert json.loads((out / "result.json").read_text()).items() > result.to_json().items()
    assert (out / "history.csv").read_text().startswith("generation,best,mean,")
    np.testing.assert_equal(np.load(out / "best.npy"), result.best.genome)
    assert generations_saved(out) == [8, 10]
    with pytest.raises(UserError, match="never writes over"):
        program.run(out=out)


def test_the_history_file_holds_every_number_exactly(trouble, out):
    for offset in (-np.inf, 1e-300):
        shutil.rmtree(out, ignore_errors=True)
        assert_same(trouble.run(offset=offset, out=out), trouble.run(offset=offset))
    assert ",nan" in (out / "history.csv").read_text()


def test_an_empty_folder_is_filled_in_place(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program.run(out=".")
    assert os.path.exists("result.json")


def test_start_takes_back_the_best_record(tmp_path):
    first = evofuse.compile(DESIGNS).run(out=tmp_path / "run")
    second = evofuse.compile(DESIGNS, seeded=True, earlier=tmp_path / "run" / "best.npy").run(seed=1)
    np.testing.assert_equal(second.best.genome, first.best.genome)


def test_a_moved_folder_resumes_alone_on_other_threads_and_unfused(program, tmp_path):
    evofuse.compile(pipelines.write_adaptive(tmp_path / "own"), generations=5).run(7, 1, out=tmp_path / "a")
    shutil.rmtree(tmp_path / "own")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    assert_same(evofuse.resume(moved, generations=12, threads=3, fuse=False), program.run(7, generations=12))
    assert_same(evofuse.resume(moved, fuse=False), program.run(7, generations=12))


def test_a_run_of_a_compiled_file_resumes_with_its_data(program, out, tmp_path):
    program.with_params({"rate": 0.9}).save(tmp_path / "x.evx")
    evofuse.load(tmp_path / "x.evx").run(generations=3, centre=np.ones(3), out=out)
    assert_same(evofuse.resume(out, generations=8), program.run(generations=8, centre=np.ones(3), rate=0.9))


def test_a_run_that_stopped_itself_stays_stopped(program, out):
    stopped = program.run(goal=15.0, generations=500, out=out)
    assert stopped.stopped_by == evofuse.resume(out, generations=600).stopped_by == "condition"
    assert_same(evofuse.resume(out), stopped)


def test_state_and_history_larger_than_a_block_resume(program, out, monkeypatch):
    unbroken = program.run()
    digest = unbroken.digest
    monkeypatch.setattr(populations, "BLOCK_BYTES", 100)
    program.run(generations=5, out=out)
    assert_same(resumed := evofuse.resume(out, generations=10), unbroken)
    assert resumed.digest == digest


def test_networks_and_species_resume_and_the_champion_starts_a_new_run(out, tmp_path):
    program = evofuse.compile(NETWORKS)
    program.run(generations=7, out=out)
    assert_same(resumed := evofuse.resume(out, generations=20), program.run())
    tables = ", ".join(f'data.array("{out}/best.{part}.npy")' for part in ("connections", "biases"))
    again = evofuse.compile(f"{NETWORKS.split('def ')[0]}output network = nn.network(kind, {tables})").run()
    assert again.outputs["network"]["connections"] == resumed.best.genome["connections"]
    assert sorted(map(str, again.outputs["network"]["nodes"])) == sorted(map(str, resumed.best.genome["nodes"]))


def test_individuals_from_before_the_loop_are_still_themselves_after_resuming(out):
    program = evofuse.compile(
        "param generations = 12\n"
        "founders = ga.init(5, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=sum)\n"
        "pop = founders\n"
        "evolve pop for generations:\n"
        "    log picked = sum(ga.fitness(ga.random_select(pop, unlike=founders)))\n"
    )
    program.run(generations=3, out=out)
    assert_same(evofuse.resume(out, generations=12, fuse=False), program.run())


def test_giving_back_dead_genomes_changes_no_result(out, monkeypatch):
    program = evofuse.compile(Path(__file__).parents[1] / "examples/rastrigin.ga", population=50, genes=3000)
    unbroken = program.run(generations=9)
    monkeypatch.setattr(state, "LARGE_BYTES", 0)
    monkeypatch.setattr(state, "DEAD_STRETCH", 0)
    program.run(generations=5, out=out, checkpoint_every=1)
    assert_same(evofuse.resume(out, generations=9), unbroken)


def test_a_front_resumes(out):
    program = evofuse.compile(FRONTS)
    program.run(generations=4, out=out)
    assert_same(resumed := evofuse.resume(out, generations=9), program.run())
    np.testing.assert_equal(np.load(out / "front.npy"), [individual.genome for individual in resumed.front])


def test_settings_that_cannot_go_on_change_nothing(program, out):
    program.run(out=out)
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    for settings, message in [
        ({"population": 13}, "does not fit"),
        ({"generations": 3}, "cannot end at 3"),
        ({"centre": np.ones(3)}, "its own copy of the data"),
        ({"rate": 7.0, "generations": 20}, "rate"),
    ]:
        with pytest.raises(UserError, match=message):
            evofuse.resume(out, **settings)
        assert {path: path.read_bytes() for path in out.rglob("*.*")} == before


def test_killed_at_random_moments(program, adaptive, out):
    """With a checkpoint in every generation, most kills land in the middle of one."""
    draw = random.Random(0)
    words = ["run", adaptive, "--out", out, "--set", "generations=1000000"]
    for _ in range(4):
        reached = max(generations_saved(out), default=0)
        with subprocess.Popen([sys.executable, "-m", "evofuse", *words, "--checkpoint-every", "1"]) as process:
            while max(generations_saved(out), default=0) <= reached:
                assert process.poll() is None
                time.sleep(0.01)
            time.sleep(draw.random() / 20)
            process.kill()
        words = ["resume", out]
    end = max(generations_saved(out)) + 5
    assert_same(evofuse.resume(out, generations=end), program.run(generations=end))
    assert not list(out.rglob("*.draft"))


def test_a_damaged_checkpoint_costs_only_its_own_generations(program, out):
    unbroken = program.run(out=out, checkpoint_every=4)
    older, latest = sorted((out / "checkpoints").iterdir())
    latest.write_bytes(latest.read_bytes()[:-200])
    (out / "history.csv").write_text("saved;by;a;spreadsheet\r\n")
    seen = []
    with pytest.warns(RuntimeWarning, match=f"{latest.name}` is damaged"):
        assert_same(evofuse.resume(out, callback=lambda session: seen.append(session.generation)), unbroken)
    assert seen == [9, 10]
    older.write_bytes(b"")
    latest.write_bytes(b"")
    with pytest.raises(UserError, match=f"{latest.name}` is damaged"):
        evofuse.resume(out)
    shutil.rmtree(out / "checkpoints")
    assert_same(evofuse.resume(out), unbroken)


def test_foreign_and_changed_files_are_refused(program, out, tmp_path):
    program.run(seed=1, out=tmp_path / "other")
    program.run(out=out)
    shutil.copytree(tmp_path / "other" / "checkpoints", out / "checkpoints", dirs_exist_ok=True)
    with pytest.raises(UserError, match="another run"):
        evofuse.resume(out)
    (out / "data" / "0" / "centre.csv").write_text("1.0\n2\n3\n")
    with pytest.raises(UserError, match=r"centre\.csv` has changed"):
        evofuse.resume(out)
    (out / "run.json").write_text("[]")
    with pytest.raises(UserError, match=r"run\.json` is damaged"):
        evofuse.resume(out)


def test_a_full_disk_ends_no_run_and_spoils_no_checkpoint(program, out, monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def fill_the_disk(session):
        if session.generation == 5:
            monkeypatch.setattr(os, "fsync", refuse)

    with pytest.warns(RuntimeWarning, match="cannot write a checkpoint .* No space left"):
        whole = program.run(out=out, checkpoint_every=2, callback=fill_the_disk)
    monkeypatch.undo()
    assert sorted(os.listdir(out / "checkpoints")) == ["000000000002.zip", "000000000004.zip"]
    assert_same(evofuse.resume(out), whole)


def test_checkpoints_go_by_the_clock_by_default(program, out, monkeypatch):
    monkeypatch.setattr(writer, "LEAST_INTERVAL", 0)
    result = program.run(generations=10**9, out=out, callback=lambda _: max(generations_saved(out), default=0) > 0)
    assert result.stopped_by == "callback"


def test_one_folder_has_one_writer(program, out):
    def intrude(_):
        with pytest.raises(UserError, match="another run is writing"):
            evofuse.resume(out)
        return True

    assert program.run(out=out, callback=intrude).stopped_by == "callback"
    assert RunFolder.read(out).latest_state()["generation"] == 1


def test_a_folder_of_the_first_format_still_resumes(program, out):
    shutil.copytree(FIXTURE, out)
    before = json.loads((out / "result.json").read_text())
    assert evofuse.resume(out).digest == before["digest"]
    extended = evofuse.resume(out, generations=before["generations"] + 50)
    assert extended.best.fitness < before["best"]["fitness"]
    assert (out / "history.csv").read_text().startswith((FIXTURE / "history.csv").read_text())


def test_a_fault_names_its_moment_and_leaves_a_run_that_resumes(trouble, out):
    with pytest.raises(UserError, match=r"(?s)troubled\.ga:15:.*in generation 4, for individual \d, with seed 2"):
        trouble.run(seed=2, fail_at=4, out=out)
    assert generations_saved(out) == [3]
    assert_same(evofuse.resume(out, fail_at=-1), trouble.run(seed=2))


def test_a_run_without_any_number_fails(trouble):
    with pytest.raises(UserError, match=r"troubled\.ga:17:.*no individual ever had a number"):
        trouble.run(offset=np.nan)


def signalled(number, generation):
    """A callback that sends a signal a moment after this generation, when the next one is under way."""
    timer = threading.Timer(0.05, os.kill, (os.getpid(), number))
    return lambda session: session.generation == generation and timer.start()


@pytest.fixture
def default_signals():
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, earlier) is signal.default_int_handler
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(("number", "threads"), [(signal.SIGINT, 1), (signal.SIGTERM, 3)])
def test_a_signal_ends_an_endless_while_and_keeps_the_best(trouble, out, default_signals, number, threads):
    with pytest.raises(evofuse.Interrupted) as caught:
        trouble.run(threads=threads, spin_at=4, out=out, callback=signalled(number, 3))
    assert caught.value.result.stopped_by == "interrupt"
    assert_same(caught.value.result, trouble.run(generations=3))
    assert_same(evofuse.resume(out, spin_at=-1), trouble.run())


def test_an_endless_while_after_the_loop_costs_only_the_outputs(trouble, default_signals):
    with pytest.raises(evofuse.Interrupted) as caught, pytest.warns(RuntimeWarning, match="outputs are left out"):
        trouble.run(spin_at=4, spin_after=1, callback=signalled(signal.SIGINT, 3))
    result, expected = caught.value.result, trouble.run(generations=3)
    assert (result.outputs, result.evaluations, result.digest) == ({}, 20, expected.digest)
    assert result.best.fitness == expected.best.fitness


def test_a_time_limit_holds_before_in_and_after_the_loop(trouble, monkeypatch):
    with pytest.raises(UserError, match="before the first population"):
        trouble.run(spin_at=0, time_limit=0.02)
    result = trouble.run(generations=10**15, time_limit=0.3)
    assert result.stopped_by == "time"
    assert result.digest == trouble.run(generations=result.generations).digest
    monkeypatch.setitem(interrupts.GRACE_SECONDS, "time", 0.01)
    with pytest.warns(RuntimeWarning, match="outputs are left out"):
        assert trouble.run(spin_after=1, time_limit=0.3).stopped_by == "time"

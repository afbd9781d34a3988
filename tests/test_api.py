"""Compiling and running from Python, and `.evx` files."""

import asyncio
import dataclasses
import hashlib
import json
import random
import signal
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import evofuse
import evofuse_runtime
from evofuse_runtime.errors import UserError
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.results import history
from evofuse_runtime.store import evx


@pytest.fixture(scope="module")
def program(adaptive):
    return evofuse.compile(adaptive)


@pytest.fixture(scope="module")
def saved(program, tmp_path_factory):
    program.save(path := tmp_path_factory.mktemp("compiled") / "adaptive.evx")
    return path


def loss(genome, centre=(1.5, -2, 0.25)):
    return ((genome - centre) ** 2) @ [1.5, 2, 3]


def test_a_result_agrees_with_its_history_and_its_population(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = program.run(seed=3)
    assert (result.generations, result.evaluations, result.stopped_by) == (10, 132, "generations")
    assert result.best.fitness == pytest.approx(loss(result.best.genome)) == result.history["best"].min()
    assert result.history["generation"].tolist() == list(range(11))
    genomes, fitness = result.population.table(), result.population.fitness
    assert fitness == pytest.approx(loss(genomes))
    assert result.history["mean"][-1] == pytest.approx(fitness.mean())
    assert result.digest == hashlib.sha256(genomes.tobytes() + fitness.tobytes()).hexdigest()
    assert result.digest == program.run(seed=3, threads=3).digest != program.run(seed=4).digest
    assert list(tmp_path.iterdir()) == []


def test_params_and_arrays_hold_for_one_run(program):
    moved = program.run(centre=np.array([4.0, 4, 4]), generations=30)
    assert moved.generations == 30
    assert moved.best.fitness == pytest.approx(loss(moved.best.genome, (4, 4, 4)))
    assert program.run(params={"goal": 1e9}).stopped_by == "condition"
    assert program.run().generations == program.params["generations"] == 10


def test_a_callback_sees_each_generation_and_can_stop(program):
    seen = []

    def watch(session):
        seen.append((session.generation, session.best.fitness, session.population.fitness.mean()))
        return session.generation == 4

    result, unwatched = program.run(callback=watch), program.run(generations=4)
    assert (result.stopped_by, result.digest) == ("callback", unwatched.digest)
    expected = [np.arange(1, 5), unwatched.history["best"][1:], unwatched.history["mean"][1:]]
    assert pytest.approx(np.array(expected)) == np.array(seen).T


@pytest.mark.parametrize("cut", [0, 1, 6])
def test_a_session_takes_over_the_state_of_another(program, cut):
    with program.session(seed=2) as first, program.session(seed=2, threads=2) as second:
        first.setup()
        first.advance(cut)
        assert first.generation == cut
        second.setup()
        second.import_state(first.export_state())
        second.advance()
        np.testing.assert_equal(second.finish().history, program.run(seed=2).history)


def test_runs_on_several_python_threads_do_not_meet(program):
    with ThreadPoolExecutor(3) as pool:
        digests = list(pool.map(lambda seed: program.run(seed, threads=2, generations=300).digest, range(6)))
    assert digests == [program.run(seed, threads=1, generations=300).digest for seed in range(6)]


def test_an_event_loop_still_gets_its_signals(program):
    async def main():
        heard = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, heard.set)
        program.run(generations=2, callback=lambda _: signal.raise_signal(signal.SIGUSR1))
        await heard.wait()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    loop = asyncio.new_event_loop()
    loop.run_until_complete(asyncio.wait_for(main(), 20))
    loop.close()


def test_a_long_history_is_thinned_alike_however_it_is_fed():
    def fed(*chunks):
        kept, first = history.History(["twice"]), 0
        for count in chunks:
            kept.extend(first, 2.0 * np.arange(first, first + count)[:, None])
            first += count
        return kept.table()

    table = fed(1_000_204)
    expected = [*range(100_001), *range(100_010, 1_000_001, 10), 1_000_100, 1_000_200, 1_000_203]
    assert table["generation"].tolist() == expected
    assert (table["twice"] == 2 * table["generation"]).all()
    np.testing.assert_equal(fed(100_003, 1, 1, 6, 900_000, 190, 3), table)


def test_the_history_outlasts_the_ring_that_the_code_writes_to(program):
    long, short = program.run(generations=9000).history, program.run(generations=4100).history
    assert long["generation"].tolist() == list(range(9001))
    np.testing.assert_equal({name: column[:4101] for name, column in long.items()}, short)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"seed": -1}, "the seed must be"),
        ({"seed": 1.5}, "the seed must be"),
        ({"threads": 0}, "the number of threads must be"),
        ({"time_limit": 0}, "the time limit must be"),
        ({"rat": 0.1}, "did you mean `rate`"),
        ({"rate": "high"}, "`rate` must be a number"),
        ({"rate": 12}, "adaptive.ga:24"),
        ({"checkpoint_every": 5}, "`out=`"),
    ],
)
def test_wrong_arguments(program, arguments, message):
    with pytest.raises(UserError, match=message):
        program.run(**arguments)


def test_source_as_text_and_its_ir():
    program = evofuse.compile("\ufeffparam n = 2\r\nparam target = 'a'\r\noutput both = (n * 3, target)", n=5)
    assert program.run().outputs == {"both": (15, "a")}
    assert program.run(n=0.5, params={"target": "b"}).outputs == {"both": (1.5, "b")}
    assert "func.func" in program.ir("graph")
    with pytest.raises(UserError, match="did you mean `fused`"):
        program.ir("fuse")
    with pytest.raises(UserError, match=r"pipeline\.ga:1:12: error: there is no `m`"):
        evofuse.check("output x = m")


def test_a_run_that_cannot_fit_is_refused_with_its_size(program):
    huge = dataclasses.replace(program.manifest, arena_bytes=50 << 40)
    with pytest.raises(UserError, match=r"needs 50\.0 TiB of memory"):
        Experiment(dataclasses.replace(program.artifact, manifest=huge)).run()


def test_a_compiled_file_takes_numbers_and_data_but_no_other_shapes(program, saved, tmp_path):
    loaded = evofuse_runtime.load(saved)
    assert loaded.run(seed=1, rate=0.5, population=12).digest == program.run(seed=1, rate=0.5).digest
    (other := tmp_path / "other.csv").write_text("4.0\n4\n4\n")
    assert loaded.run(centre=other).digest == program.run(centre=np.full(3, 4.0)).digest
    with pytest.raises(UserError, match="`population` was fixed at 12"):
        loaded.run(population=13)
    with pytest.raises(UserError, match=r"shape \(4,\), but this program was compiled for float64 of shape \(3,\)"):
        loaded.run(centre=np.zeros(4))


def test_a_damaged_file_is_refused_by_name_or_is_unharmed(program, saved, tmp_path):
    content, path, draw = saved.read_bytes(), tmp_path / "hurt.evx", random.Random(0)
    damaged = [b"", b"not a zip", content[:100], content[:-1], content.replace(b"\n", b"\r\n")]
    for place in [*draw.sample(range(len(content)), 60), *range(len(content) - 700, len(content))]:
        damaged.append(content[:place] + bytes([content[place] ^ 1 << draw.randrange(8)]) + content[place + 1 :])
    refused = 0
    for variant in damaged:
        path.write_bytes(variant)
        try:
            artifact = evx.read(path)
        except UserError as error:
            assert f"`{path}` is damaged" in error.message
            refused += 1
        else:
            assert (artifact.code, artifact.manifest) == (program.artifact.code, program.manifest)
            np.testing.assert_equal(artifact.arrays, program.artifact.arrays)
    assert refused > 60


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda header: header.update(version=99), "version 99"),
        (lambda header: header["manifest"].update(features=["warp-drive"]), "this processor lacks warp-drive"),
        (lambda header: header["manifest"].update(triple="riscv64-unknown-linux-gnu"), "compiled for riscv64"),
    ],
)
def test_a_foreign_file_is_refused_by_name(saved, tmp_path, edit, message):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(tmp_path / "foreign.evx", "w") as new:
        edit(header := json.loads(old.read("header.json")))
        for name in old.namelist():
            new.writestr(name, json.dumps(header) if name == "header.json" else old.read(name))
    with pytest.raises(UserError, match=f"foreign.evx` .*{message}"):
        evofuse.load(tmp_path / "foreign.evx")


def test_code_that_calls_a_missing_function_is_not_loaded(program):
    code = program.artifact.code.replace(b"usleep\0", b"absent\0")
    with pytest.raises(UserError, match="calls absent"):
        Experiment(dataclasses.replace(program.artifact, code=code)).run()

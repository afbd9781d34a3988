"""Merged kernels, generations in one block, sweeps in one launch, and what stays on the GPU between runs."""

import json
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import evofuse
from evofuse.driver.schedule import schedule_json
from evofuse.targets.cuda import merging
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.cuda import runs_in_one_block
from evofuse_runtime.devices import cuda, deferred
from evofuse_runtime.devices.cuda_context import Context
from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, gpu_for
from ptx.driver import StandIn
from support import build, thorough

SMALL = """
param generations = 6
param faulty = -1
param goal = -1.0

pop = ga.init(12, ga.real(4, low=0, high=1)) |> ga.evaluate_population(minimize=sum)

evolve pop for generations:
    pop = ga.tournament_select(pop, size=2) |> ga.mutate()
    pop = ga.evaluate_population(pop, minimize=lambda x: sum(x) + x[77 if generation == faulty else 0])
    stop when ga.best(pop).fitness < goal
"""


@pytest.fixture(scope="module")
def gpu():
    experiment = build(SMALL, target="cuda")
    assert runs_in_one_block(experiment.manifest)
    return experiment


@pytest.fixture(scope="module")
def cpu():
    return build(SMALL)


def blocks_of_generations(driver):
    return [blocks for name, blocks in driver.grids if name == "evofuse_generations"]


def test_one_launch_fills_the_history_once(gpu, cpu):
    generations = manifest.HISTORY_ROWS + 3
    with gpu_for(gpu) as driver:
        assert_same(gpu.run(generations=generations), cpu.run(threads=1, generations=generations))
    assert blocks_of_generations(driver) == [1, 1]
    (launch,) = schedule_json(gpu.manifest)["generation"]
    assert [kernel["kernel"] for kernel in launch["merges"]] == [each.kernel for each in gpu.manifest.launches["step"]]


def stored_runs(folder):
    runs = [json.loads(file.read_text()) for file in sorted(folder.rglob("*.json"))]
    return [run | {"seconds": None} for run in runs if "digest" in run]


def test_a_sweep_takes_one_launch(gpu, cpu, tmp_path):
    grid = {"goal": [-1.0, 1.2], "faulty": [-1, 5]}
    with gpu_for(gpu) as driver:
        table = evofuse.sweep(gpu, out=tmp_path / "gpu", seeds=3, grid={"goal": grid["goal"]})
        assert blocks_of_generations(driver) == [6]
        faulty = evofuse.sweep(gpu, seeds=2, grid={"faulty": grid["faulty"]})
    evofuse.sweep(cpu, out=tmp_path / "cpu", seeds=3, grid={"goal": grid["goal"]})
    runs = stored_runs(tmp_path / "gpu")
    assert runs == stored_runs(tmp_path / "cpu") and len(runs) == 6 and not table.faults
    assert len({run["generations"] for run in runs}) > 1
    assert len(faulty.faults) == 1


def test_a_sweep_with_a_time_limit_goes_run_by_run(gpu):
    with gpu_for(gpu) as driver:
        evofuse.sweep(gpu, seeds=2, time_limit=100)
    assert blocks_of_generations(driver) == [1, 1]


@thorough
@pytest.mark.parametrize(("slowdown", "blocks"), [(2, [3]), (4, [])])
def test_a_sweep_compiles_for_one_block_if_that_pays(cpu, slowdown, blocks, monkeypatch, tmp_path):
    monkeypatch.setattr(merging.Merged, "slowdown", slowdown)
    (file := tmp_path / "larger.ga").write_text(f"{SMALL}# {slowdown}\n")
    program = evofuse.compile(file, target="cuda")
    assert not runs_in_one_block(program.manifest)
    with StandIn().installed() as driver:
        evofuse.sweep(program, out=tmp_path / "gpu", seeds=3)
    assert blocks_of_generations(driver) == blocks
    assert {run["digest"] for run in stored_runs(tmp_path / "gpu")} == {cpu.run(seed).digest for seed in range(3)}


def test_the_device_is_opened_once(gpu, cpu):
    with gpu_for(gpu) as driver, ThreadPoolExecutor(3) as threads:
        with pytest.raises(UserError, match="in generation 2"):
            gpu.run(faulty=2)
        for seed, result in enumerate(threads.map(gpu.run, range(3))):
            assert_same(result, cpu.run(seed, threads=1))
        assert driver.calls["cuDevicePrimaryCtxRetain"] == driver.calls["cuModuleLoadData"] == 1
        assert not driver.gpu.allocations


def test_a_failure_of_the_gpu_opens_it_again(gpu):
    with gpu_for(gpu, failures={"cuLaunchKernel": "CUDA_ERROR_LAUNCH_FAILED"}) as driver:
        with pytest.raises(UserError, match="the GPU failed"):
            gpu.run()
        driver.failures.clear()
        assert gpu.run().generations == 6
        assert driver.calls["cuDevicePrimaryCtxRetain"] == driver.calls["cuModuleLoadData"] == 2


@pytest.fixture
def held(gpu, monkeypatch):
    """A result whose population is still on the GPU."""
    monkeypatch.setattr(cuda, "DEFERRED_BYTES", 12 * 4 * 4)
    monkeypatch.setattr(deferred, "HELD_SECONDS", 1000)
    with gpu_for(gpu) as driver:
        results = [gpu.run()]
        yield driver, results


def wait_for_release(driver):
    for keeper in [thread for thread in threading.enumerate() if thread.name == "evofuse result"]:
        keeper.join(60)
    assert not driver.gpu.allocations


def test_a_population_is_copied_when_it_is_read(held, cpu):
    (driver, (result,)), expected = held, cpu.run(threads=1)
    copied = driver.copied_to_host
    assert len(result.population) == 12 and result.best.fitness == expected.best.fitness
    assert list(result.population.fitness) == list(expected.population.fitness)
    assert driver.copied_to_host == copied and driver.gpu.allocations
    assert pickle.loads(pickle.dumps(result)).digest == expected.digest
    wait_for_release(driver)


def test_a_dropped_result_frees_the_gpu_without_a_copy(held):
    driver, results = held
    copied = driver.copied_to_host
    results.clear()
    wait_for_release(driver)
    assert driver.copied_to_host == copied


def test_a_kept_result_frees_the_gpu_after_a_while(gpu, cpu, monkeypatch):
    monkeypatch.setattr(cuda, "DEFERRED_BYTES", 0)
    monkeypatch.setattr(deferred, "HELD_SECONDS", 0.01)
    with gpu_for(gpu) as driver:
        seen = []
        result = gpu.run(callback=lambda session: seen.append(session.population))
        wait_for_release(driver)
    assert [each.digest() for each in seen[1::4]] == [cpu.run(threads=1, generations=n).digest for n in (2, 6)]
    assert_same(result, cpu.run(threads=1))


def test_a_result_makes_room_for_the_next_run(held, gpu, cpu, monkeypatch):
    _, (result,) = held
    monkeypatch.setattr(StandIn, "_MemGetInfo", lambda self: (0 if self.gpu.allocations else 1 << 28, 1 << 28))
    assert gpu.run(1).digest == cpu.run(1, threads=1).digest
    assert result.digest == cpu.run(threads=1).digest


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_has_the_population_and_leaves_the_context_alone(held, cpu):
    (driver, (result,)), digest = held, cpu.run(threads=1).digest
    if not (child := os.fork()):
        try:
            driver.calls.clear()
            os._exit(0 if result.digest == digest and not driver.calls and Context.kept is None else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0 and Context.kept


EXITING = """
import atexit, threading, time
atexit.register(lambda: print(threading.active_count(), released, list(kept)))  # It runs last.
from evofuse_runtime.devices.deferred import DeferredReads
first, second, began, released = DeferredReads(), DeferredReads(), threading.Event(), []
kept, dropped = first.add(lambda: [7]), second.add(lambda: [8])
first.close(lambda: released.append("kept"))
second.close(lambda: (began.set(), time.sleep(0.1), released.append("dropped")))
del dropped
began.wait()
"""


def test_no_thread_is_in_the_driver_at_exit_and_a_population_stays_readable():
    done = subprocess.run([sys.executable, "-c", EXITING], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("1 ['dropped'] [7]\n", "")

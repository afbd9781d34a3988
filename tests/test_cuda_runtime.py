"""The launch sequence, faults, interrupts, and what a machine without a fitting GPU is told."""

import math
import sys
import threading
import time
from unittest import mock

import pytest

import evofuse_runtime
from evofuse.targets.cuda.merging import Merged
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.cuda import runs_in_one_block
from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, gpu_for, run_on_gpu
from ptx.driver import has_real_driver
from support import build

PIPELINE = """
param generations = 150
param last = -1
param faulty = -1
param endless = -1

def score(x, now):
    y = x * 2
    while now == endless:
        y[:] = y[::-1] * 0.5 + 1
    return sum(y) + x[77 if now == faulty else 0]

pop = ga.init(8, ga.real(70, low=0, high=1)) |> ga.evaluate_population(minimize=lambda x: sum(x))

evolve pop for generations:
    pop = ga.tournament_select(pop, size=2) |> ga.mutate()
    pop = ga.evaluate_population(pop, minimize=lambda x: score(x, generation))
    stop when generation == last
"""


@pytest.fixture(scope="module")
def gpu():
    with mock.patch.object(Merged, "slowdown", math.inf):
        return build(PIPELINE, target="cuda")


@pytest.fixture(scope="module", params=["a graph", "one block"])
def either(request, gpu):
    experiment = gpu if request.param == "a graph" else build(PIPELINE, target="cuda")
    assert runs_in_one_block(experiment.manifest) == (request.param == "one block")
    return experiment


@pytest.fixture(scope="module")
def cpu():
    return build(PIPELINE)


def test_the_host_does_not_wait_for_each_generation(gpu, cpu):
    calls = []
    for generations in (1, 150):
        with gpu_for(gpu) as driver:
            result = gpu.run(generations=generations)
        calls.append(driver.calls)
    more = calls[1] - calls[0]
    assert more["cuGraphLaunch"] == 149 and more["cuLaunchKernel"] == 0
    assert more["cuStreamSynchronize"] + more["cuMemcpyDtoHAsync"] < 10
    assert_same(result, cpu.run(threads=1))


@pytest.mark.parametrize("params", [{"last": 5}, {"last": 64}, {"last": 65}, {"generations": 0}])
def test_stopping(either, cpu, params):
    result = run_on_gpu(either, params=params)
    assert result.generations == max(params.values())
    assert_same(result, cpu.run(threads=1, params=params))


def test_a_fault_leaves_the_last_whole_generation(either, cpu):
    with gpu_for(either), either.with_params({"faulty": 4}).session() as session:
        session.setup()
        with pytest.raises(UserError, match=r"(?s)test\.ga:11:.*77.*in generation 4"):
            session.advance()
        assert session.population.digest() == cpu.run(threads=1, generations=3).digest


def test_an_interrupt_reaches_a_running_kernel(either, cpu):
    with gpu_for(either) as driver, either.with_params({"endless": 3}).session() as session:
        session.setup()
        session.advance(2)
        runner = threading.Thread(target=session.advance, daemon=True)
        runner.start()
        epoch = driver.gpu["epoch"].value
        while driver.gpu["epoch"].value < epoch + 100_000 and runner.is_alive():  # Only the endless loop gets so far.
            time.sleep(0.001)
        session.device.interrupt()
        runner.join(60)
        assert not runner.is_alive()
        assert session.device.read(manifest.FAULT)[0] == manifest.INTERRUPTED
        session.clear_fault()
        assert session.finish().digest == cpu.run(threads=1, generations=2).digest
    session.device.interrupt()


def test_a_run_goes_on_from_the_other_target(either, cpu):
    short = {"generations": 9}
    with cpu.with_params(short).session(threads=1) as first:
        first.setup()
        first.advance(5)
        state = first.export_state()
    with gpu_for(either), either.with_params(short).session() as second:
        second.setup()
        second.import_state(state)
        second.advance()
        assert_same(second.finish(), cpu.run(threads=1, params=short))


def test_a_saved_experiment_holds_only_ptx(gpu, cpu, tmp_path):
    gpu.save(tmp_path / "gpu.evx")
    loaded = evofuse_runtime.load(tmp_path / "gpu.evx")
    assert loaded.artifact.code.isascii() and not loaded.manifest.features
    assert_same(run_on_gpu(loaded, generations=4), cpu.run(threads=1, generations=4))


def test_fitness_in_python():
    text = """
    param loss = python()
    pop = ga.init(40, ga.real(3, low=0, high=1)) |> ga.evaluate_population(minimize=loss)
    evolve pop for 3:
        pop = ga.tournament_select(pop, size=2) |> ga.mutate() |> ga.evaluate_population(minimize=loss)
    """
    assert_same(
        run_on_gpu(build(text, target="cuda", loss=lambda x: x.max())),
        build(text, loss=lambda x: x.max()).run(threads=1),
    )


def test_profile(either, cpu):
    result = run_on_gpu(either, generations=4, profile=True)
    assert {kernel.phase for kernel in result.profile if kernel.seconds > 0} == set(manifest.PHASES)
    assert_same(result, cpu.run(threads=1, generations=4))


@pytest.mark.parametrize(
    ("traits", "message"),
    [
        ({"version": 11_040}, "driver is too old: it has CUDA 11.4"),
        ({"capability": (7, 0)}, "compute capability 7.0, and evofuse needs 7.5"),
        ({"failures": {"cuInit": "CUDA_ERROR_NO_DEVICE"}}, "driver finds none"),
        ({"failures": {"cuInit": "CUDA_ERROR_STUB_LIBRARY"}}, "no NVIDIA driver"),
        ({"failures": {"cuMemAlloc": "CUDA_ERROR_OUT_OF_MEMORY"}}, "too little free memory"),
        ({"failures": {"cuModuleLoadData": "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"}}, "driver is too old"),
        ({"failures": {"cuGraphLaunch": "CUDA_ERROR_ECC_UNCORRECTABLE"}}, "the GPU failed: cuGraphLaunch"),
    ],
)
def test_an_unfit_machine_gets_one_message(gpu, traits, message):
    with gpu_for(gpu, **traits), pytest.raises(UserError, match=message) as caught:
        gpu.run()
    assert caught.value.help


def test_a_run_that_cannot_fit_is_refused_before_it_starts():
    large = build("pop = ga.init(100_000, ga.real(1000, low=0, high=1))", target="cuda")
    with gpu_for(large) as driver, pytest.raises(UserError, match=r"needs [\d.,]+ MiB, and [\d.]+ MiB are free"):
        large.run()
    assert not driver.calls["cuMemAlloc"]


def test_no_driver(gpu):
    if has_real_driver():
        pytest.skip("this machine has a driver")
    with pytest.raises(UserError, match="no NVIDIA driver is installed"):
        gpu.run()


def test_no_bindings(gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    with pytest.raises(UserError, match="pip install cuda-bindings"):
        gpu.run()

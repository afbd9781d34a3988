"""Python functions that hang, signals to a run with workers, and forks."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import psutil
import pytest

import evofuse
from evofuse.driver import forks, pipeline
from evofuse.tools.report import run as report
from evofuse_runtime.callbacks import evaluators, hangs
from evofuse_runtime.store.folder import locked
from support import thorough
from test_runs import default_signals  # noqa: F401

pytestmark = pytest.mark.usefixtures("default_signals")

PIPELINE = """\
param loss = python()
param generations = 5
pop = ga.init(4, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=loss)
evolve pop for generations:
    pop = ga.gaussian_mutate(pop, rate=1, std=0.1) |> ga.evaluate_population(minimize=loss)
"""
FORK = multiprocessing.get_context("fork")


@pytest.fixture(scope="module")
def program():
    return evofuse.compile(PIPELINE, loss=np.sum)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(hangs, "WATCH_SECONDS", 0.01)


def in_generation_3(action):
    """A loss that does this in the last call of that generation."""
    calls = iter(range(1, 1000))

    def loss(x):
        if next(calls) == 16:
            action()
        return np.sum(x)

    return loss


def spin():
    while True:
        pass


def sleep():
    time.sleep(1000)


def catch_everything():
    with pytest.raises(evaluators.Abandoned):
        sleep()


@pytest.mark.parametrize(
    ("number", "hang"), [(signal.SIGINT, spin), (signal.SIGTERM, sleep), (signal.SIGINT, catch_everything)]
)
@pytest.mark.filterwarnings("ignore:`loss` is a callable")
def test_the_first_signal_ends_a_function_that_hangs(program, tmp_path, number, hang):
    with pytest.raises(evofuse.Interrupted) as caught:
        program.run(threads=1, out=tmp_path, loss=in_generation_3(lambda: (signal.raise_signal(number), hang())))
    assert caught.value.result.digest == program.run(threads=1, generations=2).digest
    assert evofuse.resume(tmp_path, threads=1, loss=np.sum).digest == program.run(threads=1).digest
    assert signal.getsignal(hangs.BREAK) == signal.SIG_DFL


def test_a_time_limit_ends_a_function_that_hangs(program):
    result = program.run(threads=1, time_limit=0.5, loss=in_generation_3(sleep))
    assert (result.stopped_by, result.generations) == ("time", 2)


def test_a_report_ends_a_function_that_hangs(program, tmp_path):
    """The function hangs from its 9th call on, once the flag exists. If it wakes, it leaves a mark."""
    flag, mark, model = tmp_path / "flag", tmp_path / "woke", tmp_path / "model.py"
    model.write_text(f"""
import itertools, os, time
calls = itertools.count()
def loss(x):
    if os.path.exists("{flag}") and next(calls) >= 8 and not os.path.exists("{mark}"):
        time.sleep(30)
        os.mkdir("{mark}")
    return x.sum()
""")
    program.run(threads=1, out=tmp_path / "run", loss=f"{model}:loss")
    flag.touch()
    content = report.content(tmp_path / "run", [], 0.5)
    assert not mark.exists() and "--time-limit" in content["notes"][0] and content["solution"]


def test_a_call_that_cannot_be_broken_is_named(program, capsys):
    def deaf():
        signal.raise_signal(signal.SIGINT)
        earlier = signal.pthread_sigmask(signal.SIG_BLOCK, [hangs.BREAK])
        while "test_processes.py:" not in capsys.readouterr().err:
            time.sleep(0.05)
        signal.pthread_sigmask(signal.SIG_SETMASK, earlier)

    with pytest.raises(evofuse.Interrupted, match="after generation 2"):
        program.run(threads=1, loss=in_generation_3(deaf))


def test_sigterm_stops_a_sweep_and_its_workers(program, tmp_path):
    before = set(psutil.Process().children())
    workers = []

    def terminate(done, total):
        workers.extend(child for child in set(psutil.Process().children()) - before if "popen" in str(child.cmdline()))
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
        signal.raise_signal(signal.SIGTERM)

    with pytest.raises(KeyboardInterrupt):
        evofuse.sweep(program, tmp_path, seeds=2, workers=1, progress=terminate)
    assert workers and not any(worker.is_running() for worker in workers)


def test_workers_share_the_cores_among_their_libraries(monkeypatch):
    for name in evaluators.THREAD_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("MKL_NUM_THREADS", "5")
    monkeypatch.setattr(evaluators, "core_count", lambda: 1)
    processes = evaluators.Processes(1)
    try:
        blas = processes.call(lambda: __import__("threadpoolctl").threadpool_info()).result()
        assert {library["num_threads"] for library in blas} == {1}
        assert processes.call(os.getenv, "MKL_NUM_THREADS").result() == "5"
    finally:
        processes.close()


BUSY_WORKER = """
import os, subprocess
from evofuse_runtime.callbacks.evaluators import Processes

def simulate():
    simulator = subprocess.Popen(["sleep", "100"])
    print(os.getpid(), simulator.pid)
    simulator.wait()

Processes(1).call(simulate).result()
"""


@pytest.mark.parametrize("number", [signal.SIGKILL, pytest.param(signal.SIGHUP, marks=thorough)])
def test_no_worker_outlives_its_parent(number):
    with subprocess.Popen([sys.executable, "-c", BUSY_WORKER], stdout=subprocess.PIPE) as parent:
        assert len(parent.stdout.readline().split()) == 2
        parent.send_signal(number)
        parent.communicate(timeout=60)  # The pipe ends once the worker and its simulator have.


def test_a_process_forked_during_a_run_is_no_part_of_it(program, tmp_path):
    ended, lasting = FORK.Process(target=sleep, daemon=True), FORK.Process(target=sleep, daemon=True)

    def fork():
        lasting.start()
        ended.start()
        ended.terminate()
        ended.join(30)

    try:
        assert program.run(threads=1, out=tmp_path, loss=in_generation_3(fork)).stopped_by == "generations"
        assert ended.exitcode == -signal.SIGTERM
        with locked(tmp_path):
            assert lasting.is_alive()
    finally:
        lasting.kill()
        ended.kill()


def test_a_forked_process_does_not_keep_the_lock_of_a_killed_run(tmp_path):
    forked, finished = FORK.Event(), FORK.Event()

    def killed_run():
        with locked(tmp_path):
            if os.fork():
                os.kill(os.getpid(), signal.SIGKILL)
            forked.set()
            finished.wait(60)
            os._exit(0)

    (run := FORK.Process(target=killed_run)).start()
    try:
        assert forked.wait(60)
        run.join()
        with locked(tmp_path):
            pass
    finally:
        finished.set()


def test_a_process_forked_while_another_thread_compiles_can_compile(monkeypatch):
    monkeypatch.setattr(forks, "PATIENCE_SECONDS", 0.01)
    begun, forked = threading.Event(), threading.Event()

    def compile_slowly():
        with pipeline.compiling():
            begun.set()
            forked.wait()

    (thread := threading.Thread(target=compile_slowly)).start()
    begun.wait()
    (child := FORK.Process(target=evofuse.check, args=("output one = 1",), daemon=True)).start()
    forked.set()
    thread.join()
    child.join(60)
    assert child.exitcode == 0


FIRST_COMPILE = """
import multiprocessing, sys, threading, time
from evofuse import compile
from evofuse.driver import forks

forks.PATIENCE_SECONDS = 100
threading.Thread(target=compile, args=["output one = 1"]).start()
while not {"evofuse.driver.pipeline", "logging"} <= sys.modules.keys():
    time.sleep(0.001)
(child := multiprocessing.get_context("fork").Process(target=compile, args=["output two = 2"], daemon=True)).start()
child.join(60)
sys.exit(child.exitcode != 0)
"""


@thorough
def test_a_process_forked_while_another_thread_imports_the_compiler_can_compile(tmp_path):
    environment = os.environ | {"EVOFUSE_CACHE": str(tmp_path)}
    subprocess.run([sys.executable, "-c", FIRST_COMPILE], env=environment, check=True, timeout=90)

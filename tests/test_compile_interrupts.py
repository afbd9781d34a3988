"""Ctrl-C ends a compile, also within native code, and the process can compile again."""

import os
import signal
import sys

import pytest

from evofuse.analysis import size
from evofuse.targets.cpu.target import Cpu
from evofuse_dialects.declare import Op
from evofuse_runtime.errors import UserError
from support import build, run

SPHERE = "pop = ga.init(8, ga.real(3, low=0, high=1)) |> ga.evaluate_population(minimize=lambda x: sum(x * x))"


@pytest.fixture(scope="module")
def code():
    return build(SPHERE).artifact.code


@pytest.fixture
def long_programs(monkeypatch):
    """Every program counts as long."""
    monkeypatch.setattr(size, "LONG_MODULE_OPS", 0)


def test_a_child_process_makes_the_same_code(code, long_programs):
    assert build(SPHERE).artifact.code == code


def test_native_code_that_never_returns_is_ended(long_programs, monkeypatch, tmp_path):
    def stuck(self, build):
        (tmp_path / "child").write_text(str(os.getpid()))
        os.kill(os.getppid(), signal.SIGINT)
        signal.sigwait([signal.SIGUSR2])

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Cpu, "optimize", stuck)
        build(SPHERE)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "child").read_text()), 0)
    assert run(SPHERE).best.fitness < 3


def test_a_child_that_dies_is_an_error(long_programs, monkeypatch):
    monkeypatch.setattr(Cpu, "optimize", lambda self, build: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(UserError, match="lack of memory"):
        build(SPHERE)


def test_an_interrupt_within_a_callback_of_mlir_keeps_its_type(code, monkeypatch):
    def interrupted(op):
        monkeypatch.undo()
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Op, "check_types", interrupted)
    with pytest.raises(KeyboardInterrupt):
        build(SPHERE)
    assert sys.getprofile() is None
    assert build(SPHERE).artifact.code == code

"""The command line: its output, its exit statuses and what it imports."""

import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from typer.testing import CliRunner

import evofuse
from evofuse.tools.cli import COMMANDS, app

EVOFUSE = [sys.executable, "-m", "evofuse"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def call(*words, status=0):
    done = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def strict(*words, status=0):
    return json.loads(call(*words, "--json", status=status).stdout, parse_constant=pytest.fail)


def test_json_is_strict_and_agrees_with_python(troubled, tmp_path):
    printed = strict("run", troubled, "--seed", 4, "--set", "generations=1e1", "--set", "offset = 1")
    result = evofuse.compile(troubled).run(4, offset=1)
    best = {"fitness": result.best.fitness, "violation": 0, "genome": result.best.genome.tolist(), "feasible": True}
    assert (printed["best"], printed["digest"], printed["stopped_by"]) == (best, result.digest, "generations")
    assert printed["outputs"]["odd"] == ["inf", "nan", "text"]
    assert printed["seconds"].keys() == {"compile", "run"}
    assert strict("run", troubled)["folder"] != printed["folder"]
    assert len(list(tmp_path.glob("runs/troubled-*/result.json"))) == 2


def test_an_infeasible_result_is_marked(troubled):
    assert "INFEASIBLE" in call("run", troubled, "--set", "least=2").stdout
    assert "INFEASIBLE" not in call("run", troubled).stdout
    assert strict("run", troubled, "--set", "least=2")["best"]["feasible"] is False


def test_compile_run_and_resume(adaptive):
    assert strict("compile", adaptive)["run_time_params"] == ["generations", "rate", "goal", "centre"]
    assert "4 generations, 60 evaluations" in call("run", "adaptive.evx", "--set", "generations=4", "--out", "a").stdout
    assert strict("resume", "a", "--set", "generations=10")["digest"] == strict("run", adaptive)["digest"]
    assert "fixed at 12" in call("run", "adaptive.evx", "--set", "population=3", status=2).stderr


def test_profile_times_each_kernel(adaptive):
    kernels = strict("run", adaptive, "--profile")["profile"]
    assert {kernel["phase"] for kernel in kernels if kernel["seconds"] > 0} == {"setup", "step", "finish"}
    assert "adaptive.ga:" in call("run", adaptive, "--profile").stdout


def test_check_and_ir(tmp_path):
    (tmp_path / "x.ga").write_text("param n = 2\noutput a = sqrt(n)\n")
    assert strict("check", "x.ga") == {"errors": []}
    assert "define" in call("ir", "x.ga", "--stage", "llvm").stdout
    passes = strict("ir", "x.ga", "--all", "passes")["passes"]
    assert [entry["file"] for entry in passes] == sorted(f"passes/{path.name}" for path in tmp_path.glob("passes/??-*"))
    (tmp_path / "x.ga").write_text("output a = b\noutput c = d\n")
    assert [error["line"] for error in strict("check", "x.ga", status=1)["errors"]] == [1, 2]
    (tmp_path / "x.ga").write_text("")
    assert "gives no result" in call("run", "x.ga", status=1).stderr
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("run absent.ga", 1, "cannot read absent.ga"),
        ("run absent.evx", 1, "cannot read `absent.evx`"),
        ("resume .", 1, "not a run's folder"),
        ("run FILE --set fail_at=2", 1, "troubled.ga:15"),
        ("run FILE --set generations=-1", 1, "at least 0"),
        ("run FILE --out FILE/below", 1, "cannot make the run's folder"),
        ("compile FILE -o absent/x.evx", 1, "cannot write"),
        ("run FILE --out FILE", 2, "never writes over"),
        ("run FILE --set generation=2", 2, "did you mean `generations`"),
        ("run FILE --set offset=0,5", 2, "must be a number"),
        ("run FILE --set offset", 2, "name=value"),
        ("run FILE --target gpu", 2, "cpu or cuda"),
        ("run FILE --time-limit soon", 2, "not a length of time"),
        ("run FILE --checkpoint-every 0", 2, "between checkpoints"),
        ("run FILE --threads 0", 2, "number of threads"),
        ("compile FILE -o FILE", 2, "does not end in .evx"),
        ("ir FILE --stage ptx", 2, "no stage `ptx`"),
    ],
)
def test_faults(troubled, words, status, message):
    done = call(*(word.replace("FILE", str(troubled)) for word in words.split()), status=status)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_cached_or_compiled_program_starts_without_the_compiler(adaptive):
    call("compile", adaptive)
    for file in (adaptive, "adaptive.evx"):
        words = [sys.executable, "-X", "importtime", *EVOFUSE[1:], "run", file, "--seed", "9", "--set", "rate=0.1"]
        lines = subprocess.run(words, capture_output=True, text=True, check=True).stderr.splitlines()
        packages = {line.split("|")[-1].strip().split(".")[0] for line in lines}
        assert "numpy" in packages
        assert not packages & {"torch_mlir", "evofuse_dialects", "lark", "networkx", "rich", "pydantic"}


def test_a_terminal_shows_progress_and_ctrl_c_gives_the_best_so_far(troubled):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*EVOFUSE, "run", troubled, "--set", "spin_at=5", "--json"],
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(theirs)
        shown = b""
        while b"best" not in shown:
            shown += os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
        with suppress(OSError):
            while os.read(ours, 1000):
                pass
        printed = json.loads(process.stdout.read())
    os.close(ours)
    assert (process.returncode, printed["stopped_by"]) == (130, "interrupt")
    assert printed["digest"] == evofuse.compile(troubled).run(generations=printed["generations"]).digest


def test_every_command_and_public_name_can_be_loaded():
    listed = call("--help").stdout
    assert all(f" {name} " in listed for name in COMMANDS)
    assert "'resume'" in call("resum", status=2).stderr
    assert [getattr(evofuse, name).__name__.rpartition(".")[2] for name in evofuse.__all__] == evofuse.__all__

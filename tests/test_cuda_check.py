"""The commands that check a real GPU, tried at small sizes on the stand-in."""

import json
import os
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest
from benchmarks import gpu, gpu_cases, gpu_prepare
from benchmarks.gpu_trials import PLAN
from benchmarks.workloads import Goal

from support import thorough

SMALL = {"population": 16, "genes": 12, "generations": 2, "steps": 20, "size": 8, "islands": 2}
CASES = {case.name: case for case in gpu_cases.all_cases()}
NSGA2 = "zdt1-20000"

# Each process of the check starts with this, and so has the stand-in and no compiler. A trial is not repeated.
GPU_MACHINE = """
import sys
sys.modules["evofuse"] = sys.modules["evofuse_dialects"] = None
if "gpu_trials:" in " ".join(sys.orig_argv):
    import cuda.bindings
    from benchmarks import measure
    from ptx.driver import StandIn
    cuda.bindings.driver = StandIn()
    measure.LEAST_REPEATS = measure.MOST_REPEATS = 1
"""


def prepare(folder, name):
    case = CASES[name]
    params = {key: min(value, SMALL[key]) for key, value in case.params.items()}
    gpu_prepare.prepare(folder, [replace(case, params=params)])


@pytest.fixture(autouse=True)
def gpu_machine(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(GPU_MACHINE)
    paths = [tmp_path, *Path(__file__).parents[:2], os.environ.get("PYTHONPATH", "")]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, paths)))
    monkeypatch.setattr(gpu, "JAX_PLATFORM", "cpu")
    monkeypatch.setattr(gpu, "find_spec", lambda name: name != "evox" and find_spec(name))


@pytest.fixture(scope="module")
def nsga2(tmp_path_factory):
    prepare(folder := tmp_path_factory.mktemp("gpu"), NSGA2)
    return folder


def test_a_case_is_compared_timed_and_judged(nsga2, capsys, monkeypatch):
    unreachable = replace(CASES[NSGA2], must=Goal(float("inf"), gpu_cases.ONE_CORE))
    monkeypatch.setattr(gpu, "all_cases", lambda: [unreachable])
    assert not gpu.check(nsga2)
    text = capsys.readouterr().out
    for part in ("same digest", "EvoX: skipped", "one core MISSED", "zdt1.ga:", "Failed: none", f"goal: {NSGA2}"):
        assert part in text
    seconds = [kernel["seconds"] for kernel in json.loads((nsga2 / gpu.RESULTS).read_text())[NSGA2]["kernels"]]
    assert seconds == sorted(seconds, reverse=True)


@thorough
def test_a_different_digest_is_found(nsga2, capsys):
    assert gpu.check(nsga2, digests_only=True)
    run = gpu.Check(nsga2)
    run.plan[NSGA2]["digest"] = "0" * 64
    assert run.differences([CASES[NSGA2]]) == [NSGA2]
    assert "DIFFERENT DIGEST" in capsys.readouterr().out


def test_what_the_time_does_not_reach_fails(nsga2, capsys):
    assert not gpu.check(nsga2, minutes=0)
    assert f"Failed: {NSGA2}" in capsys.readouterr().out


def test_a_folder_or_a_case_that_was_not_prepared_is_refused(nsga2, tmp_path):
    with pytest.raises(gpu.UserError, match=f"has no {PLAN}"):
        gpu.check(tmp_path)
    with pytest.raises(gpu.UserError, match="no case racing"):
        gpu.check(nsga2, ["racing"])


@thorough
@pytest.mark.parametrize(
    "name", {case.file: name for name, case in CASES.items() if case.timed and case.peers}.values()
)
def test_each_kind_of_comparison_runs(name, tmp_path, capsys):
    prepare(tmp_path, name)
    gpu.check(tmp_path)
    assert "Without the CPU's digest: none\nFailed: none" in capsys.readouterr().out

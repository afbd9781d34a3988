"""Sequential loops and branches that hold kernels, and the listing of the schedule."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from evofuse.targets.cuda import merging
from evofuse_runtime.abi.cuda import gpu_launches
from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, run_on_gpu
from support import build, thorough

# A power iteration between generations, within a loop within a branch. Small enough, it is one kernel.
ITERATING = """
param n = 300
param last = 0
m = 1 / (1 + arange(n)[:, None] + arange(n))
pop = ga.init(4, ga.real(2, 0, 1)) |> ga.evaluate_population(minimize=sum)
v, steps = ones(n), 0
evolve pop for 3:
    if generation != 2:
        for again in range(generation):
            change = inf
            while change > 1e-2 / (generation + again):
                w = sum(sqrt(m) * v, axis=1)
                w = w / w[last * steps]
                change, v, steps = max(abs(w - v)), w, steps + 1
output v = v
output steps = steps
"""


def expected(n):
    root, v, steps = np.sqrt(1 / (1 + np.arange(n)[:, None] + np.arange(n))), np.ones(n), 0
    for generation in (1, 3):
        for again in range(generation):
            change = np.inf
            while change > 1e-2 / (generation + again):
                w = root @ v / (root @ v)[0]
                change, v, steps = np.abs(w - v).max(), w, steps + 1
    return v, steps


def repeated(experiment):
    return [launch for launch in experiment.manifest.launches["step"] if launch.loops and launch.items > 1]


@pytest.fixture(scope="module")
def large():
    return build(ITERATING)


def test_a_loop_holds_kernels_only_if_they_are_large(large):
    small = build(ITERATING, n=9)
    assert {len(launch.loops) for launch in repeated(large)} == {2} and not repeated(small)
    for experiment, n in ((large, 300), (small, 9)):
        outputs, (v, steps) = experiment.run(threads=2).outputs, expected(n)
        np.testing.assert_allclose(outputs["v"], v, 1e-12)
        assert outputs["steps"] == steps


@pytest.mark.parametrize("by_host", [False, pytest.param(True, marks=thorough)])
def test_a_gpu_repeats_the_same_launches(by_host, monkeypatch):
    monkeypatch.setattr(merging, "HOST_WAIT", -1e9 if by_host else 1e9)
    monkeypatch.setattr(merging.Merged, "can_repeat", not by_host)
    experiment = build(ITERATING, target="cuda", n=120)
    assert repeated(experiment)
    assert any(each.launch.loops for each in gpu_launches(experiment.manifest, "step")) == by_host
    assert_same(run_on_gpu(experiment), build(ITERATING, n=120).run())


def test_a_fault_or_a_time_limit_ends_the_loop(large):
    with pytest.raises(UserError, match="index 400 is out of range") as caught:
        large.run(last=200)
    assert "w[last * steps]" in caught.value.span.text
    endless = build(ITERATING.replace("change > 1e-2", "change > -1"))
    result = endless.run(time_limit=0.2)
    assert repeated(endless) and (result.stopped_by, result.generations) == ("time", 0)


def test_a_python_function_is_called_between_loops():
    text = ITERATING.replace("minimize=sum", "minimize=f").replace("param n", "param f = python()\nparam n")
    text = text.replace("output v =", "    pop = ga.evaluate_population(ga.mutate(pop), minimize=f)\noutput v =")
    result = build(text, f=np.sum).run()
    assert (result.outputs["steps"], result.evaluations) == (expected(300)[1], 16)


def test_the_listing():
    file = Path(__file__).parents[1] / "examples" / "rastrigin.ga"
    command = [sys.executable, "-m", "evofuse", "ir", str(file), "--stage", "schedule"]
    text, described = (subprocess.check_output(command + more, text=True) for more in ([], ["--json"]))
    (breeding,) = [launch for launch in json.loads(described)["generation"] if launch["line"] == 18]
    assert (breeding["items"], breeding["repeats"], breeding["strategy"]) == (1024, 1, "genes in lanes")
    assert breeding["width"] >= 4
    assert [breeding["kernel"], "18", "1,024"] in [line.split()[:3] for line in text.splitlines()]


def test_rows_of_a_length_known_only_at_run_time_are_shared():
    experiment = build("""
        param rows = 0
        m = 1 / (1 + arange(400)[:, None] + arange(400))
        output totals = [sum(sqrt(m[i] + i)) for i in range(min(max(rows, 0), 400))]
    """)
    assert (
        max(launch.items for launch in experiment.manifest.launches["setup"] if launch.span and launch.span.line == 4)
        >= 400
    )
    m = 1 / (1 + np.arange(400)[:, None] + np.arange(400))
    for rows in (0, 7, 400):
        totals = experiment.run(rows=rows, threads=2).outputs["totals"]
        np.testing.assert_allclose(totals, np.sqrt(m + np.arange(400)[:, None]).sum(axis=1)[:rows])

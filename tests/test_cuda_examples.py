"""Small runs of every example give the CPU's bits on the stand-in GPU, and ptxas compiles them without spills."""

import functools
import re
import subprocess
from importlib import metadata
from pathlib import Path

import pytest

from ptx.compare import assert_same, run_on_gpu
from support import build, thorough

EXAMPLES = Path(__file__).parents[1] / "examples"
SMALL = {"population": 40, "generations": 3, "steps": 40, "genes": 200}
SMALLER = {"pack_race": {"population": 10, "generations": 2, "steps": 12}}
SLOW = ("symbolic", "symbolic_front")
ALWAYS_ASSEMBLED = ("racing", "xor")
PUBLIC = ("cartpole", "curve_fit", "knapsack", "phrase", "racing", "rastrigin", "tour", "vessel", "xor", "zdt1")

examples = sorted(file for file in EXAMPLES.glob("*.ga") if "python(" not in file.read_text())


@functools.cache
def compiled(file, target, **larger):
    text = file.read_text()
    params = {name: value for name, value in SMALL.items() if re.search(rf"^param {name} =", text, re.M)}
    return build(text, file=file, target=target, **params | SMALLER.get(file.stem, {}) | larger)


def compare(file):
    assert_same(run_on_gpu(compiled(file, "cuda"), seed=5), compiled(file, "cpu").run(seed=5, threads=1))


def assemble(experiment, architecture, folder, *options):
    try:
        ptxas = next(file.locate() for file in metadata.files("nvidia-cuda-nvcc") if file.name == "ptxas")
    except metadata.PackageNotFoundError:
        pytest.skip("ptxas is only published for Linux and Windows")
    (folder / "code.ptx").write_bytes(experiment.artifact.code)
    command = [ptxas, "--verbose", "--warning-as-error", f"--gpu-name={architecture}", *options, "code.ptx"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(re.findall(r"(\d+) bytes spill", done.stderr)) == {"0"}, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    "file", [pytest.param(file, id=file.stem, marks=thorough if file.stem in SLOW else ()) for file in examples]
)
def test_example_gives_the_cpus_bits(file):
    compare(file)
    assert not re.search(r"\.extern|__nv_|\.ftz|\.approx|\.full", compiled(file, "cuda").artifact.code.decode())


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@pytest.mark.parametrize(
    "file",
    [pytest.param(file, id=file.stem, marks=() if file.stem in ALWAYS_ASSEMBLED else thorough) for file in examples],
)
def test_ptxas_accepts_example(file, architecture, tmp_path):
    assemble(compiled(file, "cuda"), architecture, tmp_path)


@pytest.mark.parametrize(
    ("name", "sizes", "strategy"),
    [
        ("racing", {"steps": 4000}, "a group of 8 threads for each item, refilled"),
        ("rastrigin", {"genes": 1000}, "a group of 32 threads for each item"),
    ],
)
def test_large_population(name, sizes, strategy, tmp_path):
    experiment = compiled(EXAMPLES / f"{name}.ga", "cuda", population=65_536, **sizes)
    lines = (EXAMPLES / f"{name}.ga").read_text().splitlines()
    steps = [launch for launch in experiment.manifest.launches["step"] if launch.items == 65_536]
    assert [launch.strategy for launch in steps if "evaluate" in lines[launch.span.line - 1]][-1] == strategy
    assemble(experiment, "sm_90", tmp_path)


@thorough
@pytest.mark.parametrize("name", PUBLIC)
def test_public_problem_gives_the_cpus_bits(public_data, name):
    compare(public_data.parent / "programs" / f"{name}.ga")

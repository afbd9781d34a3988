"""The code for 64-bit Arm, run under an emulator, gives this machine's bits."""

import shutil
import subprocess

import pytest

import evofuse
from evofuse.api import source_of
from evofuse.driver.options import Options
from evofuse.installation import examples_folder
from evofuse.tools.export import native
from support import thorough

EMULATOR, LINKER = "qemu-aarch64", "aarch64-linux-gnu-gcc"
pytestmark = pytest.mark.skipif(
    not (shutil.which(EMULATOR) and shutil.which(LINKER)), reason=f"needs {EMULATOR} and {LINKER}"
)

MAIN = """
#include "search.h"

int main(void) {
    evofuse_session run;
    char digest[65];
    if (evofuse_open(&run, &search_pipeline, 5, 2) || evofuse_run(&run)) return puts(run.error), 1;
    evofuse_digest(&run, digest);
    puts(digest);
}
"""
SMALL = """
def cost(x):
    return sum(x * x - cos(x))
pop = ga.init(19, ga.real(11, low=-5, high=5)) |> ga.evaluate_population(minimize=cost)
evolve pop for 5:
    pop = ga.tournament_select(pop) |> ga.gaussian_mutate(rate=1, std=0.3) |> ga.evaluate_population(minimize=cost)
"""
# A C program cannot call Python.
EXAMPLES = [file for file in sorted(examples_folder().glob("*.ga")) if file.stem not in ("features", "gym")]
ALGORITHM = """
from algorithms import {name}
def cost(x):
    return sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)
pop = {name}(ga.real(6, low=-5, high=5), minimize={objectives}, max_evaluations=1500)
"""
OBJECTIVES = dict.fromkeys(["cma_es", "lq_cma_es", "portfolio", "l_shade", "particle_swarm"], "cost")
OBJECTIVES |= dict.fromkeys(["nsga3", "moead"], "lambda x: (cost(x), x[0], x[1], -x[2])")


def assert_same_on_arm(folder, pipeline, **settings):
    _, code, header = native.emit(source_of(pipeline), settings, Options(cpu="armv8-a"), "search")
    for name, content in {"search.o": code, "search.h": header.encode(), "main.c": MAIN.encode()}.items():
        (folder / name).write_bytes(content)
    subprocess.run([LINKER, "-static", "main.c", "search.o", "-pthread"], cwd=folder, check=True)
    ran = subprocess.run([EMULATOR, folder / "a.out"], capture_output=True, text=True)
    assert ran.stdout.strip() == evofuse.compile(pipeline, **settings).run(seed=5, threads=1).digest


def test_a_small_pipeline(tmp_path):
    assert_same_on_arm(tmp_path, SMALL)


@thorough
@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.stem)
def test_an_example(tmp_path, file):
    assert_same_on_arm(tmp_path, file, generations=4)


@thorough
@pytest.mark.parametrize("name", OBJECTIVES)
def test_an_algorithm(tmp_path, name):
    assert_same_on_arm(tmp_path, ALGORITHM.format(name=name, objectives=OBJECTIVES[name]))

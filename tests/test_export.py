"""C through CMake, and ONNX."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from typer.testing import CliRunner

import evofuse
from evofuse.tools.cli import app
from support import thorough

ROOT = Path(__file__).parents[1]
needs_cmake = pytest.mark.skipif(not shutil.which("cmake") or not shutil.which("cc"), reason="needs CMake and C")

NETWORKS = """
param generations = 30
param at = 0
probes = [[0.5, -1.0, 2.0], [0.0, 0.3, -0.7]]
genome = {genome}
def size(g):
    return {size}
pop = ga.init(16, genome) |> ga.evaluate_population(maximize=size)
evolve pop for generations:
    pop = ga.tournament_select(pop, size=3) |> ga.mutate() |> ga.evaluate_population(maximize=size)
best = ga.best_ever(pop).genome
output answers = [nn.forward({network}, probe) for probe in probes]
output probed = probes[at][0]
"""
MLP = NETWORKS.format(
    genome='ga.record(on=ga.binary(3), net=nn.mlp([3, 5, 4, 2], activation="tanh", output="steep_sigmoid"))',
    size="sum(g.net) + sum(g.on)",
    network="best.net",
)
NEAT = NETWORKS.format(
    genome='nn.neat(3, 2, activation="sigmoid", output="identity")', size="g.hidden + g.connections", network="best"
)
# Twenty individuals share nine genomes, and all are on the front. The fields share a buffer.
FIXED = ", ".join(f"fixed{number}=ga.integer(low=7, high=7)" for number in range(7))
FRONT = f"""
genome = ga.record(x=ga.integer(low=-300, high=-298), y=ga.integer(low=1, high=3), {FIXED})
pop = ga.init(20, genome) |> ga.evaluate_population(minimize=lambda r: (r.x, -r.x))
"""

PROGRAM = r"""
#include "neat.h"
#include "front.h"

int main(void) {
    evofuse_session s;
    char digest[65];
    if (evofuse_open(&s, &neat_pipeline, 3, 2) || evofuse_advance(&s, 4) || evofuse_run(&s)) return 1;
    evofuse_digest(&s, digest);
    printf("%s %.17g\n", digest, evofuse_output(&s, "answers", 3));
    evofuse_close(&s);
    if (evofuse_open(&s, &neat_pipeline, 3, 1) || !evofuse_set(&s, "at", 0.5) || evofuse_set(&s, "at", 7)) return 2;
    if (!evofuse_run(&s)) return 3;
    puts(s.error);
    evofuse_close(&s);
    if (evofuse_open(&s, &front_pipeline, 3, 1) || evofuse_run(&s)) return 4;
    for (int i = 0; i < evofuse_winner_count(&s); i++)
        printf("%g %g ", evofuse_gene(&s, i, 1), evofuse_fitness(&s, i, 0));
    evofuse_close(&s);
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.21)
project(user C)
add_subdirectory("{root}" evofuse)
add_executable(user main.c)
target_compile_options(user PRIVATE -std=c99 -Wall -Wextra -Wpedantic -Werror)
evofuse_add_pipeline(user neat.ga SET generations=20)
evofuse_add_pipeline(library front.ga)
target_link_libraries(user PRIVATE library)
"""


def cli(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def built(project, folder):
    command = folder / "evofuse-command"
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m evofuse "$@"\n')
    command.chmod(0o755)
    subprocess.run(["cmake", "-S", project, "-B", folder / "build", f"-DEVOFUSE_EXECUTABLE={command}"], check=True)
    subprocess.run(["cmake", "--build", folder / "build"], check=True)
    return folder / "build"


def printed(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True, env={"PATH": os.devnull}).stdout


@pytest.fixture(scope="module")
def neat():
    return evofuse.compile(NEAT)


@needs_cmake
def test_the_c_example_gives_the_digest_of_the_command_line(tmp_path):
    lines = dict(line.split() for line in printed(built(ROOT, tmp_path) / "racing", "5", "3").splitlines())
    file = ROOT / "examples" / "racing.ga"
    ran = json.loads(cli("run", file, "--seed=5", "--set=generations=3", "--out", tmp_path / "run", "--json").stdout)
    assert (lines["digest"], float(lines["best"])) == (ran["digest"], ran["best"]["fitness"])


@needs_cmake
def test_two_pipelines_in_a_users_project(tmp_path, neat):
    (project := tmp_path / "my project").mkdir()
    files = {"neat.ga": NEAT, "front.ga": FRONT, "main.c": PROGRAM, "CMakeLists.txt": PROJECT.format(root=ROOT)}
    for name, text in files.items():
        (project / name).write_text(text)
    first, fault, front = printed(built(project, project) / "user").splitlines()
    result = neat.run(seed=3, generations=20)
    assert (first.split()[0], float(first.split()[1])) == (result.digest, result.outputs["answers"][1, 1])
    assert "neat.ga:13: " in fault and "7" in fault.rpartition(": ")[2]
    winners = evofuse.compile(FRONT).run(seed=3).front
    assert list(map(float, front.split())) == [value for one in winners for value in (one.genome["y"], one.fitness[0])]


@thorough
@needs_cmake
def test_a_library_in_a_project_that_has_only_cxx(tmp_path):
    project = f"""
        cmake_minimum_required(VERSION 3.21)
        project(app CXX)
        add_subdirectory("{ROOT}" evofuse)
        evofuse_add_pipeline(library six.ga)
        add_executable(app main.cpp)
        target_link_libraries(app PRIVATE library)
    """
    program = """
        #include "six.h"
        int main() {
            evofuse_session s;
            if (!evofuse_open(&s, &six_pipeline, 0, 1) && !evofuse_run(&s)) printf("%g", evofuse_output(&s, "six", 0));
        }
    """
    for name, text in {"CMakeLists.txt": project, "six.ga": "output six = 2 * 3", "main.cpp": program}.items():
        (tmp_path / name).write_text(text)
    assert printed(built(tmp_path, tmp_path) / "app") == "6"


def test_c_cannot_call_python(tmp_path):
    (file := tmp_path / "p.ga").write_text(
        "pop = ga.init(2, ga.binary(1)) |> ga.evaluate_population(minimize=python())"
    )
    assert "cannot call this Python" in cli("compile", file, "--emit", "c", "-o", tmp_path / "p.o").stderr


def assert_gives_the_answers(file, result):
    probes = np.array([[0.5, -1.0, 2.0], [0.0, 0.3, -0.7]], np.float32)
    (answers,) = onnxruntime.InferenceSession(file).run(["outputs"], {"inputs": probes})
    np.testing.assert_allclose(answers, result.outputs["answers"], rtol=1e-4, atol=1e-6)


def test_onnxruntime_gives_the_outputs_of_a_layered_champion(tmp_path):
    result = evofuse.compile(MLP).run(out=tmp_path / "run", generations=5)
    assert cli("export", tmp_path / "run").exit_code == 0
    assert_gives_the_answers(tmp_path / "run" / "champion.onnx", result)
    with pytest.raises(evofuse.UserError, match="no network `on`"):
        evofuse.export_onnx(result, tmp_path / "x.onnx", field="on")


def test_onnxruntime_gives_the_outputs_of_a_neat_champion(tmp_path, neat):
    result = neat.run(generations=60)
    assert len(result.best.genome["nodes"]) > 4
    evofuse.export_onnx(result, tmp_path / "x.onnx")
    assert_gives_the_answers(tmp_path / "x.onnx", result)

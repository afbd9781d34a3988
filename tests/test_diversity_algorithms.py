"""MAP-Elites, CMA-MAE and novelty search."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

import evofuse
from evofuse.tools import examples
from support import run, thorough

ARM = Path(__file__).parents[1] / "examples" / "arm.ga"
SMALL_ARM = {"joints": 8, "cells": 12, "population": 120, "generations": 300}


@pytest.mark.parametrize(
    "algorithm", ["map-elites", *(pytest.param(name, marks=thorough) for name in ("iso-line", "cma-mae"))]
)
def test_the_arm_reaches_everywhere_with_even_poses(algorithm):
    archive = run(ARM.read_text(), file=ARM, algorithm=algorithm, **SMALL_ARM).archive
    poses = np.array(archive.genomes, float)
    hands = np.exp(1j * poses.cumsum(axis=1)).sum(axis=1)
    np.testing.assert_allclose(archive.behaviours, np.c_[hands.real, hands.imag], atol=1e-4)
    np.testing.assert_allclose(archive.fitness, 1 - poses.var(axis=1), atol=1e-4)
    assert archive.coverage > np.pi / 4  # the share of the square that is within reach
    assert np.mean(archive.fitness) > 0.8


@thorough
@pytest.mark.parametrize("name", ["map-elites", "cma-mae", "novelty-search"])
def test_a_seed_gives_one_result(name, tmp_path):
    (file,) = examples.write(name, tmp_path)
    text, budget = file.read_text(), {"max_evaluations": 3000}
    assert run(text, **budget).digest == run(text, threads=2, fuse=False, **budget).digest


@thorough
def test_map_elites_finds_the_best_subset_of_each_size():
    values = np.random.default_rng(0).permutation(12) + 1
    text = f"""
from algorithms import map_elites
def worth(bits):
    ga.behaviour(sum(bits))
    return sum(bits * {values.tolist()})
archive = map_elites(ga.binary(12), 32, max_evaluations=10001, maximize=worth, grid=(13,), low=-0.5, high=12.5)
"""
    result = run(text)
    assert list(result.archive.fitness) == [0, *np.sort(values)[::-1].cumsum()]
    assert (result.evaluations, result.stopped_by) == (10001, "evaluations")


@thorough
@pytest.mark.parametrize(
    "call",
    [
        "map_elites(ga.real(low=0, high=9), minimize=lambda x: cost(x, 0)",
        "map_elites(ga.real((2, 2), low=0, high=9), isotropic=True, sigma=0.1, minimize=lambda x: cost(*x[0])",
        "map_elites(ga.record(a=ga.real(low=0, high=9), b=ga.real(2)), minimize=lambda x: cost(x.a, x.b[0])",
        "map_elites(nn.mlp([1, 2], activation='identity'), minimize=lambda x: cost(*nn.forward(x, [1.0]))",
        "cma_mae(ga.integer(2, low=0, high=9), emitters=3, minimize=lambda x: cost(*x)",
        "cma_mae(ga.real(2), separable=True, minimize=lambda x: cost(*x)",
    ],
)
def test_each_cell_gets_its_optimum(call):
    text = f"""
from algorithms import cma_mae, map_elites
def cost(a, b):
    ga.behaviour(a)
    return b * b
archive = {call}, grid=10, low=-0.5, high=9.5, offset=100, generations=200)
"""
    archive = run(text).archive
    assert archive.coverage == 1
    assert max(archive.fitness) < 0.01


def test_novelty_is_the_mean_distance_to_the_nearest_neighbours():
    text = """
from algorithms.novelty_search import novelty
points, earlier = rng.uniform(size=(40, 3)), rng.uniform(size=(25, 3))
earlier[20:] = nan
output known = concatenate([points, earlier[:20]])
output scores = novelty(points, earlier, 5)
"""
    outputs = run(text).outputs
    distances, _ = KDTree(outputs["known"]).query(outputs["known"][:40], 6)
    np.testing.assert_allclose(outputs["scores"], distances[:, 1:].mean(axis=1))


def test_novelty_search_leaves_a_trap_that_holds_a_genetic_algorithm(tmp_path):
    (file,) = examples.write("novelty-search", tmp_path)
    novel = evofuse.compile(file)
    file.write_text("from algorithms import genetic\n" + file.read_text().replace("= novelty_search(", "= genetic("))
    greedy = evofuse.compile(file)
    left = [[program.run(seed=seed, threads=1).best.fitness for seed in range(3)] for program in (novel, greedy)]
    assert np.median(left[0]) < 0.5
    assert min(left[1]) >= 4  # the bottom of the cup

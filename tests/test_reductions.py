"""Sums keep the documented order wherever they run, and long ones are shared between threads."""

import numpy as np
import pytest

from ptx.compare import assert_same, run_on_gpu
from support import build


def ordered_sum(values):
    """Along the first axis, as docs/reproducibility.md says."""
    parts = 1 if len(values) <= 16 else 8 if len(values) <= 96 else 32
    blocks = []
    for first in range(0, len(values), 1024):
        block, partial = values[first : first + 1024], np.zeros((parts, *values.shape[1:]), values.dtype)
        for row in range(0, len(block), parts):
            partial[: len(block) - row] += block[row : row + parts]
        while len(partial) > 1:
            partial = partial[: len(partial) // 2] + partial[len(partial) // 2 :]
        blocks.append(partial[0])
    return blocks[0] if len(blocks) == 1 else ordered_sum(np.array(blocks))


def numbers(*shape, dtype=np.float32):
    """Of so many sizes that another order gives other bits."""
    rng = np.random.default_rng(1)
    return (rng.normal(size=shape) * 10 ** rng.uniform(-2, 2, shape)).astype(dtype)


def kernels(experiment):
    return [launch for launches in experiment.manifest.launches.values() for launch in launches if launch.items > 1]


LONG = """
param v_file = path("v.npy")
v = data.array(v_file)
output total = sum(v)
output average = mean(v)
output fused = sum(v * v[::-1] + 1)
output dot = v @ v
output greatest = max(v)
output where = argmin(v)
output positive = sum(v > 0)
"""


@pytest.mark.parametrize(("length", "target"), [(1_100_003, "cpu"), (5_000, "cuda")])
def test_long_reductions_are_kernels(length, target):
    v = numbers(length)
    experiment = build(LONG, v_file=v, target=target)
    result = run_on_gpu(experiment) if target == "cuda" else experiment.run(threads=2)
    found = result.outputs
    assert found["total"] == ordered_sum(v)
    assert found["average"] == ordered_sum(v) / np.float32(length)
    assert found["fused"] == ordered_sum(v * v[::-1] + 1)
    assert found["dot"] == pytest.approx(v.astype(float) @ v, rel=1e-6)
    assert (found["greatest"], found["where"], found["positive"]) == (v.max(), v.argmin(), np.sum(v > 0))
    blocks = [launch for launch in kernels(experiment) if launch.items == -(-length // 1024)]
    assert len(blocks) == 8  # `argmin` finds the least, and then its place.
    assert {launch.strategy for launch in blocks} == {
        "a group of 32 threads for each item" if target == "cuda" else "genes in lanes"
    }
    assert_same(result, build(LONG, v_file=v).run(threads=1) if target == "cuda" else experiment.run(threads=1))


def test_a_length_known_only_at_run_time_has_the_same_order():
    v = numbers(40_000)
    text = 'param v_file = path("v.npy")\nv = data.array(v_file)\nparam n = 1\noutput total = sum(v[:n])'
    experiment = build(text, v_file=v)
    for n in (1, 16, 17, 96, 97, 1024, 1025, 1100, 16_384, 16_385, 40_000):
        assert experiment.run(params={"n": n}).outputs["total"] == ordered_sum(v[:n]), n


@pytest.mark.parametrize("islands", [1, 2])
def test_an_individual_and_a_population_have_the_same_order(islands):
    v = numbers(2_100, dtype=float)
    text = f"""
        param v_file = path("v.npy")
        v = data.array(v_file)
        def score(x):
            return sum(v * float64(x[0]))
        pop = ga.init(2100, ga.real(1, low=0, high=1), islands={islands}) |> ga.evaluate_population(minimize=score)
        evolve pop for 0:
            pop = pop
    """
    result = build(text, v_file=v).run(threads=2)
    genes, scores = result.population.table().ravel(), result.population.fitness.ravel()
    np.testing.assert_array_equal(scores, ordered_sum(v[:, None] * genes.astype(float)))
    means = ordered_sum(scores.reshape(islands, -1).T) / 2100
    assert result.history["mean"][0] == means.sum() / islands


MATRIX = """
param m_file = path("m.npy")
m = data.array(m_file)
output columns = mean(m, axis=0)
output rows = sum(m * m, axis=1)
output transposed = sum(m.T, axis=1)
output whole = sum(m * 2)
output greatest = max(m, axis=0)
output where = argmax(m, axis=0)
output spread = var(m, axis=0)
output some = any(m > 200, axis=0)
"""


@pytest.mark.parametrize(("shape", "target"), [((2_070, 1_100), "cpu"), ((900, 75), "cpu"), ((1_030, 5), "cuda")])
def test_reductions_along_an_axis(shape, target):
    m, count = numbers(*shape), np.float32(shape[0])
    experiment = build(MATRIX, m_file=m, target=target)
    found = (run_on_gpu(experiment) if target == "cuda" else experiment.run(threads=2)).outputs
    expected = {
        "columns": ordered_sum(m) / count,
        "rows": ordered_sum((m * m).T),
        "transposed": ordered_sum(m),
        "whole": ordered_sum(m.ravel() * 2),
        "greatest": m.max(axis=0),
        "where": m.argmax(axis=0),
        "spread": ordered_sum((m - ordered_sum(m) / count) ** 2) / count,
        "some": (m > 200).any(axis=0),
    }
    np.testing.assert_equal(found, expected)


def test_axes_whose_sizes_are_known_only_at_run_time():
    m = numbers(1_100, 130, dtype=float)
    text = """
        param m_file = path("m.npy")
        param rows = 1
        param columns = 1
        m = data.array(m_file)[:rows, :columns]
        output down = sum(m, axis=0)
        output across = sum(m[::-1, ::-1], axis=1)
        output every = all(m > -150, axis=0)
        output count = sum(m > 0, axis=0)
    """
    experiment = build(text, m_file=m)
    for rows, columns in [(1_100, 130), (1_024, 33), (50, 7), (3, 130), (0, 5), (5, 0)]:
        part = m[:rows, :columns]
        expected = {
            "down": ordered_sum(part) if rows else np.zeros(columns),
            "across": ordered_sum(part[::-1, ::-1].T) if columns else np.zeros(rows),
            "every": (part > -150).all(axis=0),
            "count": (part > 0).sum(axis=0),
        }
        np.testing.assert_equal(experiment.run(params={"rows": rows, "columns": columns}, threads=2).outputs, expected)

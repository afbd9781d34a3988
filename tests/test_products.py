"""`@` with a matrix on its right: one order of arithmetic, whatever the tiling and the target."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, run_on_gpu
from support import build, run

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(70, 301)), RNG.normal(size=(301, 141))
HEAD = """
param first = path("a.npy")
param second = path("b.npy")
param n = 37
a, b = data.array(first), data.array(second)
"""
PRODUCTS = [
    "a @ b",
    "a[:16, :32] @ b[:32, :32]",
    "a[3] @ b",
    "a[:5] @ b",
    "b.T @ a.T",
    "a[::-2, 1::3] @ b[:100, :19]",
    "a[:n, n:] @ b[n:, : 2 * n]",
    "a[0, :n] @ b[:n, n:]",
    "a[:n, n:n] @ b[n:n, :n]",
    "a[:3, :7] @ b[:7, :5]",
    "a[:2, :3] @ b[:3, :2]",
    "a[[4, 1, 1]] @ (2 * b)",
    "a.reshape(2, 35, 301) @ b",
    "a.reshape(2, 1, 35, 301)[:, :, :4, :7] @ b.reshape(43, 7, 141)[:3]",
    "a[0, :7] @ b.reshape(43, 7, 141)",
    "a.astype(float32) @ b.astype(float32)",
    "(9 * a).astype(int64) @ (9 * b).astype(int64)",
    "a @ b[:, :3].astype(float32)",
    "(9 * b[:, 0]).astype(int64) @ a.T",
    "(a > 0) @ b[:, :9]",
]
PROGRAM = HEAD + "".join(f"output p{number} = {text}\n" for number, text in enumerate(PRODUCTS))


def running_fma(row, column):
    total = 0.0
    for x, y in zip(row, column, strict=True):
        total = float(Fraction(x) * Fraction(y) + Fraction(total))
    return total


def steps(text, until, **params):
    return {step.name: step.text for step in pipeline.snapshots(Source("test.ga", text), params, Options(), until)}


@pytest.fixture(scope="module")
def outputs():
    return run(PROGRAM, first=A, second=B, threads=2).outputs


@pytest.mark.parametrize("number", range(len(PRODUCTS)), ids=PRODUCTS)
def test_a_product_is_numpys(outputs, number):
    expected = eval(PRODUCTS[number], {"a": A, "b": B, "n": 37, "float32": np.float32, "int64": np.int64})
    tolerance = 1e-4 if expected.dtype == np.float32 else 1e-12
    np.testing.assert_allclose(outputs[f"p{number}"], expected, rtol=0, atol=tolerance, strict=True)


def test_every_tiling_is_a_running_fused_multiply_add(outputs):
    whole = outputs["p0"]
    for i, j in [(0, 0), (69, 140), (33, 128), (64, 15)]:
        assert whole[i, j] == running_fma(A[i], B[:, j])
    for number, same in {2: whole[3], 3: whole[:5], 4: whole.T, 12: whole.reshape(2, 35, 141)}.items():
        np.testing.assert_array_equal(outputs[f"p{number}"], same)
    for number, depth in {1: 32, 9: 7, 10: 3}.items():
        assert outputs[f"p{number}"][1, 1] == running_fma(A[1, :depth], B[:depth, 1])


def test_constants_fold_in_the_same_order():
    a, b = A[:2, :20], B[:20, :3]
    text = f"p = array({a.tolist()}) @ array({b.tolist()})\noutput p = p\noutput z = zeros(int(abs(p[0, 0])) + 1)"
    assert run(text).outputs["p"].tolist() == [[running_fma(row, column) for column in b.T] for row in a]


def test_a_product_in_a_fitness_function():
    result = run(
        HEAD
        + """
def f(x):
    small = (a[:6, :5] @ x.reshape(5, 8).T[:5]).sum()
    return small + (x @ b[:40]).sum() + (a[:, :5] @ x.reshape(5, 8) @ b[:8]).sum()
pop = ga.init(37, ga.real(40, low=-1, high=1)) |> ga.evaluate_population(minimize=f)
output x = ga.genomes(pop)
output f = ga.fitness(pop)
""",
        first=A,
        second=B,
    ).outputs
    expected = [
        (A[:6, :5] @ x.reshape(5, 8).T[:5]).sum() + (x @ B[:40]).sum() + (A[:, :5] @ x.reshape(5, 8) @ B[:8]).sum()
        for x in result["x"].astype(float)
    ]
    np.testing.assert_allclose(result["f"], expected, rtol=1e-6)


def test_lengths_that_differ_at_run_time_are_a_fault():
    with pytest.raises(UserError, match="length 37 does not fit") as caught:
        build(HEAD + "output p = a[:, :n] @ b[: n + 1]", first=A, second=B).run(seed=0)
    assert caught.value.span.line == 6


def test_an_evolution_strategy_has_products_until_they_are_tiled():
    text = steps((Path(__file__).parents[1] / "examples" / "strategy.ga").read_text(), "vector")
    assert text["expand-dialects"].count("linalg.matmul") == 2
    assert "linalg.matmul" not in text["tile-products"]


def test_slices_and_transposes_are_read_where_they_lie():
    text = steps(HEAD + "p = b.T[::2] @ a[n:].T\nq = a.reshape(2, 35, 301) @ b", "linalg", first=A, second=B)
    counts = {name: text["expand-dialects"].count(f"linalg.{name}") for name in ("matmul", "batch_matmul", "generic")}
    assert counts == {"matmul": 1, "batch_matmul": 1, "generic": 0}


def test_a_product_that_all_individuals_share_is_computed_once():
    text = """
def f(x):
    return x @ (a @ a.T) @ x
pop = ga.init(9, ga.real(70, low=-1, high=1)) |> ga.evaluate_population(minimize=f)
output x = ga.genomes(pop)
output f = ga.fitness(pop)
"""
    before, _, inside = steps(HEAD + text, "fused", first=A, second=B)["fuse"].partition("ga.evaluate_population")
    assert (before.count("linalg.matmul"), inside.count("linalg.matmul")) == (1, 1)
    found = run(HEAD + text, first=A, second=B).outputs
    np.testing.assert_allclose(found["f"], ((found["x"] @ A) ** 2).sum(axis=1), rtol=1e-6)


def test_a_gpu_gives_the_same_bits():
    text = HEAD + "output p = a[:20, :n] @ b[:n, :33]\noutput q = a.reshape(2, 35, 301)[:, :3, :70] @ b[:5, :70].T"
    assert_same(run_on_gpu(build(text, target="cuda", first=A, second=B), seed=0), run(text, first=A, second=B))


def test_threads_share_a_large_product():
    launches = build(HEAD + "output p = b @ b.T", first=A, second=B).manifest.launches["setup"]
    assert len([launch for launch in launches if launch.items > 8]) >= 3  # Two operands are packed, then multiplied.

"""The library's linear algebra, against NumPy's."""

import functools
import platform

import numpy as np
import pytest

from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.devices.processor import host_features
from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, run_on_gpu
from support import build

NUMPY = {"float32": np.float32, "int64": np.int64, **vars(np.linalg)}


def matrices(n, seed=0):
    """Symmetric ones: general, with repeated eigenvalues, graded, of low rank, diagonal, tiny, huge and zero."""
    rng = np.random.default_rng(seed)
    q, general = np.linalg.qr(rng.normal(size=(n, n)))[0], rng.normal(size=(n, n))
    general += general.T
    spectra = [rng.integers(-1, 2, n), np.logspace(0, -14, n), np.arange(n) == 0]
    shaped = [(q * spectrum) @ q.T for spectrum in spectra]
    return np.array([general, *shaped, np.diag(general[0]), 1e-200 * general, 1e200 * general, 0 * general])


def outputs(lines, cpu=None, threads=1, **arrays):
    head = "".join(f'param {name}_file = path("x.npy")\n{name} = data.array({name}_file)\n' for name in arrays)
    program = build(head + "\n".join(lines), cpu=cpu, **{f"{name}_file": array for name, array in arrays.items()})
    return program.run(seed=0, threads=threads).outputs


def agree(expressions, **arrays):
    ours = outputs([f"output r{number} = {text}" for number, text in enumerate(expressions)], **arrays)
    for number, text in enumerate(expressions):
        expected, found = eval(text, NUMPY | arrays), np.asarray(ours[f"r{number}"])
        tolerance = (1e-6 if expected.dtype == np.float32 else 1e-10) * np.abs(expected).max(initial=0)
        assert found.shape == expected.shape, text
        assert found.dtype == expected.dtype or not found.ndim, text
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=text)


@pytest.mark.parametrize("n", [1, 3, 141])
def test_factors_and_solutions_are_numpys(n):
    a, b, noise = np.random.default_rng(n).normal(size=(3, n, n))
    a[0, 0] *= n == 1  # It takes a pivot.
    positive = b @ b.T + np.eye(n) + np.triu(noise, 1)  # The upper triangle must not be read.
    agree(["cholesky(c)", "solve(a, b[0])", "inv(a)", "det(a)"], a=a, b=b, c=positive)


def test_stacks_types_and_options_are_numpys():
    a, b = np.random.default_rng(0).normal(size=(2, 2, 3, 4, 4))
    expressions = [
        "cholesky(c.astype(float32), upper=True)",
        "solve(a[:, :1], b[0, :, :, :2])",
        "det((3 * a).astype(int64))",
        "eigh(a, UPLO='U')[0]",
    ]
    agree(expressions, a=a, b=b, c=a @ a.swapaxes(-1, -2) + np.tril(b, -1))


def test_a_determinant_is_zero_or_infinite_only_if_its_value_is():
    twice = np.random.default_rng(0).normal(size=(4, 4))[[0, 1, 2, 1]]
    diagonals = [[1e300, 1e300, 1e-300, -1e-300], [1e-300, 1e-300, 1e300, 1e300], [1e300, 1e300, 1, 1], [np.nan] * 4]
    found = outputs(["output d = det(a)"], a=np.array([twice, *map(np.diag, diagonals)]))["d"]
    np.testing.assert_allclose(found, [0, -1, 1, np.inf, np.nan], rtol=1e-14)


@pytest.mark.parametrize("n", [1, 2, 75])
def test_eigenvalues_and_eigenvectors(n):
    stack = matrices(n)
    found = outputs(["w, v = eigh(a)", "output w = w", "output v = v"], a=np.tril(stack))
    for a, w, v in zip(stack, found["w"], found["v"], strict=True):
        tolerance = 1e-13 * np.abs(w).max()
        np.testing.assert_allclose(w, np.linalg.eigvalsh(a), rtol=0, atol=tolerance)
        np.testing.assert_allclose(a @ v, v * w, rtol=0, atol=tolerance)
        np.testing.assert_allclose(v.T @ v, np.eye(n), rtol=0, atol=1e-13)
        assert (np.diff(w) >= 0).all()
        assert (v[np.abs(v).argmax(axis=0), np.arange(n)] > 0).all()


@pytest.mark.parametrize(
    ("shape", "rank", "call"),
    [
        ((40, 7), 7, "lstsq(a, b)"),
        ((40, 7), 4, "lstsq(a, b[:, 0])"),
        ((5, 21), 5, "lstsq(1e-170 * a, b, rcond=0.3)"),
    ],
)
def test_least_squares_are_numpys(shape, rank, call):
    rng = np.random.default_rng(rank)
    a, b = rng.normal(size=(shape[0], rank)) @ rng.normal(size=(rank, shape[1])), rng.normal(size=(shape[0], 3))
    found = outputs([f"x, r, k, s = {call}", *(f"output {name} = {name}" for name in "xrks")], a=a, b=b)
    for name, expected in zip("xrks", eval(call, NUMPY | {"a": a, "b": b}), strict=True):
        assert np.shape(found[name]) == np.shape(expected)
        np.testing.assert_allclose(found[name], expected, rtol=0, atol=1e-12 * np.abs(expected).max(initial=0))


@pytest.mark.parametrize(
    ("call", "a", "words"),
    [
        ("solve(a, ones(3))", [[0.1, 0.7, 0.3], [1, 2, 3], [0.1, 0.7, 0.3]], "is singular"),
        ("cholesky(a)", [[1, 2], [2, 1]], "not positive definite"),
        ("eigh(a)[0]", [[1, 2], [np.nan, 1]], "NaN or an infinity"),
    ],
)
def test_a_matrix_without_an_answer_is_a_fault_at_the_call(call, a, words):
    with pytest.raises(UserError, match=words) as caught:
        outputs([f"output x = {call}"], a=np.array(a, float))
    assert caught.value.span.text == f"output x = {call}"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("inv(ones((2, 3)))", r"`inv` needs a square matrix, not an array of shape \(2, 3\)"),
        ("eigh(ones(3))", "needs a square matrix"),
        ("det(2)", "needs a square matrix, not an integer"),
        ("solve(eye(2), ones(3))", "as many rows"),
        ("lstsq(ones(3), ones(3))", "needs a matrix"),
        ("eigh(eye(2), 'X')", "UPLO"),
    ],
)
def test_a_wrong_argument_is_refused(call, words):
    with pytest.raises(UserError, match=words):
        pipeline.check(Source("test.ga", f"x = {call}"), {})


FITNESS = """
def f(x):
    a = x.reshape(3, 3).astype(float64)
    c = a @ a.T + eye(3)
    return solve(a, x[:3])[1] + cholesky(c)[2, 1] + eigh(c)[0][1] + lstsq(a[:, :2], x[:3])[0][0]
pop = ga.init(19, ga.real(9, low=-1, high=1)) |> ga.evaluate_population(minimize=f)
output x = ga.genomes(pop)
output f = ga.fitness(pop)
"""


@functools.cache
def scored():
    return build(FITNESS).run(seed=0)


def test_in_a_fitness_function():
    for x, found in zip(scored().outputs["x"].astype(float), scored().outputs["f"], strict=True):
        a = x.reshape(3, 3)
        c = a @ a.T + np.eye(3)
        parts = [np.linalg.solve(a, x[:3])[1], np.linalg.cholesky(c)[2, 1], np.linalg.eigvalsh(c)[1]]
        assert found == pytest.approx(sum(parts) + np.linalg.lstsq(a[:, :2], x[:3])[0][0], rel=1e-6)


def test_a_gpu_gives_the_same_bits():
    assert_same(run_on_gpu(build(FITNESS, target="cuda"), seed=0), scored())


@pytest.mark.skipif(platform.machine() != "x86_64" or "avx512f" not in host_features(), reason="needs two widths")
def test_threads_and_widths_change_nothing():
    lines, a = ["output v = eigh(a @ a)[1]", "output x = inv(a)"], matrices(150)[0]
    first, second = outputs(lines, a=a), outputs(lines, cpu="x86-64-v3", threads=3, a=a)
    assert all(first[name].tobytes() == second[name].tobytes() for name in "vx")

"""NumPy's functions of functions, and linear algebra on as many columns as a mask keeps."""

import inspect

import numpy as np
import pytest

import evofuse


def functions_and_blocks(x, k):
    m = x.reshape(3, 3).copy()
    before = m.flat[:2]
    m.flat[::4] += 1
    m.T.flat[1] = 7
    return (
        np.piecewise(x, [x < 0, x > 1], [lambda v: v - v.max(), 2, lambda v: v * v]),
        np.piecewise(k, k > 1, [2.5]),
        np.piecewise(m, [m < 0, m < -1], [-1, 1]),
        np.piecewise(x[0], [x[0] < 0, x[0] >= 0], [lambda v: -v, lambda v: v + 1]),
        np.vectorize(lambda a, b: a if a > b else b * 0.5)(m, k[:3]),
        np.vectorize(lambda a: a * 3, otypes=[int])(x),
        np.vectorize(lambda a: a * 3)(x[0]),
        np.choose(k % 3, [x, -x, 5]),
        np.block([[m, np.zeros((3, 1))], [x[:3], 1]]),
        np.block([[m, m], [m, -m]]),
        np.block([x, 2]),
        before,
        sum(v * v for v in m.flat),
    )


def chosen_columns(x, k):
    a = np.sin(np.outer(x, np.arange(1, 6)))[:, k[:5] > 0]
    gram = a.T @ a + 0.1 * np.eye(a.shape[1])
    fit, residuals, rank, values = np.linalg.lstsq(a, x, rcond=None)
    return fit, residuals, int(rank), values, np.linalg.solve(gram, a.T @ x), np.linalg.inv(gram), np.linalg.det(gram)


@pytest.mark.parametrize("function", [functions_and_blocks, chosen_columns])
def test_functions_agree_with_numpy(function, tmp_path):
    random = np.random.default_rng(3)
    x, k = random.normal(size=9), np.array([2, 0, 1, 0, 4, 3, 1, 2, 0])
    expected = function(x, k)
    (file := tmp_path / "functions.ga").write_text(
        f"import numpy as np\n{inspect.getsource(function)}\nzero = int(rng.uniform())\n"
        f"results = {function.__name__}(array({x.tolist()}) + zero, array({k.tolist()}) + zero)\n"
        + "".join(f"output r{number} = results[{number}]\n" for number in range(len(expected)))
    )
    outputs = evofuse.compile(file).run().outputs
    for number, value in enumerate(expected):
        np.testing.assert_allclose(outputs[f"r{number}"], value, rtol=1e-9, strict=True, err_msg=str(number))


@np.vectorize
def penalty(value, limit):
    return (value - limit) ** 2 if value > limit else 0.5 * value


def test_a_vectorized_function_is_compiled():
    rounded = np.vectorize(lambda value: value * 4, otypes=[int])

    def cost(x):
        return np.sum(penalty(x, 0.2)) + np.sum(rounded(x))

    result = evofuse.minimize(cost, [(-1, 1)] * 3, generations=1, seed=1)
    assert result.compiled
    assert result.fun == pytest.approx(cost(result.x))

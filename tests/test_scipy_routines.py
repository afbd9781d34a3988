"""Eigenvalues, roots, splines, convolution and the statistics of samples agree with NumPy's and SciPy's."""

import warnings

import numpy as np
import pytest

from evofuse_runtime.errors import UserError
from support import build

IMPORTS = """
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq
from scipy.signal import convolve2d
from scipy.stats import entropy, kurtosis, pearsonr, rankdata, skew
"""
RANDOM = np.random.default_rng(5)
DATA = {
    "v": RANDOM.normal(size=7),
    "w": RANDOM.uniform(0.5, 2, 7),
    "t": np.sort(RANDOM.uniform(-1, 1, 7)),
    "k": np.array([4, 7, 0, 2, 4, 2, 4]),
    "m": RANDOM.normal(size=(4, 5)).round(1),
    "n": RANDOM.integers(-3, 4, (2, 3)),
}
GROUPS = {
    "statistics": """
entropy(k); entropy(k, w, base=2); entropy(abs(m), axis=1); skew(m); skew(k, bias=False); skew(0 * v + 1); kurtosis(v)
kurtosis(m, 1, False, False); pearsonr(v, -w)[1]; pearsonr(v[:2], t[:2]).pvalue
pearsonr(v, 0 * v + 0.1).statistic; rankdata(k); rankdata(np.sqrt(v)); rankdata(n, "min")
rankdata(k, "dense"); rankdata(n, "max", axis=0); rankdata(k, "ordinal")
""",
    "splines": """
CubicSpline(t, v)(w - 1); CubicSpline(t[:4], m, bc_type="natural")(m, 1); CubicSpline(t, k, 0, "clamped")(v[0], 2)
CubicSpline(t[:3], v[:3], extrapolate=False)(v); CubicSpline(t[:2], v[:2])(v)
CubicSpline(t, v, bc_type=((1, w[0]), (2, w[1])))(t, nu=3)
""",
    "convolution and roots": """
convolve2d(m, n); convolve2d(m, n, "same", "symm"); convolve2d(n, m, "valid"); convolve2d(n, n, "same", fillvalue=2)
convolve2d(m > 0, n.T, mode="same", boundary="wrap"); brentq(lambda x: np.cos(x) - w[0] * x, 0, 2)
[brentq(lambda x, c: x**5 - c, 3, -2, args=(c,), xtol=0.01) for c in [*v, 243, -32]]
""",
}


def outputs_of(texts, data, folder, setup=""):
    for name, values in data.items():
        np.save(folder / f"{name}.npy", values)
    lines = [f"{name} = data.array('{name}.npy')" for name in data] + [setup]
    lines += [f"output y{number} = {text}" for number, text in enumerate(texts)]
    return build(IMPORTS + "\n".join(lines), file=folder / "test.ga").run().outputs.values()


@pytest.mark.parametrize("group", GROUPS)
def test_values_dtypes_and_shapes(group, tmp_path):
    texts = [text for line in GROUPS[group].strip().splitlines() for text in line.split("; ")]
    exec(IMPORTS, python := dict(DATA))
    for text, value in zip(texts, outputs_of(texts, DATA, tmp_path), strict=True):
        with warnings.catch_warnings(action="ignore"):
            np.testing.assert_allclose(value, eval(text, python), 1e-11, 1e-13, err_msg=text, strict=True)


def test_eigenvalues_and_roots_are_numpys_by_descending_magnitude(tmp_path):
    random = np.random.default_rng(6)
    a, scales = random.normal(size=(40, 6, 6)), 1e5 ** np.arange(6)
    cycle = np.roll(np.eye(6), 1, 0)
    special = [cycle, np.eye(6), 0 * cycle, np.ones((6, 6)), np.triu(a[0]), a[1] + a[1].T, a[2] * 1e200, a[3] * 1e-200]
    matrices = np.array([*a, *special, a[4] * scales / scales[:, None], *(a * (random.random(a.shape) < 0.6))[:9]])
    polynomials = np.array([*a[0], [0, 0, 1, -3, 2, 0], [1, 0, 0, 0, 0, -1], [0, 0, 0, 0, 0, 2], np.zeros(6)])
    padded = "r = np.full((len(ps), 5), 99 + 0j)\nfor i, p in enumerate(ps):\n  z = np.roots(p)\n  r[i, : len(z)] = z"
    eigenvalues, roots = outputs_of(["np.linalg.eigvals(a)", "r"], {"a": matrices, "ps": polynomials}, tmp_path, padded)
    expected = [*np.linalg.eigvals(matrices), *map(np.roots, polynomials)]
    for ours, numpys in zip([*eigenvalues, *(row[row != 99] for row in roots)], expected, strict=True):
        tolerance = 1e-12 * abs(numpys).max(initial=0)
        assert len(ours) == len(numpys)
        assert np.all(np.diff(abs(ours)) <= tolerance)
        left = list(ours)
        for value in numpys:
            assert abs(left.pop(np.argmin(abs(np.array(left) - value))) - value) <= tolerance


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("brentq(lambda x: x + rng.uniform(), 1, 2)", "different signs"),
        ("CubicSpline([0, 1, 2], [1, 2, 1], bc_type='periodic')(0.5)", "`bc_type` must be"),
        ("np.linalg.eigvals(ones((2, 3)))", "square matrix"),
        ("convolve2d(ones((2, 3)), ones((3, 2)), 'valid')", "fit within"),
    ],
)
def test_refusals_and_faults(text, message):
    with pytest.raises(UserError, match=message):
        build(f"{IMPORTS}output r = {text}\n").run()

"""The library's ufuncs, statistics, products, linear algebra and distances agree with NumPy's and SciPy's."""

import warnings

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
import scipy.spatial

from evofuse_runtime.errors import UserError
from support import build

IMPORTS = """
import numpy as np
from numpy import linalg as la
from scipy import integrate, linalg, spatial
from scipy.spatial import distance
"""
_rng = np.random.default_rng(14)
ARRAYS = {
    "v": _rng.normal(size=7),
    "w": _rng.uniform(0.5, 2, 7),
    "t": np.sort(_rng.uniform(0, 3, 7)),
    "k": np.array([4, -7, 0, 2, 9, 2, -1]),
    "odd": np.array([np.nan, -np.inf, 1e200, -0.0, 1e-200, np.inf, -2.5]),
    "m": _rng.normal(size=(3, 5)).round(1),
    "gaps": np.array([[1, np.nan, 3, 3, -2], [np.nan] * 5, [0.5, np.nan, -1, 8, 4]]),
    "cube": _rng.integers(-3, 4, (2, 3, 5)),
    "a": _rng.normal(size=(3, 3)),
}
# `one` is a param, so that nothing here is known when compiling.
VALUES = "".join(f"{name} = np.array({array.tolist()}) * one\n" for name, array in ARRAYS.items())
VALUES += "s = np.float32(v)\nmask = v > 0\np = v[0]\n"

GROUPS = {
    "ufuncs": """
add(mask, mask); add([1, 2], [3, one]); subtract(v, k); multiply(s, 2); divide(k, 0); floor_divide(k, 2); mod(v, 0.3)
fmod(k, -3); fmod(odd, w); divmod(v, w)[1]; power(w, v); float_power(k, 2); negative(k); positive(v); square(k)
reciprocal(w); fabs(k); exp2(k); logaddexp(odd, odd[::-1]); logaddexp2(v, w); hypot(odd, odd[::-1]); hypot(s, 2)
cbrt(odd); arctan2(v, k); deg2rad(k); degrees(p); sinc(k / 2); arctanh(v); arcsinh(odd); arccosh(odd); arccosh(w)
log1p(v); expm1(v); round(v, 1); round(p); rint(k / 2); trunc(v); modf(odd)[0]; signbit(odd[1:]); copysign(k, v)
heaviside(odd, 0.5); clip(v, 0, 1); clip(k, max=3); minimum(odd, 0); fmin(odd, v); fmax(v, odd); equal(k, 2)
not_equal(k, 2); less(v, w); less_equal(k, 2); greater(k, 2); greater_equal(k, 2); logical_and(k, mask)
logical_or(k, mask); logical_xor(k, mask); logical_not(k); bitwise_and(k, 5); bitwise_or(k, 5); invert(mask)
left_shift(k, 2); right_shift(k, 1); isinf(odd); isposinf(odd); isneginf(odd); isclose(odd, odd * (1 + 1e-7))
allclose(odd, odd, equal_nan=True); nan_to_num(odd); nan_to_num(odd, nan=1, posinf=2); finfo(float).eps
finfo(np.float32).max; finfo(float).tiny; iinfo(int).min; add.reduce(m); subtract.reduce(cube, 1); logaddexp.reduce(v)
bitwise_xor.reduce(k); logical_or.reduce([mask, k > 3]); maximum.accumulate(m, 1); multiply.accumulate(k)
subtract.outer(k, m); minimum.outer(v, w); hypot.reduce(m, axis=(0, 1), keepdims=True); rad2deg(v)
""",
    "statistics": """
sum([v, w]); sum(cube, (0, 2)); prod(m, 1); mean(cube, axis=(2, 1), keepdims=True); std(cube, (0, 1), ddof=1)
max(cube, (0, -1)); min(m, 0); max(v[v > 9], initial=0); any(cube, (1, 2)); count_nonzero(cube, 1); ptp(m, 1)
cumprod(cube, 1); cumprod(m); nansum(gaps, 0); nanprod(gaps); nancumsum(gaps, 1); nancumprod(gaps); nanmean(gaps, 1)
std(v[v > 9], ddof=1); var(v, ddof=9); var(s[mask], ddof=1)
nanmean(s); nanvar(gaps, 0, ddof=1); nanstd(gaps); nanmin(gaps, 1); nanmax(gaps); nanargmin(gaps); nanargmax(gaps[0])
average(k); average(v, weights=w); average(m, 1, w[:5]); average(m, 0, m * m + 1, True)[1]; median(k); median(s[:6])
median(gaps, 0); median(cube, (0, 2), keepdims=True); median(v[mask]); percentile(v, 90); percentile(m, [0, 30, 100], 1)
quantile(odd, 0.5); quantile(k, 0.4, method="lower"); quantile(k, 0.25, method="nearest"); nanmedian(gaps, 1)
quantile(v, 0.4, method="midpoint"); nanpercentile(gaps, [25, 60], 0); nanquantile(gaps, 0.3); cov(v); cov(m)
cov(v, w, bias=True); corrcoef(v, k); corrcoef(m, rowvar=False); trapezoid(v); trapezoid(m, t[:3], axis=0)
gradient(k); gradient(v, t, edge_order=2); gradient(m, 0.5, 2)[1]; interp(v, t, w, left=-1, right=9); interp(p, t, w)
""",
    "products": """
dot(v, w); dot(mask, mask); dot(a, cube); matmul(a, m); inner(m, cube); inner(v, k); outer(k, m); vdot(m, m)
tensordot(cube, m); tensordot(cube, m, ([1], [0])); tensordot(v, k, 0); trace(a); trace(m, 3); trace(cube, -1, 1, 2)
cross(v[:3], w[:3]); cross(a, k[:3]); kron(a, m); kron(k, m); einsum("i,i", v, w); einsum("ij,jk", a, m)
einsum("ii", a); einsum("...jk,jk->...j", cube, m); einsum("i,ij,j->", v[:3], m, w[:5]); einsum("ji", m)
convolve(v, w); convolve(k[:4], k, "same"); convolve(v, w[:3], mode="valid"); correlate(v, w[:2], "same")
correlate(v[:4], w, "same"); correlate(v, w, "full"); polyval(v, 2.0); polyval(k, m); polyfit(t, v, 2, w=w)
polyder(k, 2); polyint(v); polysub(k, v[:2]); poly1d(v)(t); polyadd(k[:3], v)
""",
    "linalg": """
la.norm(m); la.norm(k, 1); la.norm(v, ord=2); la.norm(m, np.inf, 1, True); la.norm(k, 0); la.norm(v, 3); la.norm(m, 1)
la.norm(v, -np.inf); la.norm(m, "fro"); la.norm(cube, -np.inf, (2, 1)); la.norm(m, 2); la.pinv(m); la.cond(a)
la.svd(m, compute_uv=False); la.matrix_rank(np.outer(v[:3], w[:3])); la.eigvalsh(a); np.array(la.slogdet(a))
la.matrix_power(a, 5); la.matrix_power(a, -2); la.multi_dot([a, m, v[:5]]); linalg.solve(a, v[:3]); linalg.det(a)
linalg.inv(a); linalg.cholesky(a @ a.T); linalg.norm(v, 1); linalg.expm(3 * a); la.svdvals(m.T)
""",
    "distances and integrals": """
distance.euclidean(v, k); distance.sqeuclidean(v, k, w); distance.cityblock(k, k[::-1]); distance.chebyshev(v, w)
distance.minkowski(v, w, 3); distance.cosine(v, w); distance.correlation(v, k, w); distance.hamming(k, k[::-1])
distance.jaccard(mask, k > 0); distance.braycurtis(v, w); distance.canberra(k, k[::-1]); distance.pdist(m.T)
distance.mahalanobis(v[:3], w[:3], a @ a.T); distance.cdist(m.T, a); distance.cdist(a, m.T, "correlation")
distance.pdist(m, "cityblock"); distance.squareform(v[:6]); distance.squareform(distance.squareform(k[:6]))
spatial.distance_matrix(m.T, a, 1); integrate.simpson(v, t); integrate.simpson(v[:6], x=t[:6])
integrate.simpson(m[:, :4], dx=0.5); integrate.cumulative_trapezoid(v, t, initial=0)
integrate.cumulative_trapezoid(m, axis=0)
""",
}
MODULES = ("la.", "linalg.", "distance.", "spatial.", "integrate.", "np.")


def expressions(group):
    texts = [text.strip() for line in GROUPS[group].strip().splitlines() for text in line.split(";")]
    return [text if text.startswith(MODULES) else f"np.{text}" for text in texts]


def differences(texts, setup=""):
    outputs = "".join(f"output r{number} = {text}\n" for number, text in enumerate(texts))
    experiment = build(IMPORTS + "param one = 1\n" + VALUES + setup + outputs)
    results, python, wrong = experiment.run().outputs, {"one": 1, "nan": np.nan, "inf": np.inf, "scipy": scipy}, []
    with warnings.catch_warnings(action="ignore"):
        exec(IMPORTS + VALUES + setup, python)
        for number, text in enumerate(texts):
            expected = np.asarray(eval(text, python))
            actual = np.asarray(results[f"r{number}"], experiment.manifest.outputs[f"r{number}"].dtype)
            tolerance = 1e-6 if expected.dtype == np.float32 else 1e-11
            alike = (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            floor = 0 if "odd" in text else tolerance
            if not (alike and np.allclose(actual, expected, tolerance, floor, equal_nan=True)):
                wrong.append(f"{text}: {actual!r}, not {expected!r}")
    return wrong


@pytest.mark.parametrize("group", GROUPS)
def test_values_dtypes_and_shapes(group):
    assert differences(expressions(group)) == []


def test_at_applies_a_repeated_index_each_time():
    setup = "b = v.copy()\nnp.add.at(b, k % 7, w)\nc = m.copy()\nnp.maximum.at(c, ([0, 0], [1, 1]), v[:2])\n"
    assert differences(["b", "c"], setup) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("np.sum(m, (0, -2))", "an axis is named twice"),
        ("np.einsum('ij,j', v, v)", "do not fit"),
        ("np.hypot(v)", "`hypot`: missing a required argument"),
        ("la.svd(m)", "only the singular values"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(UserError, match=message):
        build(f"{IMPORTS}v = ones(3)\nm = eye(3)\noutput r = {text}\n")

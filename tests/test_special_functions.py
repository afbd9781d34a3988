"""`math`, `scipy.special` and `scipy.stats` give Python's and SciPy's values."""

import math
import warnings

import numpy as np
import pytest
import scipy.special
import scipy.stats

from evofuse_runtime.errors import UserError
from support import build

IMPORTS = "import math\nfrom scipy import special, stats\n"
MODULES = {"math": math, "special": scipy.special, "stats": scipy.stats, "np": np}
RANDOM = np.random.default_rng(0)
EDGES = [0, 1, 2, 3, -1, -2.5, 0.5, 1e-9, -1e-9, 20, 170.5, math.nan]
DATA = {
    "x": np.concatenate([EDGES, RANDOM.normal(0, 3, 100), RANDOM.normal(0, 25, 50)]),
    "p": np.concatenate([[0, 1, 0.5, 1e-200, 1 - 1e-12, -0.1, 1.5], RANDOM.uniform(0, 1, 155)]),
    "a": np.exp(RANDOM.uniform(-2, 4, 162)),
    "b": np.exp(RANDOM.uniform(-2, 4, 162)),
    "n": RANDOM.integers(0, 60, 162),
    "k": RANDOM.integers(-1, 21, 162),
    "m": RANDOM.normal(0, 300, (3, 5)),
}
DATA["w"] = np.concatenate([[math.inf, -math.inf, 1e300, 800, -800.5], DATA["x"][:-5]])
SPECIAL = """
gamma(w); gammaln(w); loggamma(x); psi(x); betaln(a, b); beta(a, b - 3); gammainc(a, x)
gammaincc(a, b); betainc(a, b, p); comb(n, k); binom(a, k); factorial(k); erf(w); erfc(w)
erfcx(x); erfinv(2 * p - 1); erfcinv(p); ndtr(x); log_ndtr(x); ndtri(p); expit(x); log_expit(x); logit(p); log1p(x)
expm1(w); xlogy(k, x); xlog1py(k, x); entr(x); rel_entr(p, x); huber(a, x); j0(x); j1(x); i0(x); i1e(x)
logsumexp(m); logsumexp(m, axis=1, b=a[:5], keepdims=True); logsumexp(w[1:2]); softmax(m, axis=0); log_softmax(m)
erf(np.float32(m / 300)); digamma(a + 2); i0e(x); i1(x)
"""
STATS = """
norm.pdf(x, 1, a); norm.logpdf(x, scale=b - 1); norm(k, scale=a).cdf(x); norm.logsf(x); norm.ppf(p, 1, a)
uniform.pdf(x, -1, a); norm.logcdf(x, 1, a); norm.isf(p, 1, a); poisson.pmf(k, a); binom.pmf(k, n, a / 60)
nbinom.pmf(k, a, b / 60); bernoulli.pmf(k % 3, p)
uniform.cdf(x, -1, a); expon.logpdf(x, scale=a); expon.cdf(x); expon.ppf(p); laplace.pdf(x); laplace.sf(x)
logistic.logpdf(x); cauchy.pdf(x, 1, a); cauchy.cdf(x); lognorm.logpdf(x, a, scale=b); lognorm.cdf(x, a)
weibull_min.logpdf(x, a / 9, scale=b); weibull_min.cdf(x, a / 9); gamma.logpdf(x, a - 1, scale=b); chi2.sf(x, a)
beta.logpdf(p, a, b); t.logpdf(x, a, 1, b); t.cdf(x, a); poisson.logpmf(k, x); poisson.cdf(k, a); binom.logpmf(k, n, p)
binom.cdf(k, n, p); nbinom.logpmf(k, a, p); bernoulli.logpmf(k % 3, p)
multivariate_normal([1, 2], [[2, 0.5], [0.5, 3]]).logpdf(m[:2].T); multivariate_normal.pdf(p[:3], a[:3] / 9, 2.0)
"""
# A second program, since one would pass the limit on its size. `bernoulli` and `chi2` call `binom` and `gamma`.
MORE_STATS = """
bernoulli.cdf(k % 3, p); bernoulli.sf(k % 3, p); beta.pdf(p, a, b); beta.cdf(p, a, b); beta.sf(p, a, b)
cauchy.logpdf(x, 1, a); cauchy.sf(x); chi2.logpdf(x, a); chi2.pdf(x, a); chi2.cdf(x, a); expon.pdf(x)
expon.sf(x, 1, a); gamma.pdf(x, a); laplace.logpdf(x, 1, a); laplace.cdf(x)
logistic.pdf(x, 1, a); logistic.cdf(x); logistic.sf(x); logistic.ppf(p, 1, a); lognorm.pdf(x, a); lognorm.sf(x, a)
lognorm.ppf(p, a / 9); nbinom.cdf(k, a, p); nbinom.sf(k, a, p); norm.sf(x, 1, a); poisson.sf(k, a); t.pdf(x, a)
t.sf(x, a); uniform.logpdf(x, -1, a); uniform.sf(x, -1, a); uniform.ppf(p, 1, a); weibull_min.pdf(x, a / 9)
weibull_min.sf(x, a / 9)
"""
MATH = """
sqrt(a); exp(x); exp2(x); expm1(x); log(a); log(a, b); log2(a); log10(a); log1p(a); pow(a, x); cbrt(x); sin(x); cos(k)
tan(x); asin(1 / (1 + a)); acos(1 / (1 + a)); atan(x); atan2(x, k); sinh(x); cosh(x); tanh(x); asinh(x); acosh(1 + a)
atanh(a / 60); degrees(x); radians(x); hypot(x, a, k); hypot(a * 1e200, b * 1e200); dist((a, b), [k, n]); erf(x)
erfc(x); gamma(a); lgamma(b); floor(-a); ceil(a); trunc(-a); fabs(k); copysign(a, x); isnan(x); isinf(x); isfinite(x)
isclose(a, b, rel_tol=0.5); fmod(x, a); remainder(n, k + 2); modf(x)[0]; frexp(x)[0]; frexp(a * 1e-310)[1]
ldexp(x, k * 40); fsum([1e16, a, -1e16]); prod([k, n], start=2); factorial(abs(k)); perm(n, abs(k) // 2)
comb(n, abs(k)); gcd(n, k); lcm(n, k, 4); isqrt(n); tau * x
"""


def listed(module, text):
    return [module + call.strip() for line in text.strip().splitlines() for call in line.split(";")]


def outputs_of(expressions, folder):
    lines = [f"{name} = data.array('{name}.npy')" for name in DATA]
    for name, values in DATA.items():
        np.save(folder / f"{name}.npy", values)
    lines += [f"output y{number} = {expression}" for number, expression in enumerate(expressions)]
    program = build(f"import numpy as np\n{IMPORTS}" + "\n".join(lines), file=folder / "test.ga")
    return program.run(seed=0).outputs.values()


@pytest.mark.parametrize("calls", [listed("special.", SPECIAL), listed("stats.", STATS), listed("stats.", MORE_STATS)])
def test_scipy(calls, tmp_path):
    for call, value in zip(calls, outputs_of(calls, tmp_path), strict=True):
        with warnings.catch_warnings(action="ignore"):
            expected = eval(call, MODULES | DATA)
        tolerance = 2e-7 if "float32" in call else 1e-12
        near_roots = 2e-15 if any(name in call for name in ("j0", "j1", "psi", "log_softmax")) else 1e-300
        np.testing.assert_allclose(value, expected, tolerance, near_roots, err_msg=call, strict=True)


def test_math(tmp_path):
    calls = listed("math.", MATH)
    table = f"[[{', '.join(calls)}] for x, a, b, n, k in zip(x, a, b, n, k)]"
    (values,) = outputs_of([table], tmp_path)
    expected = np.array(eval(table, MODULES | {name: values.tolist() for name, values in DATA.items()}), float)
    for call, ours, pythons in zip(calls, values.T, expected.T, strict=True):
        np.testing.assert_allclose(ours, pythons, 1e-13 if "gamma" in call else 2e-15, 1e-300, err_msg=call)


def test_math_faults_where_python_raises():
    calls = listed("math.", "sqrt(-x); log(x - 1); log(2, x); exp(710 * x); pow(-x, 0.5); asin(2 * x); gamma(-x)")
    calls += listed("math.", "fmod(2, x - 1); cos(x * math.inf); factorial(-int(x)); atanh(x); floor(x * math.nan)")
    cases = " else ".join(f"{call} if case == {number}" for number, call in enumerate(calls))
    program = build(f"import math\nparam case = 0\nparam x = 1.0\noutput y = {cases} else 0")
    for number, call in enumerate(calls):
        with pytest.raises((ValueError, ArithmeticError)):
            eval(call, {"math": math, "x": 1.0})
        with pytest.raises(UserError):
            program.run(seed=0, params={"case": number})

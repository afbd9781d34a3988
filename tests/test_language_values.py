"""Operators and built-in functions give NumPy's values, dtypes and shapes, at run time and when they are folded."""

import textwrap

import numpy as np
import pytest

from support import build

# `one` is either a constant or a param, and then nothing here is known when compiling.
VALUES = """
i, j, zero = 7 * one, -3 * one, 0 * one
p, q = 2.5 * one, -0.75 * one
yes, no = one > 0, one < 0
v = array([3.5, -1.25, 0.0, 8.0, -1.25]) * one
w = array([0.5, 2.0, 1.5, -4.0, 3.0]) * one
k = array([4, -7, 0, 2, 9]) * one
odd = array([1.0, nan, -inf, 2.0, inf, -0.0]) * one
s = float32(v)
mask = v > 0
m = reshape(arange(12) * 5 % 7 - 2.5, (3, 4)) * one
cube = reshape(arange(24) * 7 % 11, (2, 3, 4)) * one
long = (arange(301) * 37 % 101 - 50) / 8 * one
wide = reshape(long[:280], (7, 40))
"""
ARITHMETIC = """
i + j; i / j; i // j; j // i; i % j; j % i; -i // 2; i ** 2; i ** -j; j ** 3; p ** q; p ** 2; q ** 3; p ** -1; p ** 0.5
2 ** i; 2.0 ** j; 2 ** -2; i ** zero; p // q; p % q; q % p; q // 0.25; i % p; -j; +p; i & j; i | j; i ^ j; ~i; i << 3
j >> 1; i << -j; yes + yes; yes * p; yes & no; yes ^ no; not i; not zero; i and p; zero or j; j < i <= 7; i == 7.0
p if no else q; k // 2; k % -3; k / 2; k ** 2; 10 // (k | 1); v // w; v % w; v ** 2; abs(w) ** v; v / w; -k; 1 - v
k * 0.5; k + mask; mask * v; mask & (w > 1); ~mask; mask | no; k << 2; v < w; k != 2; odd == odd; odd % 2; 3 % odd
odd // 2; v / 0; s * 2; s * 0.1; s * p; s + i; s * v; s * k; s * mask; s ** 2; s / 3; s[0] * p; float32(p) * q; s > 0.1
m + w[:4]; m * v[:3, None]; cube - m; cube[:, :1] * m; v[:, None] * w[None, :]; long * long[::-1]; v * [1, 2, 3, 4, 5]
v @ w; m @ w[:4]; v[:3] @ m; m @ m.T; cube @ m.T; cube @ k[:4]; k[:3] @ cube; wide @ wide.T; long @ long; s @ s
m[:, :3] @ cube; 2 in k; 3 not in k; i in (1, 7); i in range(5); (i, j) == (7, -3); m.shape == (3, 4)
"""
INDEXING = """
v[-1]; v[j]; v[i - 5]; m[1]; m[j, -1]; m[1][2]; m[:, 1]; m[::-1, 1:3]; cube[1, :, ::2]; cube[:, j + 4]; m.T[2]; cube.T
v[1:]; v[:j]; v[j:]; v[:i]; v[i:]; v[j:i:2]; v[i:j:-1]; v[::-2]; v[4:1]; v[-99:99]; long[i : i * 9 : 3]; m[:j + 5, j:]
v[k % 5]; v[[0, -1, 0]]; m[[2, 0]]; m[:, [3, 0]]; m[[0, 2], [1, 3]]; cube[[0, 1], :, [1, 2]]; cube[:, [0, 2], [1, 3]]
cube[1, :, [0, 3]]; v[cube[0] % 5]; v[mask]; v[v > 99]; m[m > 0]; m[mask[:3]]; m[:, mask[:4]]; long[long > 5]; v[[]]
v[mask] * w[mask]; sum(v[mask]); mean(s[mask]); len(v[mask]); v[mask][-1]; v[None]; m[:, None, 1]; (i, j, 4)[one]
v[:j] + w[-2:]; sum(long[i:j]); max(long[:i]); argmin(long[i:]); sort(long[:i]); argsort(w[:j + 7]); cumsum(v[j:])
concatenate([v[:j], w[j:]]); m[:j + 5].T; sum(m[:j + 5], axis=0); m[:, j:] @ w[j:]; m.size; m.ndim; len(cube)
"""
FUNCTIONS = """
abs(j); abs(v); abs(k); min(i, j); max(p, q, 9.0); min(v); max(k); max(odd); min(m, axis=0); max(cube, axis=-1)
min(long); minimum(v, w); maximum(odd, 0); maximum(0, odd); sum(v); sum(k); sum(mask); sum(s); sum(m, axis=1)
sum(cube, axis=1); sum(long); sum(wide, axis=0); sum(wide, axis=1); sum(v, dtype=float32); sum(m, axis=0, keepdims=True)
sum(v[:0]); mean(k); mean(mask); mean(s); mean(m, axis=0); std(v); std(k); std(s); std(wide, axis=1); std(v, ddof=1)
var(long); prod(w); prod(k + 8); prod(m, axis=1); any(mask); all(mask); any(v); all(m > -9, axis=0); any(long > 7)
all(v[:0]); argmin(v); argmax(v); argmax(odd); argmin(m); argmax(m, axis=0); argmax(long); argmax(mask)
argmin(cube, axis=2); sort(v); sort(odd); sort(m); sort(m, axis=0); sort(long); sort(mask); argsort(v); argsort(long)
argsort(m, axis=0); cumsum(v); cumsum(mask); cumsum(m); cumsum(m, axis=0); cumsum(k, dtype=float); dot(v, w)
dot(m, m.T); dot(p, v); outer(v, k); norm(v); norm(k); norm(m); norm(m, axis=1); where(mask, v, 0); where(mask, 1, -1)
where(k, s, 0.5); where(m > 0, m, w[:4]); clip(v, -1, 1); clip(k, 0, 2.5); clip(odd, 0, 1.5); clip(v, w, 3)
clip(v, None, 0); interp(v, [-1, 0, 2, 4], [5, 1, 3, 0]); interp(p, sort(w), v); interp(odd, [0, 2], [1, 3])
interp(q, [1], [4]); concatenate([v, k]); concatenate((m, m), axis=1); concatenate([s, s]); concatenate(m)
concatenate([m, m], axis=None); reshape(m, (2, -1)); reshape(m.T, 12); m.reshape(2, 3, 2); m.flatten(); zeros(3)
zeros((2, 3), dtype=int); ones(2); ones(m.shape, dtype=float32); zeros(2, dtype=bool); full(3, i); eye(3)
eye(2, 3, dtype=int); arange(5); arange(2, 9, 3); arange(0, 1, 0.25); arange(5, 0, -2); arange(3, dtype=float32)
arange(0); linspace(q, p, 5); array([i, p]); array([v, w]); array([[i, j], [1, 2]]); array([yes, no]); array([*k, 1])
array(range(j, i, 4)); int(p); int(q); int(yes); float(i); float("-inf"); float32(k); v.astype(int); bool(q); round(p)
round(p + 1); round(v); round(w / 3, 2); round(k * 7, -1); floor(v); ceil(v); floor(q); sign(v); sign(k); sign(odd)
sqrt(v); sqrt(i); sqrt(abs(s)); exp(v); exp(s); log(w); log2(i); log10(w); sin(v); cos(k); tan(w); asin(w); acos(q)
atan(odd); atan2(v, w); atan2(j, i); sinh(v); cosh(w); tanh(odd); sin(k, dtype=float32); isnan(odd); isnan(i)
isfinite(odd); pi * e; m.sum(axis=0); m.max(1); v.argmax(); m.mean(); array([a * b for a, b in zip(v, k)])
array([n * a for n, a in enumerate(v, 1) if a > 0]); array([a for a in reversed(k)])
array([a - b for a in k for b in range(2)]); array([row[0] + max(row) for row in m]); array([[a, 2 * a] for a in v])
sum([n * n for n in range(k[-1])]); max([n % 5 for n in range(k[0])]); mean([n for n in range(1, k[0])])
any([n > 7 for n in range(k[-1])]); array([n for n in range(i, j, j)])
"""
EXPRESSIONS = [
    [text.strip() for line in group.strip().splitlines() for text in line.split(";")]
    for group in (ARITHMETIC, INDEXING, FUNCTIONS)
]

# Each sets `r`. `a` and `b` start as arrays of their own.
STATEMENTS = [
    "r = a; a[0] = 9",
    "r = a.copy(); a[0] = 9",
    "r = a + 0; a[0] = 9",
    "r = a[1:3]; a[1] = 9",
    "r = a[[1, 2]]; a[1] = 9",
    "r = a; t = a[::2]; t[1] = 9",
    "r = a; t = a[[1, 2]]; t[0] = 9",
    "r = a; t = a; t += 1",
    "r = a; t = a; t = t + 1",
    "r = b; t = b.T; t[0, 1] = 9",
    "r = b; t = b[1]; t *= 2",
    "r = b; t = reshape(b, 12); t[5] = 9",
    "r = b; t = reshape(b.T, 12); t[5] = 9",
    "r = a; a[1:] = a[:-1]",
    "r = a; a[:] = a[::-1]",
    "r = a; a += a[::-1]",
    "r = a; a -= a[0]",
    "r = a; a /= sum(a)",
    "r = a; a[:] = [x for x in reversed(a)]",
    "r = a; a[j:] = a[:-j] * 2",
    "r = a; a[a < 0] = 0",
    "r = a; a[mask] += w[mask]",
    "r = a; a[[0, 0, 1]] = [7, 8, 9]",
    "r = a; a[[0, 0, 1]] += 1",
    "r = a; a[0], a[j] = a[j], a[0]",
    "r = argsort(w); r[r] = arange(5)",
    "r = b; b[:, 1] = 0",
    "r = b; b[1:] = w[:4]",
    "r = b; b[[0, 2]] = b[[2, 0]]",
    "r = b; b[:, :3] = b[:, :3].T",
    "r = b; b[b > 0] *= -1",
    "r = b; b[0][1] = 5",
    "r = b\nfor row in b:\n    row[0] = row[1]",
    "r = a\nfor t in [a, b[0, :]]:\n    t[0] = 5",
    "r = 0.0\nfor n, x in enumerate(a):\n    a[-n] += 1\n    r += x",
    "r = long.copy(); r[1:] += r[:-1]",
    "r = zeros(3, dtype=float32); r += v[:3] / 3",
    "t = [1.0, 2.0, 3.0]; u = t[:]; u[0] = 9; r = array(t)",
    "t = [0.0, 0.0]; u = t; u[1] = p; r = array(t)",
    "t = [v, w]; r = t[0] + t[1]",
    "first, *rest, last = k; r = array(rest) + first * last",
    "(x, y), z = (i, j), p; r = x * y * z",
    "r = t = a * 2; t[0] = 1",
    "r = 0\nfor x in s:\n    r += x",
    "r = 1\nwhile r < 99:\n    r = r * p",
    "r, t = a, w\nfor _ in range(i):\n    r, t = t, r + t",
    "r = long[:i]\nwhile len(r) > 2:\n    r = r[1:] - r[:-1]",
    "r = k[:1]\nfor n in range(3):\n    r = concatenate([r, r + n])",
]


def numpy_names():
    names = {name: getattr(np, name) for name in dir(np) if name.islower() and not name.startswith("_")}
    return names | {
        "one": 1,
        "bool": bool,
        "norm": np.linalg.norm,
        "argsort": lambda a, axis=-1: np.argsort(a, axis, kind="stable"),
        "round": lambda x, *digits: np.round(x, *digits) if np.ndim(x) else round(x),
        "min": lambda *values, **options: min(values) if len(values) > 1 else np.min(*values, **options),
        "max": lambda *values, **options: max(values) if len(values) > 1 else np.max(*values, **options),
    }


def differences(cases, folded):
    """Each case is the body of a function, which ends by setting `r`."""
    functions = "".join(
        f"def case{number}():\n" + textwrap.indent(f"{case}\nreturn r\n", "    ") for number, case in enumerate(cases)
    )
    outputs = "".join(f"output r{number} = case{number}()\n" for number in range(len(cases)))
    experiment = build("param " * (not folded) + "one = 1" + VALUES + functions + outputs)
    results, python, wrong = experiment.run().outputs, numpy_names(), []
    with np.errstate(all="ignore"):
        exec(VALUES + functions, python)
        for number, case in enumerate(cases):
            expected = np.asarray(python[f"case{number}"]())
            actual = np.asarray(results[f"r{number}"], experiment.manifest.outputs[f"r{number}"].dtype)
            tolerance = 1e-6 if expected.dtype == np.float32 else 1e-13
            alike = (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if not (alike and np.allclose(actual, expected, tolerance, tolerance, equal_nan=True)):
                wrong.append(f"{case}: {actual!r}, not {expected!r}")
    return wrong


@pytest.mark.parametrize("folded", [False, True], ids=["run time", "folded"])
@pytest.mark.parametrize("group", EXPRESSIONS, ids=["arithmetic", "indexing", "functions"])
def test_expressions(group, folded):
    assert differences([f"r = {text}" for text in group], folded) == []


def test_views_and_assignments():
    assert differences([f"a, b = v.copy(), m.copy()\n{text}" for text in STATEMENTS], folded=False) == []

"""Python's built-ins, dicts, sets and small modules give what Python gives, from numbers known only at run time."""

import textwrap

import numpy as np
import pytest

from support import build

VALUES = """
import functools, itertools, operator, statistics
from builtins import all, any, max, min, round, sum
i, p = 2 * one, 2.5 * one
v = array([3.5, -1.25, 0.0, 8.0, -1.25]) * one
k = array([4, -7, 0, 4, 9, 0, 4]) * one
odd = array([1.0, nan, -3.0, 2.0]) * one
m = reshape(arange(12) * 5 % 7 - 2.5, (4, 3)) * one
"""
BUILT_INS = """
sum(v); sum(k, 10); sum(m); sum([m, m], start=1); sum(range(i, 9)); sum(n * n for n in range(i * 50)); sum(k > 0)
min(odd); max(odd); max(odd[1:]); min(odd[1], 1); max(odd[n % 4] for n in range(i * 2)); max(i, p, 1); min(k)
max(k, key=abs); min(range(5), key=lambda n: v[n]); max(v[v > 99], default=-1); min((n for n in k if n > i), default=0)
max(enumerate(k), key=lambda pair: pair[1]); min(zip(k, k[::-1])); max((i, 1), (i, 3)); min(m, key=sum)
max(i, -5, key=abs); any(k); all(k); all(n < 10 for n in k); divmod(-7, i); divmod(p, 0.75); pow(i, 5)
pow(7, 9 * i, 13); round(p); round(p / 3, 2); list(k); list(reversed(k)); tuple(v); list(map(abs, v))
sum(map(operator.mul, v, k)); list(filter(None, k)); list(filter(lambda x: x < 1, v)); next(n for n in k if n < 0)
next((n for n in k if n > 9), -1); isinstance(v, (list, tuple)); list(itertools.combinations(k, 2))
list(itertools.combinations(k[: i + 2], 3)); list(itertools.permutations(k[:3]))
list(itertools.permutations(range(4), 2)); list(itertools.product(k, range(i)))
list(itertools.combinations_with_replacement(v, 2)); list(itertools.product((0, i), repeat=3))
list(itertools.pairwise(v)); sum(a @ b for a, b in itertools.combinations(m, 2)); list(itertools.accumulate(k))
list(itertools.accumulate(v, max)); list(itertools.accumulate(k, lambda a, b: a / 2 + b, initial=1))
list(itertools.chain(k, [i], range(3))); list(itertools.starmap(pow, zip(v, range(3)))); list(itertools.compress(v, k))
list(itertools.repeat(p, 2)); functools.reduce(operator.sub, v); functools.reduce(lambda a, b: 2 * a + b, k, 1)
operator.itemgetter(1, 0)(k); statistics.mean(v); statistics.fmean(k, abs(k)); statistics.median(v)
statistics.median(v[1:]); statistics.median_low(v[1:]); statistics.median_high(v[1:]); statistics.stdev(v)
statistics.pstdev(v); statistics.variance(v); statistics.pvariance(v); statistics.geometric_mean(v + 2)
statistics.harmonic_mean(v + 2)
"""


def returning(expressions):
    return [f"return {text}" for line in expressions.strip().splitlines() for text in line.split("; ")]


def differences(bodies):
    functions = "".join(f"def case{n}():\n{textwrap.indent(body, '    ')}\n" for n, body in enumerate(bodies))
    outputs = "".join(f"output r{n} = case{n}()\n" for n in range(len(bodies)))
    results = build(f"param one = 1{VALUES}{functions}{outputs}").run().outputs
    python = {"one": 1} | {name: getattr(np, name) for name in ("array", "arange", "reshape", "nan")}
    exec(VALUES + functions, python)
    pairs = ((body, np.array(results[f"r{n}"]), np.array(python[f"case{n}"]())) for n, body in enumerate(bodies))
    return [
        f"{body}: {actual}, not {expected}"
        for body, actual, expected in pairs
        if actual.shape != expected.shape or actual != pytest.approx(expected, nan_ok=True)
    ]


def test_built_ins_and_small_modules():
    assert differences(returning(BUILT_INS)) == []

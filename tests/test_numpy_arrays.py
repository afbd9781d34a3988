"""NumPy's functions that make, shape, index, search and count arrays give its values, dtypes and shapes."""

import itertools
import re
import textwrap

import numpy as np
import pytest

from evofuse_runtime.errors import UserError
from support import build, run

_random = np.random.default_rng(14)
# `one` is a param, so no element is known when compiling.
VALUES = f"""import numpy as np
i, j, p = 2 * one, -3 * one, 2.5 * one
v = np.array({_random.normal(size=7).round(2).tolist()}) * one
k = np.array({_random.integers(0, 5, 9).tolist()}) * one
m = np.array({_random.normal(size=(3, 5)).round(2).tolist()}) * one
cube = np.array({_random.integers(-3, 4, (2, 3, 5)).tolist()}) * one
odd = np.array([1.0, np.nan, -np.inf, 1.0, np.nan, 0.0]) * one
some = v[v > 0]
"""
MAKING = """
np.r_[1.0, np.float32(v), 2]; np.linspace(np.float32(0), i, 3); np.array(v, ndmin=3); np.ascontiguousarray(m.T)
np.isscalar(p); np.mgrid[:2, 1:4]; np.fromfunction(lambda a, b: a * p + b, (2, 3)); np.asarray([i, p])
np.asarray(k, dtype=np.double); np.array(p); np.zeros((2, 3), np.bool_); np.ones(len(some), int); np.empty(3).shape
np.full((2, 7), v); np.full(2, i); np.zeros_like(k); np.ones_like(some); np.full_like(k, p); np.empty_like(m).shape
np.eye(2, 3, 1); np.identity(2, int); np.arange(len(some)); np.arange(k[0], k[0] + 3)
np.linspace(j, p, 4, endpoint=False); np.linspace(v, 1, 3); np.linspace(j, p, 5, dtype=int); np.logspace(j, p, 3)
np.geomspace(-p, j, 4); np.meshgrid(v, v[:2]); np.meshgrid(k, k[:2], k[:3], indexing="ij"); np.indices((2, 3))
np.diag(v, -1); np.diag(m, 1); np.diagonal(cube, -1, 2, 0); np.tri(2, 3, -1); np.triu(cube, 1); np.tril(m); np.copy(v)
np.r_[p, v, 1:4]; np.c_[m, v[:3]]; np.fromiter((x * x for x in k), float)
"""
SHAPING = """
np.repeat(v, np.arange(7)); np.hstack([0, v, p]); np.append(np.zeros(0), k); np.concatenate(cube)
np.concatenate(m, axis=None); m.flatten("F"); m.reshape(5, 3, order="F"); np.resize(v, (3, 3)); np.ediff1d(m)
np.lib.stride_tricks.sliding_window_view(m, (2, 3)); v[0].T; np.reshape(m, (5, -1)); some.reshape(-1, 1); np.ravel(m.T)
np.transpose(cube, (1, -1, 0)); np.swapaxes(cube, 0, -1); np.moveaxis(cube, 0, -1); np.squeeze(m[None, :, :1])
np.expand_dims(v, (0, 2)); np.atleast_1d(p); np.atleast_2d(v); np.broadcast_to(v, (2, 7)); np.stack([m, -m], axis=-1)
np.hstack([p, v, k]); np.hstack((m, m[:, :1])); np.vstack([m, v[:5]]); np.dstack([v, v]); np.column_stack([v[:3], m])
np.append(some, 1); np.append(m, m, axis=1); np.insert(v, k[0], p); np.insert(m, 1, v[:3], axis=1)
np.insert(k, [3, -1, 3], [7, 8, 9]); np.delete(v, k[1]); np.delete(m, [0, -1], 1); np.split(k, 3)
np.split(v, [2, 5])[1]; np.array_split(m, 3, axis=1)[2]; np.hsplit(m, [2])[1]; np.vsplit(m, 3); np.tile(v, 2)
np.tile(m, (2, 1, 2)); np.repeat(m, 2, axis=1); np.repeat(v[:3], k[:3]); np.repeat(p, 3); np.roll(v, j); np.roll(m, 1)
np.roll(m, (1, -7), (0, 1)); np.roll(some, 1); np.flip(cube); np.fliplr(m); np.flipud(m); np.rot90(m); np.rot90(m, 2)
np.rot90(cube, -1, (2, 1)); np.pad(m, ((1, 0), (2, 1)), constant_values=p); np.pad(v, 9, "reflect")
np.pad(v, (1, 8), "symmetric"); np.pad(m, 1, "edge"); np.pad(v, 2, mode="wrap"); np.diff(cube, 2, axis=1)
np.diff(v > 0); np.diff(m, prepend=0, append=m); np.diff(some); np.shape(m); np.size(m, 1); np.ndim(p)
"""
INDEXING = """
np.extract(m > 0, m); np.where(m > 0); np.where(v > 0, v, 0); np.nonzero(cube); np.flatnonzero(odd); np.argwhere(m > 0)
np.take(m, k); np.take(m, [[-1, 7]], axis=1, mode="wrap"); np.take_along_axis(m, np.argsort(m, axis=0), 0)
m[np.ix_([2, 0], v[:5] > 0)]; np.select([v > 0.5, v > 0], [v, -v], 9); m[np.triu_indices(3, 1, 5)]
np.tril_indices(3, -1, 5); np.triu_indices_from(m, 1); np.diag_indices_from(m[:, :3])
np.tril_indices_from(m); np.diag_indices(2); np.unravel_index(cube.argmax(), cube.shape)
np.ravel_multi_index((i, k), (3, 5)); cube[..., 1]; cube[1, ..., None]; cube[..., m > 0]; cube[cube[..., 0] > 0]
np.apply_along_axis(lambda line: line[:2] * line[-1], 1, cube); np.apply_along_axis(np.ravel, 0, m); m.ravel()
m.tolist(); m.item(7); v[:1].item(); cube.transpose(1, 0, 2); v.nonzero(); v.repeat(2); m[:1].squeeze()
m.take([1], axis=1); m.diagonal(); v[0].item(); v[0].astype(int); v[0].sum(); v[0].size
"""
SEARCHING = """
np.bincount(np.arange(4)); np.sort(odd); np.sort(m, axis=None); np.argsort(v); np.argsort(k, kind="stable")
np.lexsort((v, k[:7])); np.partition(k, 3)[3]; np.argpartition(m, 2)[:, 2]; np.searchsorted(np.sort(odd), odd)
np.searchsorted(np.sort(k), i, "right"); np.searchsorted(np.sort(some), m); np.digitize(k, [1, 3])
np.digitize(k, [3, 1], right=True); np.unique(odd); np.unique(cube, return_index=True, return_counts=True)
np.unique(cube, return_inverse=True)[1]; np.unique(v[v > 99]); np.unique(cube[0] > 0, axis=1); np.bincount(k)
np.bincount(k[:7] % 3, v, minlength=4); np.histogram(v, 3)[0]; np.histogram(v, 3)[1]
np.histogram(k, [0, 1, 4], density=True)[0]; np.histogram(v, 2, (0, 1), weights=v)[0]; np.isin(cube, k)
np.isin(odd, np.tile(odd, 6), invert=True); np.union1d(k, cube); np.intersect1d(k, cube); np.setdiff1d(cube, k)
np.array_equal(v, some); np.array_equal(odd, odd); np.array_equal(odd, odd, equal_nan=True)
"""
# Each sets `r`. `a` and `b` start as arrays of their own.
CHANGES = [
    "r = a; t = np.asarray(a); t[0] = 9",
    "r = a; t = np.array(a); t[0] = 9",
    "r = b; t = b.ravel(); t[6] = 9",
    "r = b; t = np.ravel(b.T); t[6] = 9",
    "r = b; t = np.rot90(np.squeeze(np.expand_dims(b, 0))); t[0, 1] = 9",
    "r = a; left, right = np.split(a, [2]); right[0] = 9",
    "r = np.diag(b); b[1, 1] = 9",
    "r = np.roll(a, 0); a[0] = 9",
    "r = np.tile(a, 1); a[0] = 9",
    "r = a.tolist(); a[0] = 9",
    "r = b; np.fill_diagonal(b, np.inf)",
    "r = b; b.put([-1, 6, 2], v[:2])",
    "r = a; a.partition(3); r = r[3]",
    "r = b; b.sort(axis=0)",
    "r = a; a[2:].fill(p)",
    "r = b; b[..., 0] = 9",
    "r = np.zeros(len(some)); r[0] = 9",
]


def expressions(group):
    return [f"r = {text.strip()}" for line in group.strip().splitlines() for text in line.split(";")]


def differences(cases):
    functions = "".join(
        f"def case{number}():\n" + textwrap.indent(f"{case}\nreturn np.array(r)\n", "    ")
        for number, case in enumerate(cases)
    )
    outputs = "".join(f"output r{number} = case{number}()\n" for number in range(len(cases)))
    experiment = build("param one = 1\n" + VALUES + functions + outputs)
    results, python, wrong = experiment.run().outputs, {"one": 1}, []
    exec(VALUES + functions, python)
    for number, case in enumerate(cases):
        expected = python[f"case{number}"]()
        actual = np.asarray(results[f"r{number}"], experiment.manifest.outputs[f"r{number}"].dtype)
        alike = (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        if not (alike and np.allclose(actual, expected, 1e-13, 1e-13, equal_nan=True)):
            wrong.append(f"{case}: {actual!r}, not {expected!r}")
    return wrong


@pytest.mark.parametrize(
    "group", [MAKING, SHAPING, INDEXING, SEARCHING], ids=["making", "shaping", "indexing", "searching"]
)
def test_functions_agree_with_numpy(group):
    assert differences(expressions(group)) == []


def test_views_stay_views_and_copies_stay_copies():
    assert differences([f"a, b = v.copy(), m.copy()\n{text}" for text in CHANGES]) == []


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("np.transpose(m, (0, 0))", "an axis is named twice"),
        ("np.squeeze(m, 0)", "only an axis of length 1"),
        ("np.pad(v, 1, 'mean')", "no mode `mean`"),
        ("np.bincount(v)", "a vector of integers"),
        ("m[..., 0, ...]", "only one `...`"),
        ("np.diag(m); r[0] = 1", "read-only"),
        ("np.bincount(k - 1)", "negative number"),
        ("np.bincount(k * 1000)", "give it a `minlength`"),
        ("np.argsort(k)", "met a tie"),
        ("np.split(v, 2)[0]", "equal parts"),
        ("np.delete(v, 7 * one)", "out of range"),
        ("rng.choice(v, p=abs(v))", "add up to 1"),
        ("rng.choice(3, 2, replace=False, p=[one, 0, 0])", "too few items"),
    ],
)
def test_what_numpy_refuses_or_leaves_open_is_an_error(statement, message):
    with pytest.raises(UserError, match=re.escape(message)):
        run(f"param one = 1\n{VALUES}r = {statement}\noutput r = r")


def test_permutations_and_choices_have_their_distributions():
    count, p = 6000, np.array([0.5, 0.0, 0.2, 0.3])
    outputs = run(f"""
        p = array({p.tolist()})
        output orders = [rng.permutation(3) for _ in range({count})]
        output rows = rng.permutation(arange(40).reshape(20, 2))
        output kept = rng.permutation(p[p > 0])
        output plain = rng.choice([10, 11, 12], {count})
        output weighted = [rng.choice(4, p=p) for _ in range({count})]
        output pairs = [rng.choice(4, 2, replace=False, p=p) for _ in range({count})]
        output subset = rng.choice(20, (4, 5), replace=False)
    """).outputs

    def shares(name):
        values, counts = np.unique(outputs[name], axis=0, return_counts=True)
        return values.tolist(), pytest.approx(counts / count, abs=0.025)

    pairs = list(itertools.permutations([0, 2, 3], 2))
    assert shares("orders") == ([list(order) for order in itertools.permutations(range(3))], [1 / 6] * 6)
    assert shares("plain") == ([10, 11, 12], [1 / 3] * 3)
    assert shares("weighted") == ([0, 2, 3], p[p > 0])
    assert shares("pairs") == ([list(pair) for pair in pairs], [p[a] * p[b] / (1 - p[a]) for a, b in pairs])
    rows = np.asarray(outputs["rows"]).tolist()
    assert rows != sorted(rows) == np.arange(40).reshape(20, 2).tolist()
    assert sorted(outputs["kept"]) == [0.2, 0.3, 0.5]
    assert sorted(np.ravel(outputs["subset"])) == list(range(20))

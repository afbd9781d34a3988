"""Python's built-ins, dicts, sets and small modules give what Python gives, from numbers known only at run time."""

import textwrap

import numpy as np
import pytest

import evofuse
from evofuse_runtime.errors import UserError
from support import build

VALUES = """
import collections, functools, itertools, operator, statistics
from builtins import all, any, bool, max, min, round, sum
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
statistics.harmonic_mean(v + 2); operator.truediv(k, i); operator.floordiv(k, i); operator.and_(k, 6)
operator.or_(k, i); operator.xor(k, 5); operator.lshift(k, i); operator.rshift(k, i); operator.lt(k, 4)
operator.le(k, 4); operator.eq(k, 4); operator.ne(k, 4); operator.ge(k, 4); operator.gt(k, 4); operator.neg(v)
operator.not_(p); operator.getitem(v, -i); operator.contains(k, 9); operator.contains(k, i); operator.add(v, p)
operator.mod(k, -i); operator.pow(v, i); operator.matmul(m, v[:3]); operator.abs(v); len(str(k[1] * 100))
"""


def returning(expressions):
    return [f"return {text}" for line in expressions.strip().splitlines() for text in line.split("; ")]


def differences(bodies, tables=""):
    functions = tables + "".join(f"def case{n}():\n{textwrap.indent(body, '    ')}\n" for n, body in enumerate(bodies))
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


CONTAINERS = """
price["b"]; price[names[g]]; price.get(names[g - 1], 0); price.get("z", p); len(price); "a" in price; names[g] in price
sum(price.values()); [len(name) for name in price]; sum(n for _, n in price.items()); max(price, key=price.get) == "b"
{1: 5, 2: 7, 9: 0.5}[g]; {0.5: 1, 2.0: 2}.get(g / 4, 0); {(0, 2): 3, (2, 0): 4}[g, 0]; {1: 2}.get(g, -1); g in {1, 3}
{n: v[n] for n in range(5)}[g]; dict(zip(names, v))[names[g]]; dict(a=p, b=i)["b"]; {**price, "a": p}["a"]
{0: [1, 2], 1: [0], 2: [3, 4, 5]}[g]; jobs[g]["time"]; jobs[g]["name"] == "c"; jobs[g]["name"] != "z"; bool({})
bool([0]); len(list(set(k))); sorted([{1}, {2, 3}, {7, 0, 4}][g]); len(names[g]); [names[n % 3] for n in k].count("b")
isinstance(p, (int, float)); sum(job["time"] for job in jobs if job["time"] > g)
[job["time"] for job in [job for job in jobs if job["time"] != g]]; [x for x in (1, p, g) if x > g]
max(jobs, key=lambda job: job["time"] % g)["time"]; sum(job["time"] for job in jobs * 9); len(set(k)); len(set(k * 50))
len(set(v)); len(set(k[k > 99])); len({n % 7 for n in range(100) if n > g}); 4 in set(k); len(set(zip(k, abs(k))))
(g, 4) in {(n, n * n) for n in range(5)}; sorted(set(k) | {1}); sorted(set(k) & {0, 9, 1}); sorted(set(k) - {4})
sorted(set(k) ^ {4, 5}); set(k) == {4, -7, 0, 9}; {0} < set(k); sum(set(k)); max(-n for n in set(k))
set(k).isdisjoint([1, 2]); len({names[n % 3] for n in k}); list(collections.Counter(k).items())
collections.Counter(k)[5]; list(collections.Counter(k).most_common(2))
collections.Counter(names[n % 3] for n in k)["b"]
"""
TABLES = """
names = ["a", "b", "c"]
price = {"a": 1, "b": 2.5 * one, "c": -3}
jobs = [{"name": "a", "time": 3}, {"name": "b", "time": 2}, {"name": "c", "time": 5}]
g = 0
while g < i:
    g += 1
"""
CHANGES = [
    "d = {'a': 1}\nvalues = d.values()\nd['b'] = p\nreturn sum(values), len(values)",
    "d = collections.defaultdict(list)\nfor n in k:\n    d[n % 3].append(n)\nreturn [n + sum(a) for n, a in d.items()]",
    "d = {n: v[n % 5] for n in k}\nreturn [max(d, key=d.get), *sorted(d, key=d.get)]",
    "d = {n: [] for n in names}\nfor n in k:\n    d[names[n % 3]].append(n)\nreturn [sum(a) for a in d.values()]",
    "rows = [set() for _ in range(3)]\nfor n in k:\n    rows[n % g].add(n)\nreturn [len(row) for row in rows]",
    "t = 0\nfor n in set(k):\n    count = sum(k == n)\n    if count > 1:\n        t += n * count\nreturn t",
    "d = {}\nfor n in k:\n    d[n] = d.get(n, 0) + 1\nreturn list(d.items())",
    "d = {name: 0 for name in names}\nfor n in k:\n    d[names[n % 3]] += n / 2\nreturn list(d.values())",
    "d = collections.defaultdict(int)\nfor n in k:\n    d[n % 2, n > 0] += n\nreturn [(*key, d[key]) for key in d]",
    "d = {}\nd['w'] = m\nd['n'] = i\nreturn d['w'][d['n']]",
    "d = {'a': 1}\ne = d\ne['a'] = p\nreturn d['a']",
    "d = {n: n for n in k}\ndel d[4]\nd[4] = d.pop(0) + d.setdefault(1, 6)\nreturn list(d.items())",
    "def bump(d):\n    d['a'] += 1\nd = {'a': 0}\nfor _ in k:\n    bump(d)\nreturn d['a']",
    "s, x, y = {(0, 0)}, 0, 0\nfor n in k:\n    x, y = y, (x + n) % 3\n    s.add((x, y))\nreturn len(s)",
    "s = set(range(9))\ns.remove(g)\ns.discard(77)\ns -= set(k)\nfor n in k:\n    s |= {n * 2}\nreturn sorted(s)",
]


def test_dicts_and_sets():
    assert differences(returning(CONTAINERS) + CHANGES, TABLES) == []


FITNESS = """
from collections import Counter
moves = {0: (0, 1), 1: (1, 0), 2: (0, -1), 3: (-1, 0)}
shifts = ["early", "late", "night", "off"]
hours = {"early": 8, "late": 7.5, "night": 10}

def fitness(genes):
    x, y, visited = 0, 0, {(0, 0)}
    for gene in genes:
        dx, dy = moves[gene]
        x, y = x + dx, y + dy
        visited.add((x, y))
    many = set()
    while len(many) < 1100 * (genes[0] == 3):
        many.add(7 * len(many))
    diagonals = len(set(genes[i] + i for i in range(12))) + len(set(genes[i] * 40 - i for i in range(12)))
    worked = sum(hours.get(shifts[gene], 0) for gene in genes)
    return len(visited) + 100 * diagonals + worked / 1000 + max(Counter(genes).values()) * 10**4 + len(many) * 10**6
"""


def test_each_individual_has_its_own_tables_which_grow(tmp_path):
    scoring = "pop = ga.init(50, ga.integer(12, low=0, high=3)) |> ga.evaluate_population(maximize=fitness)\n"
    scoring += "output genomes = ga.genomes(pop)\noutput scores = ga.fitness(pop)"
    (file := tmp_path / "walk.ga").write_text(FITNESS + scoring)
    outputs = evofuse.compile(file).run().outputs
    exec(FITNESS, python := {})
    assert outputs["scores"] == pytest.approx([python["fitness"](genes) for genes in outputs["genomes"]], abs=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = [n for n in {1, 2}]", "order of a set"),
        ("t = 0\nfor n in {1, 2}:\n    t += t * n + 1", "order of a set"),
        ("t = []\nfor n in {1, 2}:\n    t += [n]", "order of a set"),
        ("a = {'weight': 1}['wieght']", "does not have the key 'wieght'"),
        ("a = {ones(2)}", "cannot be a key"),
        ("d = {}\nfor n in range(3):\n    d[n] = 1\n    d[n, n] = 2", "must be of one kind"),
        ("s = set()\nga.evaluate_population(ga.init(4, ga.binary(2)), maximize=lambda x: s.add(1) or 0)", "outside it"),
        ("a = {0: 1}[rng.integer(3) + 1]", "does not have the key"),
    ],
)
def test_refusals_and_faults(text, message):
    with pytest.raises(UserError, match=message):
        build(text).run()

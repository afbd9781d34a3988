"""Lists mean what they do in Python: each function here is run by both, on the same data."""

import collections
import heapq
import inspect

import numpy as np
import pytest

import evofuse
from evofuse_runtime.errors import UserError


def repeats_and_joins(x, k):
    counts, table = [0] * 5, [[0] * 3 for _ in range(2)]
    for i in range(len(k)):
        counts[k[i]] += x[i]
        table[i % 2][k[i] % 3] += 0.5
    return [-1] + counts + 2 * table[1] + [] + [7] * k[0]


def methods(x, k):
    a = []
    for v in k:
        if v != 2:
            a.append(v)
    a.extend([9, 8])
    a += [7]
    a.insert(1, 6)
    a.insert(-100, a.pop())
    a.remove(9)
    a.pop(2)
    del a[-2], a[:1]
    a.reverse()
    a *= 2
    a.append(6)
    a[1:2] = [4, 4, 4]
    b = a[:]
    b.sort(reverse=True)
    c = [1]
    c.clear()
    return a + b + [a.index(6), a.count(4), x[a[1]], len(c), 1 if c else 2]


def fixed_length(x, k):
    rows = []
    for i in range(3):
        rows.append(x[i : i + 2] * 2)
    return np.array(rows).reshape(6)


def helpers_and_rebinding(x, k):
    def push(target, value):
        target.append(value)

    run, best, path = [], [], []
    for i in range(20):
        if x[i % 9] < 0:
            run = []
        else:
            push(run, i)
        if len(run) > len(best):
            best = run.copy()
        path = path + [i]  # noqa: RUF005
    return best + run + path


def comparisons(x, k):
    a, b = [v for v in k if v > 0], [v for v in k if v > 1]
    seen = [(k[0], k[1])]
    seen.append((7, 8))
    return [a < b, a == b, a >= a[:2], a != a[:], (k[0], x[0]) < (k[0], x[1]), (7, 8) in seen, (8, 7) in seen]


def sorting(x, k):
    pairs = sorted([(k[i], x[i]) for i in range(len(k))])
    order = sorted(range(len(k)), key=lambda i: k[i], reverse=True)
    return [x[i] + v for i, v in pairs] + order + heapq.nlargest(2, x)


def heaps(x, k):
    heap, out = [], []
    for i in range(len(x)):
        heapq.heappush(heap, (x[i], i))
    out.append(heapq.heapreplace(heap, (0.25, 0))[0])
    while heap:
        value, i = heapq.heappop(heap)
        out.append(value + k[i])
    values = [*x]
    heapq.heapify(values)
    for v in x[:4]:
        out.append(heapq.heappushpop(values, 3 * v))
    return out + values + heapq.nsmallest(3, x, key=abs)


def outgrows_its_room(x, k):
    queue, seen = collections.deque([1]), []
    while queue:
        n = queue.popleft()
        seen.append(n)
        if n < 200 + k[0]:
            queue.extend([2 * n, 2 * n + 1])
    return [len(seen), sum(seen), seen[-1]]


def routes(x, k):
    found, route = [], []
    for i in range(len(k)):
        if k[i] == 0 and route:
            found.append(route)
            route = []
        route.append(i)
    found.append(route)
    found.insert(0, [3, 4])
    last = found.pop()
    found = [[0, *one] for one in found if len(one) > 1]
    found[0].append(5)
    return [sum(x[i] for i in one) + one[-1] for one in found] + last + [len(found[1:])]


def bins(x, k):
    groups, packed = [[] for _ in range(5)], []
    for i in range(len(k)):
        groups[k[i]].append(x[i])
        placed = False
        for one in packed:
            if sum(one) + k[i] <= 5:
                one.append(k[i])
                placed = True
                break
        if not placed:
            packed.append([k[i]])
    groups[k[0]].pop(0)
    return [max(group) if group else -1 for group in groups] + [len(one) for one in packed] + packed[0]


def matrix_and_graph(x, k):
    matrix, neighbours = [], [[1, 2], [], [0, 3, 4], [4], [0]]
    for i in range(2):
        row = [0]
        for j in range(3):
            row.append(x[i] * j)
        matrix.append(row)
    return list(np.array(matrix).reshape(8)) + neighbours[k[0]] + neighbours[k[1]] + neighbours[k[2]]


def windows_and_layers(x, k):
    recent, stack, weights = collections.deque(maxlen=3), [], []
    for i in range(len(k)):
        recent.append(k[i])
        while stack and x[stack[-1]] < x[i]:
            stack.pop()
        stack.append(i)
    recent.appendleft(7)
    for i in range(1, 3):
        weights.append(x[: 2 * i].reshape(i, 2))
    pieces = []
    for i in range(2):
        pieces.append(x[: k[i] + 1])
    return [*recent, len(weights), weights[1][1, 0], len(pieces[0] * 2)] + stack  # noqa: RUF005


def changes_within_an_expression(x, k):
    a = [v for v in k]  # noqa: C416
    joined = a + [a.pop()]  # noqa: RUF005
    spread = [*a, a.pop(0)]
    a[-1] += a.pop()
    last = a[a.pop() * 0 - 1]
    same = a == [*a[:-2], a.pop()]
    return [*joined, *spread, *a, last, same, len((a, a.pop())[0])]


def dicts_held_elsewhere(x, k):
    a, b, c, d, e = {"a": 1}, {"b": 1}, {"c": 1}, {"d": 1}, {"e": 1}
    found, kept = [], []
    for one in ({"e": 0}, e):
        e["e"] = k[0] + 2
        found.append(one["e"])

    def default(held=a):
        return held["a"]

    a["a"] = k[1] + 2
    kept.append(b)
    b["b"] = k[2] + 2
    pairs = enumerate([c])
    c["c"] = k[3] + 2
    found += [one["c"] for _, one in pairs]
    get = d.get
    d["d"] = k[4] + 2
    f = {"f": 1}
    f["f"], same = k[5] + 2, f
    members = {k[0], k[1], 9} - {k[2]}
    return [*found, same["f"], sum(members), max(members), default(), kept[0]["b"], get("d")]


def groups_by_key(x, k):
    fixed, found, tested = {n: [] for n in range(5)}, {}, {int(n): [] for n in np.unique(k[:3])}
    totals = collections.defaultdict(lambda: [0, 0])
    for i in range(len(k)):
        fixed[k[i]].append(x[i])
        found.setdefault(k[i], []).append(i)
        if k[i] not in tested:
            tested[k[i]] = [-1]
        tested[k[i]] += [i]
        totals[k[i]][1] += x[i]
    result = fixed[k[0]] + found.pop(k[2]) + found.get(k[2], []) + [n * len(found[n]) for n in found]
    result += [v for one in tested.values() for v in one] + [v for one in totals.values() for v in one]
    found.clear()
    return result + found.setdefault(k[0], [])


def schedules(x, k):
    machines, shifts, shift, clusters = collections.defaultdict(list), [], [], [[] for _ in range(5)]
    for job in range(8):
        start = machines[k[job]][-1][1] if machines[k[job]] else 0
        machines[k[job]].append((job, start + x[job]))
        clusters[k[job]].append(x[job : job + 2])
        shift.append((x[job], job))
        if k[job] == 0:
            shifts.append(shift)
            shift = []
    order = []
    for jobs in machines.values():
        jobs.sort(key=lambda one: one[1])
        order += [k[job] for job, _ in jobs]
    return order + [a * k[b] for one in shifts for a, b in one] + [np.max(one) for one in clusters if one]


def arrays_that_grow(x, k):
    some, rows = np.array([]), np.zeros((0, 2))
    for i in range(40):
        if x[i % 9] > 0:
            some = np.append(some, x[i % 9])
    while len(rows) < 1100 + k[0]:
        rows = np.vstack([rows, x[:2] * len(rows)])
    return np.concatenate([some, rows[-1], rows[300]])


CASES = [
    changes_within_an_expression,
    dicts_held_elsewhere,
    groups_by_key,
    schedules,
    arrays_that_grow,
    windows_and_layers,
    routes,
    bins,
    matrix_and_graph,
    repeats_and_joins,
    methods,
    fixed_length,
    helpers_and_rebinding,
    comparisons,
    sorting,
    heaps,
    outgrows_its_room,
]


@pytest.mark.parametrize("function", CASES)
def test_lists_agree_with_python(function, tmp_path):
    random = np.random.default_rng(3)
    x, k = random.normal(size=9), random.integers(5, size=9)
    file = tmp_path / "lists.ga"
    file.write_text(
        f"import collections\nimport heapq\nimport numpy as np\n{inspect.getsource(function)}\n"
        f"zero = int(rng.uniform())\nx, k = array({x.tolist()}) + zero, clip(array({k.tolist()}) + zero, 0, 4)\n"
        f"output result = {function.__name__}(x, k)\n"
    )
    result = evofuse.compile(file).run().outputs["result"]
    np.testing.assert_array_equal(result, function(x, k.tolist()))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("m = [[0] * 2] * 3\nm[0][0] = 1\noutput a = m[1][0]", "would be shared"),
        ("a, b = [1], [2]\nc = a if rng.uniform() < 0.5 else b\nc.append(3)\noutput n = len(a)", "would be shared"),
        ("row, m = [1], []\nm.append(row)\nrow[0] = 2\noutput a = m[0][0]", "would be shared"),
        ("a = [1, 2]\nfor v in a:\n    a.append(v)", "resizes the list"),
        ("a = [1, 2]\nb = [a.pop() for v in a]", "resizes the list"),
        ("a = [1, 2]\ng = (v for v in a)\na.append(3)\noutput n = sum(g)", "has been resized"),
        ("a = [1, 2]\ng = enumerate(a)\na.append(3)\noutput n = [i for i, _ in g]", "has been resized"),
        ("m, row = [], []\nm.append(row)\nrow.append(1)\noutput n = len(m[0])", "would be shared"),
        ("m = [[]] * 2\nm[0].append(1)\noutput n = len(m[1])", "would be shared"),
        ("m = [[1], [2]]\nold = m[:]\nm[0].append(1)\noutput n = len(old[0])", "would be shared"),
        ("m = [[0, 0]]\nm.append(ones(2))\na = m[1] * 2", "could be either"),
        ("d, a = {}, []\nd.setdefault(1, a).append(2)\noutput n = len(a)", "would be shared"),
        ("d = {}\na = d.setdefault(1, [])\nd[1] = [2]\na.append(3)\noutput n = len(d[1])", "has replaced items"),
        ("import collections\na = [0]\nd = collections.defaultdict(lambda: a)", "would share one list"),
        ("m, p = [[], []], zeros(2)\nm[0].append(p)\np[0] = 1\noutput a = m[0][0][0]", "would be shared"),
        ("m, p = [[], []], zeros(2)\nm[0].append(p)\nm[0][0][0] = 1\noutput a = p[0]", "would be shared"),
        ("m = [[], []]\nm[0].append((1, 2))\nm[1].append(3)", "vectors of one length"),
        ("a = [1]\na.append((1, 2))", "have one shape"),
    ],
)
def test_what_would_differ_from_python_is_refused(source, message, tmp_path):
    (file := tmp_path / "lists.ga").write_text(source + "\n")
    with pytest.raises(UserError, match=message):
        evofuse.check(file)


def test_the_loop_carries_a_list_that_grows(tmp_path):
    (file := tmp_path / "lists.ga").write_text(
        "pop = ga.init(4, ga.real(1, 0, 1)) |> ga.evaluate_population(minimize=lambda x: x[0])\n"
        "seen = [-1]\nevolve pop for 300:\n    seen.append(generation)\nseen.append(0)\noutput seen = seen\n"
    )
    assert evofuse.compile(file).run().outputs["seen"].tolist() == [-1, *range(1, 301), 0]

"""What tutorials do with lists of names, dicts and strings means what it does in Python."""

import pytest

from evofuse_runtime.errors import UserError
from support import assert_agrees_with_python, build

NAMES = """
NAMES = ["Rome", "Oslo", "B", "Riga"]
PLACES = {"Rome": 1, "Oslo": 3, "B": 9, "Riga": 20, "depot": 50}

def closed(x):
    route = [NAMES[i] for i in x]
    route.append(route[0])
    route[x[0]] = "depot"
    return sum(abs(PLACES[a] - PLACES[b]) for a, b in zip(route, route[1:])) + 1000 * route.count("Rome")

def visited(x):
    stops = []
    for i in x:
        if NAMES[i] not in stops:
            stops.append(NAMES[i])
    route = ["depot"] + stops + ["depot"]
    return len(route) + 10 * (route.index("Oslo") if "Oslo" in route else 0) + 100 * PLACES[route[-2]]

def nearest(x):
    route = [NAMES[i] for i in x].copy()
    route.reverse()
    total = PLACES[route.pop()] + 100 * len(set(route)) + 1000 * PLACES[sorted(route, key=PLACES.get)[2]]
    route.remove(min(route, key=lambda name: abs(PLACES[name] - 8)))
    return total + 100000 * PLACES[route[2]] + 10000000 * PLACES[list(reversed(route))[1]]

def board(x):
    rows = [["."] * 4 for _ in range(4)]
    for i in range(4):
        rows[i][x[i]] = "Q"
    return sum(i * j for i in range(4) for j in range(4) if rows[i][j] == "Q") + 100 * rows[x[4]].index("Q")

def each(x):
    return [closed(x), visited(x), nearest(x), board(x)]
"""


OTHERS = """
from itertools import groupby

def evaluate(x, out):
    out["F"] = x[0] * 1.5
    out["G"] = [x[1] - 1, x[2] - 2]

def handed(x):
    out = {}
    evaluate(x, out)
    return out["F"] + 10 * sum(out["G"])

def absent(x):
    last, total = {}, 0
    covered = set()
    for i, g in enumerate(x):
        seen = last.get(g)
        if seen is not None:
            total += i - seen
        total += 10 * (last.get(3) == 2) + 100 * (last.get(1) or 7) + (1000 if not seen else 0)
        last[g] = i
        if g:
            covered = covered | {g, g + 1}
    return total + 100000 * len(covered) + 1000000 * ["one", "two"].index("two" if x[0] else "one")

def runs(x):
    total = 0
    for key, run in groupby(x):
        total += (key + 1) * len(list(run)) ** 2
    return total + 1000 * max(sum(1 for _ in run) for _, run in groupby("".join("ab"[g % 2] for g in x)))

def digits(x):
    n = x[0] * 37 - x[1] * 11
    text = bin(n) + format(n, "08b") + format(n, "4d") + hex(n) + str(n).zfill(4)
    return sum(i * ord(c) for i, c in enumerate(text.replace("00", "z").replace("1", "")))

def uneven(x):
    return sum(x[a] * guess[2] + b for guess, (a, b) in [((0, 1, 5), (1, 0)), ((4, 2, 3), (0, 2))])

def unset(x):
    entry, best, total = None, None, 0
    for step in range(30):
        price = x[step % len(x)] + 0.5
        if entry is None:
            entry = price if price < 2 else 7
        elif price > entry or step % 4 == 0:
            total += price - entry
            entry = None
        if best is None or x[step % len(x)] * step > best:
            best = x[step % len(x)] * step
    return total + 100 * x[best % len(x)] + 1000 * best + (entry is not None) * 100000

def each(x):
    return [handed(x), absent(x), runs(x), digits(x), uneven(x), unset(x)]
"""


@pytest.mark.parametrize("functions", [NAMES, OTHERS], ids=["names", "others"])
def test_idioms_agree_with_python(functions):
    assert_agrees_with_python(functions, genes=6)


@pytest.mark.parametrize("use", ["sorted(a)", "max(a)", "array(a)", "a"])
def test_the_codes_of_names_are_not_taken_for_numbers(use):
    with pytest.raises(UserError, match="a list of strings that changes"):
        build(f"param n = 1\na = ['one', 'two']\na[n] = 'three'\noutput b = {use}\n")

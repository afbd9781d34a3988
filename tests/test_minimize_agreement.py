"""For `minimize`, compiling is only an optimisation: what it reports is what the Python function gives."""

import importlib
import json
import math
import signal

import numpy as np
import pytest

import evofuse
from evofuse import UserError, ga
from evofuse.tools.minimize import lifting, referee
from evofuse.tools.minimize.lifting import Lifted
from support import build

W, V = np.arange(1, 21), np.arange(20.0, 0, -1)
COST = np.array([[0.5, 2.0, 3.0], [0.5, 5.0, 6.0]])
BOX = [(0, 1)] * 3


def place(load, machine, time):
    load[machine] += time
    return load[machine]


def schedule(x):
    if np.sum(W * x) > 60:
        return 1e9
    load, worst = np.zeros(3), 0.0
    for i in range(20):
        if x[i]:
            worst = max(worst, place(load, i % 3, W[i]))
    return worst - np.sum(V * x)


def dearest(x):
    return 1e10 if np.sum(x) < 1 else np.sum(np.max(COST * x, 1))


def pairs(x):
    return 1000 + np.sum(x) if np.sum(x) > 6 else -np.sum((x[:15] + x[15:]) * np.arange(15))


def factorial(x):
    total = 1
    for i in range(1, int(x[0]) + 1):
        total *= i
    return total


def at_most_two(x):
    return -(5 * x[0] + 4 * x[1] + 3 * x[2]) + (100 if x[0] + x[1] + x[2] > 2 else 0)


def near(x):
    return (x[0] - 30000) ** 2 + (x[1] - 70000) ** 2


@pytest.mark.parametrize(
    ("f", "genome", "least", "compiles"),
    [
        (schedule, ga.binary(20), None, None),
        (dearest, BOX, 0.845, None),
        (pairs, ga.binary(30), -78, True),
        (factorial, ga.integer(1, low=1, high=22), 1, None),
        (at_most_two, ga.binary(3), -9, True),
        (near, ga.integer(2, low=0, high=100000), None, True),
        (lambda x: -x[0] * x[1] * x[2], ga.integer(3, low=1, high=2000), -8e9, True),
        (lambda n: n**15, ga.integer(low=1, high=22), 1, None),
        (lambda x: -np.sum(np.where(x > 0, 1000 // x, 2000)), ga.integer(2, 0, 1000), -4000, None),
        (lambda x: np.sum(W * x) / np.sum(x), ga.binary(20), 1, None),
        (lambda x: np.sum(x * x - 10 * np.cos(2 * np.pi * x)) + 30, ga.real(3, -5, 5, np.float32), 0, True),
    ],
)
def test_the_result_is_what_python_gives(f, genome, least, compiles):
    with np.errstate(all="ignore"):
        result = evofuse.minimize(f, genome, generations=200, seed=1)
        assert result.best.fitness == f(result.best.genome)
    assert least is None or result.best.fitness == pytest.approx(least, abs=1e-3)
    assert compiles in (None, result.compiled), result.reason


@pytest.mark.parametrize(("f", "objectives"), [(lambda x: (x[0], -x[0]), 1), (lambda x: x[0], 2)])
def test_a_wrong_number_of_objectives_is_refused_as_in_python(f, objectives):
    with pytest.raises(UserError, match="must give"):
        evofuse.minimize(f, BOX, objectives=objectives, generations=2)


def test_bits_count_in_a_constraint():
    def f(x):
        return 5 * x[0] + 4 * x[1] + 3 * x[2], x[0] + x[1] + x[2] - 2

    best = evofuse.maximize(f, ga.binary(3), constraints=1, generations=20).best
    assert (best.fitness, best.genome.tolist()) == (9, [True, True, False])


def miscompiled(x):
    """It differs by little, only for good genomes, and others have a huge penalty."""
    if np.sum(x) > 1.5:
        return 1e10
    return np.sum(x) + (np.tanh(1e-6 + 0 * x[0]) if np.sum(x) < 0.05 else 0)


@pytest.fixture
def wrong_tanh(monkeypatch):
    name_of = lifting.library_name
    monkeypatch.setattr(lifting, "library_name", lambda f: ("operator", "neg") if f is np.tanh else name_of(f))


def test_a_disagreement_gives_the_search_and_the_folder_of_python(wrong_tanh, tmp_path):
    out = tmp_path / "run"

    def note(session):
        with (out / "notes.txt").open("a") as notes:
            notes.write(f"{session.generation}\n")
        return session.generation == 40

    result = evofuse.minimize(miscompiled, BOX, out=out, callback=note, generations=1000, time_limit=600)
    wanted = evofuse.minimize(miscompiled, BOX, generations=40, compile=False)
    assert (result.compiled, result.reason) == (False, "compiled, it gives other values than in Python")
    assert (result.digest, result.stopped_by) == (wanted.digest, "callback")
    assert json.loads((out / "result.json").read_text())["best"]["fitness"] == wanted.best.fitness
    assert (out / "notes.txt").read_text().split().count("1") == 2
    with pytest.raises(UserError, match="cannot be compiled"):
        evofuse.minimize(miscompiled, BOX, compile=True, generations=1000)


def test_the_winner_is_scored_in_python_after_ctrl_c(wrong_tanh, tmp_path, monkeypatch):
    monkeypatch.setattr(referee, "GROWTH", 10**6)

    def interrupt(session):
        if session.best.fitness < 0.04:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(evofuse.Interrupted) as caught:
        evofuse.minimize(miscompiled, BOX, callback=interrupt, generations=1000, out=tmp_path / "run")
    result = caught.value.result
    stored = json.loads((tmp_path / "run" / "result.json").read_text())["best"]["fitness"]
    assert result.best.fitness == miscompiled(result.best.genome) == stored and result.compiled and result.reason


def test_a_whole_front_has_the_values_of_python():
    def f(x):
        return np.sum(np.sin(x)), np.sum(np.exp(-x))

    result = evofuse.minimize(f, [(0, 1)] * 30, objectives=2, generations=20)
    assert result.compiled and all(one.fitness == f(one.genome) for one in result.front)


@pytest.mark.parametrize("in_place", [False, True])
def test_an_outside_value_that_changes_takes_effect_at_once(in_place, tmp_path):
    def f(x):
        return np.sum((x - centre) ** 2) - 10 * centre[0]

    def move(session):
        nonlocal centre
        seen.append(session.generation)
        if session.generation == 5:
            centre = centre if in_place else centre.copy()
            centre += 0.5

    results = []
    for choice in (None, False):
        centre, seen = np.zeros(2), []
        out = tmp_path / str(choice)
        results.append(evofuse.minimize(f, [(-1, 1)] * 2, callback=move, generations=80, compile=choice, out=out))
        assert seen == list(range(1, 81)) and len((out / "history.csv").read_text().splitlines()) == 82
    assert results[0].reason == "`centre` changed during the search"
    assert results[0].digest == results[1].digest and results[0].best.fitness == pytest.approx(-5)


def test_the_loaded_helper_counts_and_not_its_edited_file(tmp_path, monkeypatch):
    text = "import numpy as np\ndef g(x):\n    return np.sum(x) + %s\ndef f(x):\n    return g(x)\n"
    (file := tmp_path / "edited_model.py").write_text(text % 5)
    monkeypatch.syspath_prepend(tmp_path)
    f = importlib.import_module("edited_model").f
    Lifted(f)
    file.write_text(text % -50)
    result = evofuse.minimize(f, BOX, generations=100)
    assert "`g` has changed" in result.reason and result.best.fitness == pytest.approx(5)


def compiled_value(f, argument):
    """Straight from the lifted text, with no check that could hide a difference."""
    lifted = Lifted(f)
    lines, params = lifted.written_out()
    text = "\n".join([*lines, "param zero = 0.0", f"output y = {lifted.name}(array({argument}) + zero)"])
    return evofuse.compile(text, params=params).run().outputs["y"]


def test_names_keep_their_meanings():
    def f(m):
        row = m[0]
        return (
            *(np.max(m, 1), np.amin(m, 0), np.max(m), sum(m), sum(row, 10), sum(v for v in row), math.prod(m)),
            *(min(row), max(v * v for v in row), max(row[0], row[1]), min(1.0, np.nan), any(row), all(row > 0)),
            *(np.round(row[0]), np.round(m, 1), round(row[0]), round(row[1], 1), math.floor(row[0]), np.floor(row[0])),
            *(math.ceil(row[1]), math.sqrt(row[0]), math.pow(2, 3), math.fabs(-2), np.fabs(W), math.fsum(W)),
            *(math.hypot(3, 4), np.hypot(row, 2), np.argsort(m), row.argsort(), np.argsort(W // 4, kind="stable")),
            *(max(np.sqrt(row)), max(np.sqrt(-row)), np.dot(MASK, row > 0)),
            *(np.asarray(row), np.square(W), math.fsum(v for v in W), math.atan2(1, 2), np.linalg.norm(m)),
        )

    matrix = [[2.5, -1.27, 0.4], [7.0, 3.0, -4.0]]
    for got, wanted in zip(compiled_value(f, matrix), f(np.array(matrix)), strict=True):
        assert np.asarray(got).dtype == np.asarray(wanted).dtype and got == pytest.approx(wanted, 1e-14, nan_ok=True)


NARROW, MASK = np.arange(3, dtype=np.int32), np.array([True, True, False])


def writes_through_asarray(x):
    np.asarray(x)[0] = 9
    return x[0]


def adds_masks(x):
    def both(a, b):
        return a + b

    positive = x > 0
    positive += MASK
    a, b = float(x[0]), float(x[1])
    others = (
        (a > 0) + (b > 0),
        np.dot(MASK, MASK),
        (not x[0] > 5) + True,
        bool(x[0] > 0) + bool(x[1] > 0),
        (x[0] > 0) + 1,
    )
    return both(positive, MASK), both(x, x), MASK @ positive, ~(MASK * positive), MASK + (x[0] > 0), *others


def test_booleans_add_as_in_numpy_and_python():
    for got, wanted in zip(
        compiled_value(adds_masks, [1.0, 2.0, -3.0]), adds_masks(np.array([1, 2, -3.0])), strict=True
    ):
        assert np.asarray(got).dtype == np.asarray(wanted).dtype and np.array_equal(got, wanted)


def test_bits_count_until_numpy_makes_booleans_of_them():
    def counts(x):
        m, (a, b) = x.reshape(2, 2), x[:2]
        return sum(~x + ~x) + x @ x + (m[0, 0] + m[1, 1]) + ((a ^ b) + (a & b)) + ((a == 1) + (b == 1)) + np.dot(x, x)

    def check(f):
        lifted = Lifted(f, has_bits=True)
        score = f"scored = ga.evaluate_population(ga.init(4, ga.binary(4)), minimize={lifted.name})"
        build("\n".join([*lifted.written_out()[0], score]))

    check(counts)
    for f in (lambda x: sum(np.array(x) + np.array(x)), lambda x: sum((x == 1) + (x == 1))):
        with pytest.raises(UserError, match="adds two booleans"):
            check(f)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: math.sqrt(-x[0]),
        lambda x: max(np.outer(x, x)),
        lambda x: any(np.outer(x, x)),
        lambda x: np.argsort(0 * x),
        lambda x: round(2.675 * float(x[0]), 2),
        lambda x: np.any(v > 5 for v in x),
        lambda x: NARROW[int(x[1])] * 2**30,
        lambda x: (x[0] > 0) + (x[1] > 0),
        lambda x: (x[0] > 0 and x[1] > 0) + (x[1] > 0 or x[2] > 0),
        lambda x: (x > 0) - MASK,
        lambda x: MASK.dot(x > 0),
        lambda x: sqrt(x),  # noqa: F821
        writes_through_asarray,
    ],
)
def test_what_would_change_its_meaning_is_refused_or_faults(f):
    with pytest.raises(UserError):
        compiled_value(f, [1.0, 2.0, 3.0])


def test_one_changed_item_of_a_large_array_is_noticed():
    table = np.zeros(100_000)

    def move(_):
        table[1] = 0.5

    result = evofuse.minimize(lambda x: np.sum((x - table[1]) ** 2), BOX, callback=move, generations=100)
    assert "`table` changed" in result.reason and result.best.genome == pytest.approx([0.5] * 3, abs=1e-4)

"""Objects that are fixed during a search, and what `minimize` says of a function that it cannot compile."""

import enum
import functools
import sys
from collections import namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import rosen

import evofuse
from evofuse import UserError
from evofuse.tools.minimize.lifting import Lifted

RANDOM = np.random.default_rng(0)
X = np.array([0.3, 0.9, 0.55])


@dataclass
class City:
    name: str
    x: float
    y: float

    def distance(self, other):
        return np.sqrt((self.x - other.x) ** 2 + (self.y - other.y) ** 2)

    @property
    def radius(self):
        return abs(self.x) + abs(self.y)


def doubled(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return 2 * function(*args, **kwargs)

    return wrapper


class Model:
    offset = 4

    def __init__(self, frame):
        self.frame, self.settings = frame, {"scale": 1.5, "mode": "square"}

    @property
    def scale(self):
        return self.settings["scale"]

    @staticmethod
    def square(a):
        return a * a

    def cost(self, x, power=1, verbose=False):
        if verbose and self.settings["mode"]:
            print(x)
        errors = self.frame["a"] - x[0]
        if self.settings["mode"] == "square":
            errors = self.square(errors)
        return errors.mean() * self.scale**power + self.offset

    @doubled
    def shifted(self, x):
        return x[0] + self.offset

    def __call__(self, x):
        return self.cost(x, power=2)


class Spring:
    def __init__(self, stiffness, turns=2):
        self.rate = stiffness / turns
        self.twice = 2 * self.rate

    def force(self, stretch):
        return self.twice * stretch


class Metal(enum.Enum):
    STEEL = 7.85


Job = namedtuple("Job", "time due")
FRAME = pd.DataFrame(RANDOM.normal(size=(40, 3)), columns=list("abc"))
GAPS = pd.Series([1.0, np.nan, 4.0, -2.0, 6.0])
MODEL = Model(FRAME)
CITIES = [City(f"c{number}", *RANDOM.random(2).tolist()) for number in range(50)]
ITEMS = [{"weight": number, "value": number / 3, "kind": "ab"[number % 2], "note": None} for number in range(2000)]
ROWS, JOBS = [("a", 1, 0.5), ("b", 2, 0.25), ("c", 0, 4.0)], [Job(3, 4.5), Job(1, 2.0), Job(7, 9.0)]
POINTS, LONG = [(1.0, 2.0), (3.0, 5.0), (8.0, 13.0)], list(range(30_000))
RAGGED, SETTINGS = [[1, 2], [3]], SimpleNamespace(limits={"low": 0.5}, span=range(1, 3))
ROADS = {(start, end): start + end / 7 for start in range(50) for end in range(50)}
PRICES, CLOSED, WAVES = {"a": 1.5, "b": 2, "c": 4.5}, {2, 5}, np.array([1 + 2j, 3j, -2])
MEMBERS = {17, 3, 64, 9}
PIXELS = np.arange(0, 250, 10, dtype=np.uint8)
BOUND = functools.partial(MODEL.cost, power=3)


@functools.lru_cache
def cached(a):
    return a + 1


def sharpe(w, returns):
    mean = returns.mean()
    daily = (returns * w).sum(axis=1)
    return np.dot(mean, w) / daily.std() + w @ returns.cov() @ w + (returns @ w).var() + np.std(daily)


def imports(x):
    import math as m

    from numpy import tanh

    return m.cos(x[0]) + tanh(x[1])


def methods(x):
    return (
        *(
            MODEL.cost(x),
            MODEL(x),
            BOUND(x),
            MODEL.shifted(x),
            cached(x[0]),
            imports(x),
            rosen(x),
            Metal.STEEL.value * x[0],
        ),
        *(Spring(x[0], turns=3).force(x[1]), City("a", x[0], y=x[1]).radius, Job(*x[:2]).due),
        *(SETTINGS.limits["low"] * x[0], SETTINGS.limits.get("high", 3) * x[0], sum(x[i] for i in SETTINGS.span)),
        *(sum(place * member * x[0] for place, member in enumerate(MEMBERS)), 17 in MEMBERS),
    )


def tables(x):
    i, total = int(3 * x[1]), 0.0
    for (name, place, size), job in zip(ROWS, JOBS):  # noqa: B905
        total += x[place] * size + (job.due if name == "b" else job.time)
    for item in ITEMS[5:]:
        total += item["value"] * x[0] if item["kind"] == "a" else item["weight"]
    a, b = POINTS[i]
    time, due = JOBS[i]
    total += time * due + JOBS[i][1] + ROADS[i, 2 * i] + PRICES[ROWS[i][0]] + (i in CLOSED)
    total += abs(np.sum(WAVES * x))
    return total, a * b, CITIES[i].distance(CITIES[-i]), CITIES[i].radius, LONG[1000 * i], RAGGED[0][1] * x[0]


def frames(x):
    i, total = int(3 * x[1]), 0.0
    for _, row in FRAME.iterrows():
        total += row["a"] * x[0]
    for row in FRAME.itertuples():
        total += row.b * x[1]
    return (
        *(total, sharpe(x, FRAME), (GAPS * x[0]).mean(), np.sum(GAPS * x[0]), np.log(GAPS * x[0]).std()),
        *((GAPS * x[0]).isna().sum(), (GAPS * x[0]).notna().sum()),
        *(FRAME.iloc[i]["b"], FRAME.loc[i, "c"], FRAME.iloc[i, 0], FRAME.a[i], (FRAME.values @ x).std()),
        *(FRAME[FRAME.a > x[0]]["b"].std(), FRAME.iloc[np.argsort(x)].c.mean(), FRAME.b[FRAME.a < x[0]].mean()),
        *(
            np.sum(2 * PIXELS - x[0]),
            PIXELS[i] + PIXELS[i + 1],
            np.sum(PIXELS * x[0]),
            (FRAME.a * x[0]).cummax().mean(),
        ),
    )


def pipeline(f):
    lifted = Lifted(f)
    text = "\n".join([*lifted.lines, "param x = path('x.npy')", f"output y = {lifted.name}(data.array(x))"])
    return text, lifted.params | {"x": X}


@pytest.mark.parametrize("f", [methods, tables, frames])
def test_fixed_objects_give_the_values_of_python(f):
    text, params = pipeline(f)
    assert len(text) < 8000  # Long lists are data.
    with np.errstate(invalid="ignore"):
        assert list(evofuse.compile(text, params=params).run().outputs["y"]) == pytest.approx(f(X), rel=1e-12)


def test_changes_to_objects_are_noticed():
    model, cities, items = Model(FRAME.copy()), [City("a", 1.0, 2.0)], [{"weight": 1}]

    def f(x):
        return model.cost(x) + cities[int(x[0])].x + items[int(x[0])]["weight"]

    for change in (
        lambda: model.settings.update(scale=2.0),
        lambda: setattr(model, "offset", 5),
        lambda: setattr(model, "frame", FRAME + 1),
        lambda: setattr(cities[0], "x", 3.0),
        lambda: items[0].update(weight=2),
        model.settings.clear,
    ):
        lifted = Lifted(f)
        assert lifted.changed() is None
        change()
        assert lifted.changed()


@pytest.mark.parametrize("magic", ["%%time\n", "%time "])
def test_a_timed_cell_is_found_in_the_history(magic, monkeypatch):
    history = SimpleNamespace(input_hist_raw=[f"{magic}f = lambda x: x + {number}" for number in (1, 2)])
    shell, names = SimpleNamespace(history_manager=history, transform_cell=str.lstrip), {}
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    exec(compile("f = lambda x: x + 1", "<timed exec>", "exec"), names)
    assert "x + 1" in "".join(Lifted(names["f"]).lines)


def counts(x):
    MODEL.offset += 1


def logs(x):
    LONG.append(x)


def prints(x):
    print(x)


def draws(x):
    return x[0] + RANDOM.normal()


def samples(x):
    return x[0] + FRAME.sample(3).a.sum()


def misaligned(x):
    return (GAPS[1:] * x[0] - GAPS[:-1]).sum()


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (counts, "it changes `MODEL`"),
        (logs, "it changes `LONG`"),
        (prints, "`print` cannot"),
        (draws, "draw the random numbers before"),
        (samples, "`sample`"),
        (misaligned, "different labels"),
    ],
)
def test_a_refusal_names_the_line(f, words):
    with pytest.raises(UserError) as caught:
        Lifted(f)
    assert caught.value.message.startswith(f"{__file__}:{f.__code__.co_firstlineno + 1}: ")
    assert words in caught.value.message


def wraps(x):
    i = int(x[0]) + 20

    return PIXELS[i] + PIXELS[i]


def mismatched(x):
    a = x[0]
    # The line is not that of the generated text.
    return cached(a, a)


@pytest.mark.parametrize(("f", "words"), [(wraps, "narrow integer wraps"), (mismatched, "`cached`")])
def test_the_errors_of_the_compiler_are_told_at_the_users_line(f, words):
    text, params = pipeline(f)
    with pytest.raises(UserError) as caught:
        evofuse.compile(text, params=params).run()
    told = Lifted(f).explained(caught.value)
    assert told.startswith(f"{__file__}:{f.__code__.co_firstlineno + 3}: ") and words in told and "__" not in told

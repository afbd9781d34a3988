"""Fitness functions that choose rows, add columns and call the methods of a Series, against pandas itself."""

import numpy as np
import pandas as pd
import pytest

import evofuse
from evofuse.tools.minimize.lifting import Lifted
from evofuse.tools.minimize.sources import NotLiftable

RANDOM = np.random.default_rng(0)
ITEMS = pd.DataFrame(
    {"name": list("abcdefgh"), "w": RANDOM.integers(1, 9, 8), "v": RANDOM.normal(size=8), "y": RANDOM.normal(size=8)},
    index=[5, 3, 9, 1, 0, 7, 2, 4],
)
ITEMS.loc[9, "v"] = np.nan
PRICES = pd.DataFrame({"close": 50 + RANDOM.normal(size=30).cumsum()}, index=pd.date_range("2020", periods=30))
PRICES.iloc[[0, 11, 20, 21], 0] = np.nan
X = np.array([0.9, 0.3, 0.55, 0.1, 0.7, 0.8, 0.2, 0.65])


def weight(frame):
    return frame["w"].sum()


def rows(x):
    mask = x > 0.5
    chosen, route, none = ITEMS[mask], ITEMS.iloc[np.argsort(x)], ITEMS[ITEMS["y"] > 9 + x[0]]
    kept = ITEMS[np.round(x).astype(bool)]
    heavy = kept[kept.w > 2]
    tour = ITEMS.iloc[np.argsort(-x)]
    best = ITEMS.iloc[np.argmax(x)]
    return (
        *(best["w"] * best.y, sum(abs(tour.iloc[i]["y"] - tour.iloc[i + 1].y) for i in range(len(tour) - 1))),
        *(weight(chosen), len(chosen), chosen.v.mean(), chosen["v"].std(), chosen["y"].values.std(), chosen.v.max()),
        *(chosen.empty, none.empty, none.v.sum(), none.v.mean(), none.v.min(), chosen.shape[0], chosen.index[1]),
        *(ITEMS.loc[mask, "v"].sum(), ITEMS.loc[~mask]["w"].max(), ITEMS["v"][mask].count(), (heavy.w * heavy.y).sum()),
        *(route["y"].diff().abs().sum(), tour["y"].iloc[-1], tour.iloc[2:5].y.std(), len(kept.dropna())),
        *(chosen[["w", "y"]].values.sum(), (ITEMS.w[mask] * ITEMS.v[mask]).sum(), chosen.y.median()),
    )


def residuals(x, df):
    df = df.copy()
    df["pred"] = x[0] * df["v"] + x[1]
    df["err"] = (df.y - df["pred"]) ** 2
    df["y"] += x[2]
    df["flag"] = 0
    df.loc[df["pred"] > 0.3, "flag"] = 2
    df.loc[df.w > 3, "some"] = df["y"] * 2
    worst = df[df.err > 0.2]
    return df["err"].sum(), df.y.std(), df.flag.sum(), df["some"].mean(), worst.pred.mean(), worst.y.sum()


def columns(x):
    df = PRICES.copy()
    df["average"] = df["close"].rolling(int(x[1] * 10)).mean()
    df["signal"] = np.where(df["close"] > df["average"], 1, -1)
    df["gain"] = df["signal"].shift(1) * df["close"].pct_change()
    df = df.dropna()
    wealth = (1 + df["gain"]).cumprod()
    return *residuals(x, ITEMS), len(df), wealth.iloc[-1], (wealth / wealth.cummax() - 1).min()


def methods(x):
    s, n = PRICES["close"] * x[0], int(x[4] * 6)
    window = s.rolling(n, min_periods=2)
    return (
        *(PRICES.close.rolling(n).mean().values, window.sum().values, window.std().values, window.min().values),
        *(s.rolling(window=n).max().values, s.shift(-n).values, s.diff(n).values, s.pct_change().fillna(0).values),
        *(s.cumsum().values, s.cummax().values, s.cummin().values, s.clip(lower=43, upper=45).values),
        *(s.ewm(span=n).mean().values, s.ewm(span=n, adjust=False).mean().values, s.dropna().diff().values),
        *(s.ewm(alpha=0.5, adjust=False, min_periods=3).mean().values, (s > 44).astype(int).diff().iloc[1:].std()),
    )


@pytest.mark.parametrize("f", [rows, columns, methods])
def test_values_are_those_of_pandas(f):
    lifted = Lifted(f)
    flat = f"concatenate([np.ravel(1.0 * each) for each in {lifted.name}(data.array(x))])"
    text = "\n".join(["import numpy as np", *lifted.lines, "param x = path('x.npy')", f"output y = {flat}"])
    found = evofuse.compile(text, params=lifted.params | {"x": X}).run().outputs["y"]
    np.testing.assert_allclose(found, np.hstack(f(X)), rtol=1e-10)


def sorted_against_unsorted(x):
    route = ITEMS.iloc[np.argsort(x)]
    return (route.y * ITEMS.w).sum()


def mask_changed_between(x):
    mask = x > 0.5
    first = ITEMS.y[mask]
    mask = ~mask
    return (first - ITEMS.y[mask]).sum()


def slices(x):
    s = ITEMS.y * x
    return (s.iloc[1:] - s.iloc[:-1]).sum()


def no_copy(x):
    df = ITEMS
    df["z"] = x
    return df.z.sum()


def alias(x):
    df = ITEMS.copy()
    other = df
    df["y"] = x
    return other.y.sum()


def replaced_in_loop(x):
    df = ITEMS.copy()
    for each in x:
        df["y"] = df["y"] * each
    return df.y.sum()


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (sorted_against_unsorted, "align"),
        (mask_changed_between, "align"),
        (slices, "align"),
        (no_copy, "it changes `df`"),
        (alias, "are one frame"),
        (replaced_in_loop, "in a loop"),
    ],
)
def test_what_could_differ_from_pandas_is_refused(f, message):
    with pytest.raises(NotLiftable, match=message):
        Lifted(f)

"""Fitness functions as people write them. `CASES` has each one with its genome, by name."""

# ruff: noqa: B905, C401, E741, RUF007

import functools
import itertools
import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import integrate, special

from evofuse import ga

R = np.random.default_rng(0)
CASES = {}


def ackley(x):
    a = -0.2 * np.sqrt(0.5 * (x[0] ** 2 + x[1] ** 2))
    b = 0.5 * (np.cos(2.0 * np.pi * x[0]) + np.cos(2.0 * np.pi * x[1]))
    return -20.0 * np.exp(a) - np.exp(b) + 20.0 + np.e


CASES["ackley"] = (ackley, [(-5, 5)] * 2)


def rosen(x):
    """The Rosenbrock function"""
    x = np.asarray(x)
    return np.sum(100.0 * (x[1:] - x[:-1] ** 2.0) ** 2.0 + (1 - x[:-1]) ** 2.0)


CASES["rosen"] = (rosen, [(-5, 5)] * 5)


def griewank(ind):
    s = sum(v**2 for v in ind) / 4000
    p = 1
    for i, v in enumerate(ind):
        p *= math.cos(v / math.sqrt(i + 1))
    return (s - p + 1,)


CASES["deap_griewank"] = (griewank, [(-600, 600)] * 10)
xd = np.linspace(0, 4, 50)
yd = 2.5 * np.exp(-1.3 * xd) + 0.5 + R.normal(0, 0.05, 50)


def model(x, a, b, c):
    return a * np.exp(-b * x) + c


def sse(params):
    val = model(xd, *params)
    return np.sqrt(np.mean(np.square(yd - val)))


CASES["curvefit"] = (sse, [(0, 5)] * 3)


def sse_args(params, x, y):
    return np.sum((y - model(x, *params)) ** 2)


CASES["partial_args"] = (functools.partial(sse_args, x=xd, y=yd), [(0, 5)] * 3)
CASES["lambda_args"] = (lambda p: sse_args(p, xd, yd), [(0, 5)] * 3)
pts = R.random((20, 2))


def tsp_roll(order):
    p = pts[order]
    return np.linalg.norm(p - np.roll(p, -1, axis=0), axis=1).sum()


CASES["tsp_roll"] = (tsp_roll, ga.permutation(20))
cities = [tuple(p) for p in pts.tolist()]


def tsp_hypot(route):
    total = 0
    for i in range(len(route)):
        x1, y1 = cities[route[i]]
        x2, y2 = cities[route[(i + 1) % len(route)]]
        total += math.hypot(x2 - x1, y2 - y1)
    return total


CASES["tsp_hypot"] = (tsp_hypot, ga.permutation(20))


def brach(y):
    h = np.concatenate(([1.0], y, [0.0]))
    ds = np.sqrt(0.1**2 + np.diff(h) ** 2)
    v = np.sqrt(2 * 9.81 * (1.001 - h))
    return np.sum(2 * ds / (v[1:] + v[:-1]))


CASES["brach_diff"] = (brach, [(-0.5, 1)] * 9)


def truss(A):
    K = np.zeros((4, 4))
    for i in range(4):
        K[i, i] += A[i]
        if i > 0:
            K[i - 1, i - 1] += A[i]
            K[i, i - 1] -= A[i]
            K[i - 1, i] -= A[i]
    u = np.linalg.solve(K, np.array([0, 0, 0, 1.0]))
    return A.sum() + 1e3 * max(0, np.abs(u).max() - 1)


CASES["truss_solve"] = (truss, [(0.1, 10)] * 4)
items = [{"name": f"i{i}", "weight": int(w), "value": int(v)} for i, (w, v) in enumerate(R.integers(1, 30, (15, 2)))]


def knap(bits):
    w = v = 0
    for b, it in zip(bits, items):
        if b == 1:
            w += it["weight"]
            v += it["value"]
    return -v if w <= 80 else 0


CASES["knap_dicts"] = (knap, ga.binary(15))


def queens(q):
    n = len(q)
    return 2 * n - len(set(q[i] + i for i in range(n))) - len(set(q[i] - i for i in range(n)))


CASES["queens_set"] = (queens, ga.permutation(8))


def lj(x):
    atoms = x.reshape(-1, 3)
    e = 0.0
    for a, b in itertools.combinations(atoms, 2):
        r = np.linalg.norm(a - b)
        e += 4 * (r**-12 - r**-6)
    return e


CASES["lj_itertools"] = (lj, [(-2, 2)] * 15)


def pid(k):
    kp, ki, kd = k
    y = v = I = 0.0
    prev = 1.0
    errors = []
    for t in np.arange(0, 5, 0.01):
        e = 1 - y
        I += e * 0.01
        u = np.clip(kp * e + ki * I + kd * (e - prev) / 0.01, -10, 10)
        prev = e
        v += (u - v - y) * 0.01
        y += v * 0.01
        errors.append(t * abs(e))
    return np.mean(errors)


CASES["pid_append"] = (pid, [(0, 20)] * 3)
ret = pd.DataFrame(R.normal(0.001, 0.02, (250, 5)), columns=list("ABCDE"))


def sharpe(w):
    w = w / np.sum(w)
    return -np.sum(ret.mean() * w) * 252 / np.sqrt(np.dot(w.T, np.dot(ret.cov() * 252, w)))


CASES["sharpe_pandas"] = (sharpe, [(0.001, 1)] * 5)
df = pd.DataFrame({"x": xd, "y": yd})


def dffit(p):
    return ((df["y"] - model(df["x"], *p)) ** 2).sum()


CASES["fit_df_columns"] = (dffit, [(0, 5)] * 3)


class Fit:
    def __init__(s, x, y):
        s.x = x
        s.y = y

    def cost(self, p):
        return np.mean(np.abs(self.y - model(self.x, *p)))


CASES["bound_method"] = (Fit(xd, yd).cost, [(0, 5)] * 3)


@dataclass
class Cfg:
    rho: float = 7850
    L: float = 2.0
    F: float = 1e3


cfg = Cfg()


def beam(x):
    b, h = x
    s = 6 * cfg.F * cfg.L / (b * h**2)
    return cfg.rho * b * h * cfg.L + (1e6 if s > 2e8 else 0)


CASES["config_object"] = (beam, [(0.01, 0.2)] * 2)
g = R.gamma(3, 2, 100)


def nll(p):
    k, th = p
    return -np.sum((k - 1) * np.log(g) - g / th - k * np.log(th) - special.gammaln(k))


CASES["nll_gammaln"] = (nll, [(0.1, 10)] * 2)
X = R.normal(size=(60, 3))
yb = (X @ [1, -2, 0.5] > 0).astype(int)


def logreg(w):
    z = X.dot(w)
    return np.mean(np.log1p(np.exp(-z)) + (1 - yb) * z) + 0.01 * np.linalg.norm(w, 1)


CASES["logreg_l1"] = (logreg, [(-5, 5)] * 3)


def gaps(x):
    s = sorted(x)
    return -min(b - a for a, b in zip(s, s[1:]))


CASES["gaps_sorted"] = (gaps, [(0, 1)] * 6)


def sir(p):
    def f(y, t):
        return [-p[0] * y[0] * y[1], p[0] * y[0] * y[1] - p[1] * y[1]]

    return np.sum((integrate.odeint(f, [0.99, 0.01], xd)[:, 1] - yd / 10) ** 2)


CASES["sir_odeint"] = (sir, [(0, 3)] * 2)


def kmeans(c):
    c = c.reshape(3, 2)
    d = np.linalg.norm(pts[:, np.newaxis, :] - c[np.newaxis, :, :], axis=2)
    return np.sum(np.min(d, axis=1) ** 2)


CASES["kmeans"] = (kmeans, [(0, 1)] * 6)
dur = R.integers(1, 20, 12)


def loads(a):
    return np.bincount(a, weights=dur, minlength=3).max()


CASES["loads_bincount"] = (loads, ga.integer(12, low=0, high=2))


def loads2(a):
    load = [0] * 3
    for j, m in enumerate(a):
        load[m] += dur[j]
    return max(load)


CASES["loads_list"] = (loads2, ga.integer(12, low=0, high=2))


def noisy(x):
    return np.sum(x**2) + np.random.normal(0, 0.01)


CASES["noisy"] = (noisy, [(-1, 1)] * 3)


def guarded(x):
    if len(x) != 2:
        raise ValueError("need 2")
    return math.pow(x[0] ** 2 + x[1] - 11, 2) + np.power(x[0] + x[1] ** 2 - 7, 2)


CASES["raise_guard"] = (guarded, [(-5, 5)] * 2)


def array_factor(w):
    th = np.linspace(0.3, np.pi / 2, 60)
    af = np.abs(np.exp(1j * np.pi * np.outer(np.sin(th), np.arange(8))) @ w)
    return 20 * np.log10(af.max() / w.sum())


CASES["antenna_complex"] = (array_factor, [(0.1, 1)] * 8)

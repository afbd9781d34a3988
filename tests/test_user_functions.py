"""Fitness functions as people write them compile, and agree with Python."""

import math
import runpy

import numpy as np
import pytest
from benchmarks.user_functions import CASES

import evofuse
from evofuse.tools.minimize.lifting import Lifted

IN_PYTHON = {"noisy", "sir_odeint"}
EXPRESSIONS = """
np.diff(x).sum()
np.roll(x,1)[0]
np.median(x)
np.percentile(x,90)
np.average(x)
np.nanmean(x)
np.nansum(x)
np.ptp(x)
np.square(x).sum()
np.power(x,2).sum()
np.log1p(x).sum()
np.expm1(x).sum()
np.hypot(x[0],x[1])
math.hypot(x[0],x[1])
math.dist(x[:2],x[2:])
math.erf(x[0])
math.fabs(x[0])
math.pow(x[0],2)
pow(x[0],2)
math.radians(x[0])
np.deg2rad(x[0])
math.log(x[0],2)
math.prod(x)
np.zeros_like(x).sum()+x[0]
np.empty(3).size+x[0]
np.append(x,1).sum()
np.hstack([x,x]).sum()
np.vstack([x,x]).sum()
np.stack([x,x]).sum()
np.column_stack([x,x]).sum()
np.tile(x,2).sum()
np.repeat(x,2).sum()
np.flip(x)[0]
x.ravel()[0]
x.tolist()[0]
list(x)[0]
np.asarray(x)[0]
np.cumprod(x)[-1]
np.count_nonzero(x>.5)
len(np.unique(x))
len(np.where(x>.5)[0])
np.logical_and(x>.2,x<.8).sum()
np.diag(x).sum()
np.trace(A*x)
np.matmul(A,x)[0]
np.transpose(A)[0]@x
np.linalg.inv(A*x)[0,0]
np.linalg.det(A*x)
np.linalg.norm(x,ord=2)
np.polyval(x,2.0)
np.trapezoid(x)
np.convolve(x,x)[2]
np.cross(x[:3],x[1:])[0]
np.corrcoef(x,x**2)[0,1]
np.std(x,ddof=1)
np.mod(x,.3).sum()
np.multiply(x,x).sum()
np.isclose(x[0],x[1])+x[0]
np.searchsorted(A[0],x[0])
np.einsum('i,i',x,x)
np.arctan2(x[0],x[1])
np.rint(x*5).sum()
sum(map(abs,x))
sorted(x)[1]
min(x[0],float('inf'))
np.maximum.accumulate(x)[2]
""".strip().splitlines()


def pipeline(f, argument):
    lifted = Lifted(f, argument.dtype == bool)
    text = "\n".join([*lifted.lines, "param x = path('x.npy')", f"output y = {lifted.name}(data.array(x))"])
    return text, lifted.params | {"x": argument}


def sample(genome):
    random = np.random.default_rng(1)
    if isinstance(genome, list):
        return random.uniform(*np.transpose(genome))
    kinds = {
        "permutation": lambda n: random.permutation(n),
        "binary": lambda n: random.random(n) < 0.2,
        "integer": lambda n, low, high: random.integers(low, high + 1, n),
    }
    return eval(genome.text.removeprefix("ga."), kinds)


@pytest.mark.parametrize("name", [name for name in CASES if name not in IN_PYTHON])
def test_a_function_compiles_and_agrees(name):
    f, genome = CASES[name]
    text, params = pipeline(f, x := sample(genome))
    assert np.ravel(evofuse.compile(text, params=params).run().outputs["y"]) == pytest.approx(np.ravel(f(x)), rel=1e-11)


def test_the_expressions_compile_and_agree(tmp_path):
    (file := tmp_path / "expressions.py").write_text("def f(x):\n    return (\n" + ",\n".join(EXPRESSIONS) + ")\n")
    f = runpy.run_path(str(file), {"np": np, "math": math, "A": np.eye(4) + 0.1})["f"]
    text, params = pipeline(f, x := np.array([0.7, 0.15, 0.9, 0.42]))
    values = evofuse.compile(text, params=params).run().outputs["y"]
    assert dict(zip(EXPRESSIONS, values, strict=True)) == pytest.approx(
        dict(zip(EXPRESSIONS, f(x), strict=True)), 1e-12
    )

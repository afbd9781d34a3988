"""Python's rarer statements and kinds of parameter mean what they do in Python."""

import math
import warnings

import numpy as np
import pytest
from scipy.stats import norm

import evofuse
from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.errors import UserError
from support import build

FUNCTIONS = """
import numpy as np

def weighed(a, /, b=2, *rest, scale=1, **more):
    return (a + b * len(rest) + shifted(rest[-1], **more)) * scale

def shifted(a, *, by=0):
    return a + by

def parameters(x):
    return weighed(x[0], 3, *x, by=x[1], scale=2) + (lambda *a, k=1: a[1] * k)(1, x[2])

def loop_else(x):
    total = 0
    for i in range(len(x)):
        for j in range(i):
            if x[j] == x[i]:
                break
        else:
            total += 10
            continue
        if x[i] > 5:
            break
    else:
        total += 1000
    while total % 7:
        total += 1
        if total % 5 == x[0]:
            found = 1
            break
    else:
        found = 2
    return total * found

def assignment_expressions(x):
    total = 0
    while (left := 20 - total) > x[0]:
        total += left // 2 + 1
    if (most := max(x)) > 7:
        total += most
    return total + left + sum([square for a in x if (square := a * a) > 9])

def raising(x):
    if x[0] < 0:
        raise ValueError("negative")
    if x[0] < 5:
        y = x * 2
    elif x[0] < 10:
        y = x + 1
    else:
        raise NotImplementedError
    for i in range(40):
        if i > y[1]:
            return i
    raise RuntimeError("not found")

def guarded(x):
    try:
        with np.errstate(divide="ignore"):
            y = x[0] / (x[1] + 1)
    except (ZeroDivisionError, OverflowError) as error:
        print(error)
        return 1e9
    else:
        y += 1
    finally:
        z = 2
    del x
    return y * z

def counting(x, calls=0):
    total = 0
    def add(a):
        nonlocal total, calls
        calls += 1
        total = total * 2 + a
    for a in x:
        if a > 3:
            add(a)
    return total + calls + sum([total for total in x])

def halved(x):
    return x[0] if len(x) == 1 else 2 * halved(x[: len(x) // 2]) - halved(x[len(x) // 2 :])
"""
NAMES = ["parameters", "loop_else", "assignment_expressions", "raising", "guarded", "counting", "halved"]


def test_values_are_pythons():
    fitness = f"lambda x: ({', '.join(f'{name}(x)' for name in NAMES)})"
    outputs = (
        build(
            f"{FUNCTIONS}\npop = ga.init(200, ga.integer(5, 0, 9))\noutput x = ga.genomes(pop)\n"
            f"output y = ga.fitness(ga.evaluate_population(pop, minimize={fitness}))"
        )
        .run(seed=0)
        .outputs
    )
    python = {}
    exec(FUNCTIONS, python)
    np.testing.assert_array_equal(outputs["y"], [[python[name](x) for name in NAMES] for x in outputs["x"]])


def likelihood(x):
    if len(x) != 2:
        raise ValueError(f"{x} is no pair")
    total = 0

    def add(term):
        nonlocal total
        total += term

    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            add(math.log(x[1], 2) - norm(x[0], scale=x[1]).logpdf(1.5))
    except ValueError as error:
        print(error)
    return total + math.fsum(a * a for a in x)


def test_minimize_compiles_them():
    result = evofuse.minimize(likelihood, [(1, 2)] * 2, generations=1, compile=True)
    assert result.fun == pytest.approx(likelihood(result.x), rel=1e-14)


def rate(a, b):
    return a / b


def divides(x):
    try:
        return rate(1.0, float(x[0] > 0.01))
    except ZeroDivisionError:
        return -5.0


def overflows(x):
    try:
        y: float = (1e3 * float(x[0] < 0.01) + 1) ** 200
    except OverflowError:
        return -5.0
    return y


@pytest.mark.parametrize("function", [divides, overflows])
def test_a_handler_that_python_runs_is_not_passed_over(function):
    with pytest.warns(UserWarning, match="within a `try`"):
        assert evofuse.minimize(function, [(0, 1)], population=500, generations=1).fun == -5


def test_raise_is_a_fault_with_its_message_at_its_line():
    program = build("""\
        param n = 0
        def f(k, name="k"):
            if k == 1:
                raise ValueError(f"{name} is {k:.2f}, not {k + 1}")
            if k == 2:
                raise KeyError("%s is %d" % (name, k)) from None
            assert k != 3, "{} is {value}".format(name, value=k)
            for i in range(3):
                if i == k:
                    return i
            raise StopIteration
        output y = f(rng.integer(1) + n)
    """)
    faults = [(4, "ValueError: k is 1, not {k + 1}"), (6, "KeyError: k is 2"), (7, "k is 3"), (11, "StopIteration")]
    for n, (line, message) in enumerate(faults, 1):
        with pytest.raises(UserError) as caught:
            program.run(seed=0, params={"n": n})
        assert (caught.value.span.line, caught.value.message) == (line, message)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def f(a, /): pass\nf(a=1)", "only by position"),
        ("def f(*, a): pass\nf()", "needs its argument `a`"),
        ("def f(**a): return f2(b=1, **a)\nf2 = lambda b: b\ny = f(b=2)", "given twice"),
        ("y = sum(**3)", "spreads a dict"),
        ("import numpy as np\nwith np.errstate(all='raise'): y = 1", "only hide warnings"),
        ("def f():\n  try: return 1\n  finally: pass\ny = f()", "`finally`"),
        ("def f():\n  nonlocal y\n  y = 1\nf()", "`nonlocal` needs"),
        ("y = rng.uniform() > 0.5 and (z := 1)", "may be skipped"),
        ("t = 0\ny = [t := t + a for a in range(3)]", "outside its comprehension"),
        ("def f(x):\n  if len(x) < 3: raise ValueError('short')\n  return 1\ny = f([1])", "ValueError: short"),
        ("y = f'{1}'", "f-string"),
        ("def f(n): return 1 if n < 2 else f(n - 1) + f(n - 2)\ny = f(rng.normal())", "40 levels deep"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(UserError, match=words):
        pipeline.check(Source("test.ga", text), {})

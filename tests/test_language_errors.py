"""A fault is told with its place and a way to mend it, whether it is found while compiling or while running."""

import textwrap

import pytest

from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.errors import UserError
from support import build

POPULATION = "def f(x):\n    return sum(x)\npop = ga.init(4, ga.real(3, 0, 1)) |> ga.evaluate_population(minimize=f)\n"


def faults(text):
    with pytest.raises(UserError) as caught:
        pipeline.check(Source("test.ga", textwrap.dedent(text)), {})
    return getattr(caught.value, "errors", [caught.value])


def scored(body):
    return f"def g(x):\n{textwrap.indent(body, '    ')}\npop = ga.evaluate_population(pop, minimize=g)"


# The source after POPULATION, the text over the carets, and words of the message or its help.
REFUSED = [
    # Python's habits
    ("a = arange(3)\na /= 2", "a /= 2", "drop its fraction"),
    ("a = [False, False]\na[0] = 2", "a[0]", "list of integers"),
    ("a = max([(1, 9), (2, 0)])", "max([(1, 9), (2, 0)])", "argmax"),
    ("a = min((1, 9), (2, 0))", "min((1, 9), (2, 0))", "argmin"),
    ("a = sum(ones(2) * n for n in range(3))", "sum(ones(2) * n for n in range(3))", "axis=0"),
    ("a = 10**20", "10**20", "float"),
    ("a = [2, 1]\nsort(a)", "sort(a)", "a = sort(a)"),
    ("n = 0\ndef count():\n    n += 1\n    return n\nm = count()", "n", "return the new value"),
    ("a = np.sin(1)", "np", "import numpy as np"),
    ("print(1)", "print", "output name"),
    ("def g(n):\n    return g(n - 1)\na = g(2)", "g(n - 1)", "write a loop"),
    (scored("y = x * 2\nz = y\nif x[0] > 0.5:\n    z = x + 1\nz[0] = 1\nreturn y[0]"), "if x[0] > 0.5:", ".copy()"),
    # Names and calls
    ("length = 1\na = lenght", "lenght", "did you mean `length`"),
    ("def unused(speed):\n    return sped", "sped", "did you mean `speed`"),
    ("a = ga.tournamnt_select(pop)", "ga.tournamnt_select", "`tournament_select`"),
    ("a = ga.gaussian_mutate(pop, rate=0.1, sdt=1)", "sdt=1", "`std`"),
    ("a = sum([1], axes=0)", "axes=0", "`axis`"),
    ("a = f(1, 2)", "f(1, 2)", "takes 1 argument"),
    ("a = clip()", "clip()", "it takes (x, low, high)"),
    ("a = ones(2).shpe", "ones(2).shpe", "`shape`"),
    # Shapes and kinds
    ("a = ones(3) + ones(4)", "ones(3) + ones(4)", "(3,) and (4,)"),
    ("a = ones((2, 3)) @ ones(2)", "ones((2, 3)) @ ones(2)", "(2, 3) and (2,)"),
    ("a, b = ones(3)", "a, b", "3"),
    ("a = ones(3)[3]", "ones(3)[3]", "out of range for length 3"),
    ("a = ones(3)[1.0]", "ones(3)[1.0]", "int(…)"),
    ("a = ones(3)[[True, False]]", "ones(3)[[True, False]]", "mask"),
    ("a = 1 // 0", "1 // 0", "division by zero"),
    ("a = int(nan)", "int(nan)", "nan cannot"),
    ("if ones(2) > 0:\n    pass", "ones(2) > 0", "any(…)"),
    (scored("return x"), "ga.evaluate_population(pop, minimize=g)", "sum(…)"),
    (scored("if x[0] > 0:\n    return 1"), "def g(x):", "end it with a `return`"),
    (scored("return sum(zeros(int(x[0])))"), "zeros(int(x[0]))", "not on genes"),
    (scored("return [n for n in range(int(x[0]))][0]"), "[n for n in range(int(x[0]))]", "min(n, 100)"),
    (scored("y = array(range(int(x[0])))\nreturn y[0]"), "array(range(int(x[0])))", "min(n, 100)"),
    (scored("y = 0\nwhile x[0] > 1:\n    y = x\nreturn y"), "while x[0] > 1:", "keeps its shape"),
    (scored("return len(ga.tournament_select(pop, size=2))"), "ga.tournament_select(pop, size=2)", "one individual"),
    ("a = [1, 2]\nif rng.uniform() > 0.5:\n    a[0] = 3\nb = zeros(a)", "zeros(a)", "random draws"),
    # The loop
    ("log a = 1", "log a = 1", "`evolve` loop"),
    ("evolve pop for 2:\n    log best = 1", "log best = 1", "another name"),
    ("evolve pop for 2:\n    generation = 1", "evolve pop for 2:", "counted by the loop"),
    ("evolve pop for 2:\n    pop = ga.concat(pop, pop)", "evolve pop for 2:", "population of 8"),
    ("evolve pop for 2:\n    a = 1\noutput b = a", "a", "before the loop too"),
    ("evolve pop for 2.5:\n    pass", "2.5", "an integer"),
    ("output a = pop", "output a = pop", "ga.genomes"),
    ("from nowhere import g", "from nowhere import g", "nowhere.ga"),
    ("output a = 1\noutput b = a", "a", "make no variable"),
    (scored("if x[0] > 0:\n    r = range(int(x[1]))\nreturn len(r)"), "r", "on one path"),
    # Limits
    (
        "for i in range(200):\n    for j in range(200): a = zeros(i + j)",
        "for j in range(200): a = zeros(i + j)",
        "limit of 10,000",
    ),
    ("a = zeros((10**6, 10**6))", "zeros((10**6, 10**6))", "limit of 1,073,741,824"),
    ("a = outer(ones(10**5), ones(10**5))", "outer(ones(10**5), ones(10**5))", "limit of 1,073,741,824"),
    ("for n in range(5000):\n    pop = ga.best_select(pop)", "for n in range(5000):", "limit of 1,000"),
    ("t = (1, 1)\n" + "t = (t, t)\n" * 99, "(t, t)", "20,000"),
    ("t = 'ab'\n" + "t = t + t\n" * 99, "t + t", "20,000"),
]


@pytest.mark.parametrize(("text", "marked", "words"), REFUSED, ids=[text[:40] for text, _, _ in REFUSED])
def test_refused(text, marked, words):
    (fault,) = faults(POPULATION + text)
    span = fault.span
    assert span.text[span.column - 1 :][: span.width] == marked
    assert words in f"{fault.message} {fault.help}"


def test_an_error_shows_the_line_a_caret_and_the_calls():
    (fault,) = faults("def g(v):\n    return v + ones(2)\n\na = g(ones(3))")
    assert str(fault).splitlines() == [
        "test.ga:2:12: error: the shapes (3,) and (2,) do not match",
        "    2 |     return v + ones(2)",
        "      |            ^^^^^^^^^^^",
        "note: `g` is called at test.ga:4",
    ]


def test_independent_faults_are_told_at_once_and_those_that_follow_are_not():
    text = """\
        def g(x):
            a = x + ones(9)
            b = a * 2
            c = x[1.5]
            return b + c
        pop = ga.init(4, ga.real(3, 0, 1)) |> ga.evaluate_population(minimize=g)
        rate = [1][2]
        evolve pop for 3:
            pop = ga.tournament_selec(pop, size=2)
            pop = ga.gaussian_mutate(pop, rate=rate, sd=0.1)
        output best = ga.best(pop).fitnes + misspelt
    """
    assert [fault.span.line for fault in faults(text)] == [2, 4, 7, 9, 10, 11]


def test_programs_that_grow_without_bound_are_refused():
    doubling = "".join(f"def g{n}():\n    return g{n + 1}() + g{n + 1}()\n" for n in range(40))
    (fault,) = faults(doubling + "def g40():\n    return 1\na = g0()")
    assert "operations" in fault.message
    chain = "".join(f"def g{n}():\n    return g{n + 1}()\n" for n in range(400))
    (fault,) = faults(chain + "def g400():\n    return 1\na = g0()")
    assert "nested" in fault.message


# `n` is 3 and `zero` is 0, but only when the program runs.
FAILING = [
    ("x[n]", "index 3 is out of range for length 3"),
    ("x[-n - 1]", "index -4 is out of range"),
    ("x[n * 10**17]", "out of range"),
    ("x[n:][0]", "index 0 is out of range"),
    ("sum(outer(x, x)[1, arange(3) * n])", "out of range for length 3"),
    ("n // zero", "division by zero"),
    ("n / zero", "division by zero"),
    ("sum(arange(40) % zero)", "division by zero"),
    ("int(x[0] * nan)", "nan cannot be converted"),
    ("round(1 / (x[0] * 0))", "inf cannot be converted"),
    ("2 ** -n", "negative power -3"),
    ("max(x[:zero])", "empty"),
    ("sum(x[: n - 1] + x)", "length 2"),
    ("len(range(0, 5, zero))", "cannot be 0"),
    ("rng.integer(zero)", "at least 1"),
    ("rng.normal(0, -n)", "at least 0"),
]


@pytest.fixture(scope="module")
def failing():
    cases = "".join(f"    if case == {number}: return {text}\n" for number, (text, _) in enumerate(FAILING))
    return build(
        f"def g(x):\n{cases}"
        "    if case == 50: y = lazy(x)[0]\n"
        "    if case != 51: z = 1\n"
        "    assert case != 52, 'not this one'\n"
        "    return z\n"
        "def lazy(x):\n"
        "    return x[arange(40) + n]\n"
        "param case = 99\nparam n = 3\nparam zero = 0\n"
        "pop = ga.init(37, ga.real(3, 1, 2)) |> ga.evaluate_population(minimize=g)"
    )


def test_faults_at_run_time(failing):
    end = len(FAILING) + 2
    expected = {number: (number + 2, words) for number, (_, words) in enumerate(FAILING)}
    expected |= {50: (end + 5, "out of range"), 51: (end + 3, "`z` is used before"), 52: (end + 2, "not this one")}
    assert failing.run().best.fitness == 1
    for case, (line, words) in expected.items():
        with pytest.raises(UserError, match=words) as caught:
            failing.run(params={"case": case})
        assert caught.value.span.line == line

"""Named arrays that are computed where they are read."""

import random

import numpy as np
import pytest

from evofuse.driver.options import Options
from evofuse.driver.program import ir_text
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, run_on_gpu
from support import build, run, thorough

FIT = """
t, y = rng.uniform(size={rows}), rng.uniform(size={rows})

def error(p):
{body}

pop = ga.init(5, ga.real(3, low=-1, high=1)) |> ga.evaluate_population(minimize=error)
"""
NAMED = "    model = p[0] + p[1] * t + p[2] * t * t\n    residual = y - model\n    return mean(residual ** 2)"
INLINE = "    return mean((y - (p[0] + p[1] * t + p[2] * t * t)) ** 2)"


@pytest.mark.parametrize("rows", [131, 20_011])
def test_naming_an_array_costs_no_memory_and_changes_no_bit(rows):
    named, inline = (build(FIT.format(rows=rows, body=body)) for body in (NAMED, INLINE))
    assert named.run(seed=1).digest == inline.run(seed=1).digest
    assert named.manifest.scratch_bytes == inline.manifest.scratch_bytes


@pytest.mark.parametrize(("call", "op"), [("cumsum", "kernel.scan"), ("sort", "kernel.sort")])
def test_work_on_a_whole_row_is_not_repeated_for_each_element(call, op):
    text = f"x = rng.uniform(size=(5, 300))\noutput twice = array([{call}(x[row]) for row in range(5)]) * 2\n"
    (line,) = (line for line in ir_text(Source("rows.ga", text), {}, Options(), "linalg").splitlines() if op in line)
    assert len(line) - len(line.lstrip()) == 6  # In the module, the pipeline and the loop over rows.


@pytest.mark.parametrize(("term", "is_stored"), [("1", False), ("rng.normal()", True)])
def test_the_draw_of_a_row_is_not_repeated_for_each_element(term, is_stored):
    text = f"""
v, u = rng.uniform(size=200), rng.uniform(size=5)
output totals = sum(array([v * (w + {term}) for w in u]), axis=1)
"""
    assert ("memref<1000xf64>" in ir_text(Source("rows.ga", text), {}, Options(), "linalg")) == is_stored


def test_the_earlier_of_two_faults_is_reported():
    with pytest.raises(UserError, match="division by zero"):
        run("""
        x, t = rng.integer(5, size=140000) + 1, rng.uniform(size=10)
        x[139999] = 0
        a = 100 // x
        output s = sum(t[a])
        """)


def test_a_gpu_agrees():
    text = FIT.format(rows=131, body=NAMED)
    assert_same(run_on_gpu(build(text, target="cuda"), seed=1), run(text, seed=1))


MAPS = ["{a} + {b}", "{a} * 3 - k", "np.minimum({a}, {b}[::-1])", "{a}[::-1] + total", "np.where({a} > {b}, {a}, k)",
        "np.abs({a}) % 7", "np.roll({a}, 1) - {b}", "({a} > k) + {b}"]  # fmt: skip
OTHERS = [
    "total += np.sum({a} * {b})",
    "total += np.max({a}) - np.argmin({b})",
    "total += 2 * np.any({a} > 40) + np.all({b} > -9)",
    "total += np.sum({a}[: 100 + x[0]])",
    "total += np.max(np.sum({a}.reshape(-1, 4), axis=0))",
    "total += np.min(np.sum({a}.reshape(4, -1), axis=1))",
    "{a}[x[1]] = 5",
    "{a}[:] = {b}[::-1] + 1",
    "{a} += {b}",
    "k = k + 1",
    "if x[2] > 1:\n        {a}[3:] -= k",
    "for i in range(x[3]):\n        inner = {a} + i\n        {a}[i] = 0\n        total += np.sum(inner)",
]


def random_function(seed):
    """Each name is mostly read once, and what it was computed from may change before that."""
    draw, names = random.Random(seed), ["base"]
    lines = ["base, k, total = x * 2 - 3, x[0], 0"]
    for number in range(14):
        given = {"a": draw.choice(names[-2:]), "b": draw.choice(["x", *names[-3:]])}
        if draw.random() < 0.6:
            lines.append(f"v{number} = " + draw.choice(MAPS).format(**given))
            names.append(f"v{number}")
        else:
            lines += [draw.choice(OTHERS).format(**given), "total %= 1009"]
    return f"def f{seed}(x):\n    " + "\n    ".join([*lines, f"return total + np.sum({names[-1]})"]) + "\n"


@pytest.mark.parametrize("first", [0, *(pytest.param(first, marks=thorough) for first in range(8, 400, 8))])
def test_chains_of_arrays_and_writes_agree_with_numpy(first):
    seeds = range(first, first + 8)
    functions, python = "import numpy as np\n" + "".join(map(random_function, seeds)), {}
    found = run(f"""{functions}
def scores(x):
    return {", ".join(f"f{seed}(x)" for seed in seeds)}

pop = ga.init(9, ga.integer(132, low=0, high=3)) |> ga.evaluate_population(minimize=scores)
output genomes = ga.genomes(pop)
output inside = ga.fitness(pop)
output between = scores(ga.genomes(pop)[0])
""").outputs
    exec(functions, python)
    expected = [[python[f"f{seed}"](x.copy()) for seed in seeds] for x in found["genomes"]]
    np.testing.assert_array_equal(found["inside"], expected)
    np.testing.assert_array_equal(found["between"], expected[0])

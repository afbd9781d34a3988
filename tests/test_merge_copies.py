import random
import textwrap

import numpy as np
import pytest

from support import build, run, thorough

FIRST = "a, b, c = np.arange(40.0), np.arange(40.0) ** 2, np.ones((40, 40))\n"
BODIES = {
    "swapped": "a, b = b, a + 1\nc = c.T + a",
    "shared": "a = a[::-1] + b\nb = a",
    "kept on one path": "if generation % 2 == 0:\n  c = c @ c / 50 + a\n  if generation > 2:\n    a = c[3] - a",
    "copied, then written": "old = a.copy()\na[generation] = -1\nb = old + a",
    "written later": "new = a * 2\nold = new.copy() if generation == 2 else b.copy()\nold[0] = 7\na, b = new, old",
    "left early": "a = a[::-1] * 2\nif generation == 4:\n  break\nb = a + b[::-1]\na = b - 1",
}


@pytest.mark.parametrize("name", BODIES)
def test_carried_arrays_agree_with_numpy(name):
    body, python = textwrap.indent(BODIES[name], "  "), {"np": np}
    exec(f"{FIRST}for generation in range(1, 6):\n{body}", python)
    outputs = run(
        f"import numpy as np\n{FIRST}"
        "pop = ga.init(2, ga.real(1, low=0, high=1)) |> ga.evaluate_population(minimize=lambda x: x[0])\n"
        f"evolve pop for 5:\n{body.replace('break', 'stop when True')}\n"
        "output a = a\noutput b = b\noutput c = c\n"
    ).outputs
    for variable in "abc":
        np.testing.assert_allclose(outputs[variable], python[variable], rtol=1e-12)


CHANGES = [
    "{x} = {y}.copy()\n{x}[generation] = generation",
    "{x} = ({y}[::-1] + {z}) % 101",
    "{x} = {x}.copy()\nfor i in range(generation):\n  {x}[i] = ({y}[i + 1] + {x}[i + 2]) % 101",
    "{x} = {y}.copy()",
    "{x}, {y} = {y}.copy(), {x}.copy()",
    "{x} = np.arange(40) * generation",
    "old = {x}.copy()\n{x} = old.copy()\n{x}[3] = 9\ntotal = (total + old[3]) % 101",
    "total = (total * 3 + np.sum({x} * np.arange(40))) % 101",
]


def random_block(draw, depth):
    lines = []
    for _ in range(draw.randint(1, 3)):
        condition = f"(total + generation) % {draw.randint(2, 4)} == {draw.randint(0, 1)}"
        if depth < 3 and draw.random() < 0.6 - 0.15 * depth:
            sides = [f"if {condition}:", "else:"][: draw.randint(1, 2)]
            lines += [f"{side}\n{textwrap.indent(random_block(draw, depth + 1), '  ')}" for side in sides]
        elif draw.random() < 0.08:
            lines.append(f"if generation > 5 and {condition}:\n  break")
        else:
            lines.append(draw.choice(CHANGES).format(**dict(zip("xyz", draw.choices("abc", k=3), strict=True))))
    return "\n".join(lines)


@pytest.mark.parametrize("seed", [*range(4), *(pytest.param(seed, marks=thorough) for seed in range(4, 400))])
def test_arrays_changed_on_some_paths_agree_with_numpy(seed):
    draw, python = random.Random(seed), {"np": np}
    first = "a, b, c, total = np.arange(40), np.arange(40) ** 2, np.arange(40) % 7, 0\n"
    body = textwrap.indent("\n".join(random_block(draw, 0) for _ in range(3)), "  ")
    exec(f"{first}for generation in range(1, 10):\n{body}", python)
    outputs = run(
        f"import numpy as np\n{first}"
        "pop = ga.init(2, ga.real(1, low=0, high=1)) |> ga.evaluate_population(minimize=lambda x: x[0])\n"
        f"evolve pop for 9:\n{body.replace('break', 'stop when True')}\n"
        "output a = a\noutput b = b\noutput c = c\noutput total = total\n"
    ).outputs
    np.testing.assert_equal(outputs, {name: python[name] for name in outputs})


def test_an_array_that_branches_change_is_copied_once_a_generation():
    change = "  if generation % {} == 0:\n    a = a.copy()\n    a[generation] = {}\n"
    experiment = build(
        "a = zeros(50_001)\npop = ga.init(2, ga.real(1)) |> ga.evaluate_population(minimize=sum)\nevolve pop for 6:\n"
        + "".join(change.format(number, number) for number in (2, 3, 5))
        + "output first = a[:7]"
    )
    assert list(experiment.run().outputs["first"]) == [0, 0, 2, 3, 2, 5, 3]
    assert sum(launch.items == 50_001 for launch in experiment.manifest.launches["step"]) == 1

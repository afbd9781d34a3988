import textwrap

import numpy as np
import pytest

from support import run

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

"""Arrays, views, lists, tuples and iterators are shared as in Python, or the program is refused at its line."""

import textwrap

import numpy as np
import pytest

from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.errors import UserError
from reference import lists, sharing
from reference.functions import as_python
from support import build, run

POPULATION = "pop = ga.init(21, ga.integer(6, 0, 9))\noutput genomes = ga.genomes(pop)\n"


def program(functions, names):
    scores = (f"output {name} = ga.fitness(ga.evaluate_population(pop, minimize={name}))\n" for name in names)
    return sharing.HELPERS + lists.HELPERS + functions + POPULATION + "".join(scores)


def refusal(text):
    try:
        pipeline.check(Source("test.ga", text), {})
    except UserError as error:
        return error
    return None


def differences(functions):
    """The names of those that do not give Python's values."""
    text = "".join(functions.values())
    outputs, python = run(program(text, functions)).outputs, as_python(sharing.HELPERS + lists.HELPERS + text)
    return [
        name
        for name in functions
        if outputs[name].tolist() != [python[name](genome.copy()) for genome in outputs["genomes"]]
    ]


def accepted(seeds):
    functions = {f"f{seed}": sharing.generate(seed) for seed in seeds}
    return {name: text for name, text in functions.items() if not refusal(program(text, [name]))}


@pytest.mark.parametrize("start", [0, 12])
def test_generated_functions(start):
    functions = accepted(range(start, start + 12))
    assert len(functions) >= 6
    assert differences(functions) == []


def test_generated_functions_that_resize_lists():
    functions = {f"lists{seed}": lists.generate(seed) for seed in range(3)}
    functions = {name: text for name, text in functions.items() if not refusal(program(text, [name]))}
    assert len(functions) >= 2
    assert differences(functions) == []


def function(name, body):
    return f"def {name}(x):\n{textwrap.indent(body, '    ')}\n"


AS_IN_PYTHON = {
    "argument": "bump(x, 1)\nreturn x[1]",
    "argument_in_a_loop": "for k in range(x[0]):\n    x = same(x)\n    bump(x, k)\nreturn sum(x)",
    "returned_views": "a, b = halves(x)\nb += 1\nreturn sum(x)",
    "closure": "return remember(x[0], x) + x[1]",
    "waiting_operand": "return sum(x * 2 + bump(x, 0)) + sum(x[[0, 1]] + bump(x, 1))",
    "keywords_come_last": "def g(a, b):\n    return a - 2 * b\nreturn g(bump(x, 0), b=bump(x, 0))",
    "default": "def g(w=x * 2):\n    w[1] += 1\n    return w[0] + w[1]\nx[0] = 100\nreturn g() + g()",
    "reshaped_slice": "m = zeros((4, 4))\ntop = m[:2].reshape(-1)\ntop[3] = x[0]\nreturn sum(m)",
    "reshaped_columns": "m = zeros((4, 4))\nleft = m[:, :2].reshape(-1)\nleft[3] = x[0]\nreturn sum(m) + left[3]",
    "list_of_lists": "mine, yours = [0, 0], [0, 0]\nplayers = [mine, yours]\nplayers[0][1] += x[0]\nreturn sum(mine)",
    "loop_over_a_list": "a, b = zeros(3), zeros(3)\nfor k, m in enumerate([a, b]):\n    m[k] = x[k]\nreturn sum(a + b)",
    "one_row_twice": "row = [0, 0]\nm = [row for _ in range(3)]\nm[0][1] = x[0]\nreturn m[2][1]",
    "shallow_copy": "m = [[1, 2], [3, 4]]\nold = m[:]\nm[0] = [x[0], 0]\nreturn old[0][0] + m[0][0]",
    "list_slice": "a = [v for v in x]\nt = 0\nfor v in a[1:]:\n    a[-1] += 1\n    t += v\nreturn t",
    "list_plus_array": "a = [0, 0]\nb = a\nb += x[:2]\nreturn sum(a) + 2 * sum(b)",
    "insertion_sort_of_pairs": """\
pairs = [(x[i], i) for i in range(6)]
for i in range(1, 6):
    key, j = pairs[i], i - 1
    while j >= 0 and pairs[j][0] > key[0]:
        pairs[j + 1] = pairs[j]
        j -= 1
    pairs[j + 1] = key
return sum([pairs[i][1] * 7**i for i in range(6)])""",
    "union_find": """\
def find(parent, i):
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i
def union(parent, a, b):
    parent[find(parent, a)] = find(parent, b)
parent = arange(10)
for i in range(5):
    union(parent, x[i], x[i + 1])
return sum([find(parent, i) * i for i in range(10)])""",
    "rows_swapped_and_changed": """\
m = [[x[0], x[1]], [x[2], x[3]]]
k = x[4] % 2
m[0], m[k] = m[k], m[0]
pivot = m[0]
m[1][0] -= pivot[0]
pivot[1] += 1
return m[1][0] + 10 * m[0][1]""",
    "double_buffer": """\
old, new = x * 1, x * 0
for _ in range(x[0]):
    for i in range(6):
        new[i] = (old[i - 1] + old[i]) % 7
    old, new = new, old
return sum(old * arange(6))""",
    "early_return": """\
def grow(a):
    for i in range(6):
        if a[i] > 7:
            return a
        a[i] += 1
    return a * 2
return sum(grow(x))""",
    "generator_twice": "squares = (v * v for v in x)\nreturn max(squares) + len([v for v in x]) + min([1])",
    "late_generator": "items = (x[i] for i in range(3))\nx[0] = 50\nreturn max(items)",
    "late_zip": "k = 1\nz = zip((v + k for v in x), x * 2)\nx[0] = k = 50\nreturn sum([a * b for a, b in z])",
    "late_in_a_tuple": "k = 1\ng, n = (v + k for v in x), 2\nif x[0] > 4:\n    k = 9\nreturn max(g) + n",
    "unpacked_generator": "(a, b), c = (v * 2 for v in x[:2]), 3\nreturn a - b * c",
    "arrays_with_scores": "a = x * 1\npairs = [(a, 1), (x, 2)]\na[0] = 50\nreturn sum([v[0] * k for v, k in pairs])",
    "chosen_generator": "g = (v for v in x) if len(x) > 3 else (0 for v in x)\nx[0] = 50\nreturn max(g)",
    "mask_in_a_list": "mask, doubled = [x > 4, x * 2]\nreturn sum(doubled[mask])",
}


def test_shared_as_in_python():
    assert differences({name: function(name, body) for name, body in AS_IN_PYTHON.items()}) == []


def test_an_exhausted_iterator_is_empty():
    assert (
        run("squares = (v * v for v in [1, 2, 3])\noutput twice = sum(squares) + sum(squares)").outputs["twice"] == 14
    )


# A function's body, the text of the line that is refused, and words of the message.
REFUSED = [
    ("m = zeros((2, 3))\nrow = m[0] if x[0] > 4 else m[1]\nrow[1] = 5\nreturn sum(m)", "row = m[0]", "shared"),
    ("a, b = x * 1, x * 2\nme, you = (a, b) if x[0] > 4 else (b, a)\nme[0] += 5\nreturn a[0]", "me, you", "shared"),
    (
        "best = x * 1\nfor i in range(6):\n    x[i] += 1\n    if x[i] > 4:\n        best = x\nreturn best[5]",
        "if",
        "sees",
    ),
    ("m = x.reshape(2, 3)\nm[0], m[1] = m[1], m[0]\nreturn m[1, 0]", "m[0], m[1]", "nothing is swapped"),
    ("m = [[1], [2]]\nrow = m[0]\nm[0] = m[1]\nm[1] = row\nrow[0] = 3\nreturn m[0][0]", "row = m[0]", "replaced"),
    (
        "m, i = [[1], [2], [3]], x[0] % 3\nm[i], m[0], m[1] = m[0], m[1], m[i]\nm[0][0] = 9\nreturn m[1][0]",
        "m[i], m[0]",
        "just changed",
    ),
    ("g = (v for v in x) if x[1] > 3 else (-v for v in x)\nx[0] = 50\nreturn max(g)", "g = (v", "an iterator"),
    ("g = (v for v in x)\nz = zip(g, g)\nreturn sum([a * b for a, b in z])", "zip(g, g)", "used before"),
    ("z = zip(x, x)\nt = 0\nfor i in range(2):\n    for a, b in z:\n        t += a\nreturn t", "in z", "only once"),
    ("g = (v > 4 for v in x)\nreturn any(g) + any(g)", "any(g)", "only once"),
    ("return any(bump(x, i) > 4 for i in range(3)) + x[2]", "any(", "as far as it is used"),
    ("for v in (w for w in x if w > 4):\n    x[5] = 0\nreturn x[5]", "for v", "changes what its generator reads"),
]


@pytest.mark.parametrize(("body", "line", "words"), REFUSED, ids=[words for *_, words in REFUSED])
def test_refused(body, line, words):
    error = refusal(program(function("f", body), ["f"]))
    assert line in error.span.text and words in error.message


def test_individuals_cannot_change_what_they_share():
    error = refusal(program("table = arange(3)\n" + function("f", "return bump(table, x[0])"), ["f"]))
    assert "v[k % len(v)]" in error.span.text and "all of them share" in error.message


CARRYING = """\
def count(seen, k):
    seen[k % 3] += k
seen = zeros(3)
def f(x):
    x[0] = 9
    return x[1]
pop = ga.init(4, ga.real(2, 0, 1)) |> ga.evaluate_population(minimize=f)
evolve pop for 5:
    count(seen, generation)
count(seen, 9)
output seen = seen
output largest = max(ga.genomes(pop))
"""


def test_the_loop_carries_what_a_helper_changes_and_a_genome_stays_as_it_was():
    experiment = build(CARRYING)
    with experiment.session() as first, experiment.session() as second:
        first.setup(), second.setup(), first.advance(2)
        second.import_state(first.export_state())
        second.advance()
        outputs = second.finish().outputs
    np.testing.assert_array_equal(outputs["seen"], [3 + 9, 1 + 4, 2 + 5])
    assert outputs["largest"] <= 1


def test_scoring_again_follows_a_helper_that_fills_an_array():
    text = """\
    def fill(target, value):
        target[0] = value
    pop = ga.init(6, ga.real(1, 0, 1)) |> ga.evaluate_population(minimize=lambda x: x[0])
    evolve pop for 4:
        shift = zeros(1)
        fill(shift, generation)
        children = ga.mutate(pop) |> ga.evaluate_population(minimize=lambda x: x[0] + shift[0])
        pop = ga.generational_replacement(pop, children, elitism=1)
    """
    best = run(text).best
    assert best.fitness == best.genome[0] + 4

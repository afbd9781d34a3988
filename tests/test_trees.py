"""Trees: their first shapes, their operators, and their formulas."""

import json
import pickle
import random

import numpy as np
import pytest
import sympy

import evofuse
from evofuse import ga
from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse.genomes import tree_text
from evofuse_dialects.ga.types import Field
from evofuse_runtime.abi import tree
from evofuse_runtime.errors import UserError
from evofuse_runtime.genomes.formulas import Formula, Node, nodes_of
from ptx.compare import assert_same, run_on_gpu
from support import build, run, thorough

OWN = """
def one():
    return 1

def pick(a, b, c):
    return a if b > 0 else c
"""
MUTATIONS = ("subtree", "point", "hoist", "constant", "insert", "prune")


def measured(row, arities):
    """The size and the depth of a row's tree, all of whose words must agree with its shape."""
    words = row[1 : row[0] + 1].tolist()

    def visit(level):
        word, size, depth = words.pop(), 1, 1
        symbol = tree.symbol_of(word)
        for _ in range(arities[symbol] if symbol < len(arities) else 0):
            below, deep = visit(level + 1)
            size, depth = size + below, max(depth, deep + 1)
        assert (tree.size_of(word), tree.level_of(word)) == (size, level)
        return size, depth

    shape = visit(0)
    assert not words
    return shape


def shapes(population, field=0):
    layout = list(population.layout.parts.values())[field] if population.layout.parts else population.layout
    symbols, rows = layout.symbols, population.genes[field]
    assert tree.symbol_of(rows[:, 1:]).max() <= len(symbols["functions"]) + len(symbols["variables"])
    assert np.isfinite(rows[:, 1:].astype(np.uint32).view(np.float32)).all()
    return np.array([measured(row, symbols["arities"]) for row in rows])


def chain(genome, steps, count=60):
    return f"""{OWN}
def chance():
    return clip(rng.uniform(-0.2, 1.2), 0, 1)

def score(tree):
    return tree.size, tree.depth

param generations = 30
pop = ga.init({count}, {genome}) |> ga.evaluate_population(minimize=score)
evolve pop for generations:
    mates = ga.random_select(pop)
    pop = pop |> {" |> ".join(steps)} |> ga.evaluate_population(minimize=score)
"""


EVERY = ["ga.subtree_crossover(mates, internal=chance())", "ga.tree_mutate(insert=4, std=[1, 1e308][rng.integer(2)])"]
SINGLE = [f"ga.{name}_mutate(probability=chance())" for name in MUTATIONS]


@pytest.mark.parametrize(
    ("symbols", "size", "depth", "steps"),
    [
        ('["+", "*", sin, one, pick], 3, weighted=True', 21, 5, EVERY),
        pytest.param('["+", "*", sin, one, pick], 3', 300, 40, EVERY + SINGLE, marks=thorough),
        pytest.param("[pick], 0", 9, 9, EVERY + SINGLE, marks=thorough),
        pytest.param("[sin, one], 0, constants=False", 50, 3, EVERY, marks=thorough),
        pytest.param('["-"], 1, init="ramped"', 1, 1, EVERY, marks=thorough),
    ],
)
def test_any_chain_of_operators_leaves_trees_valid(symbols, size, depth, steps):
    genome = f"ga.tree({symbols}, max_size={size}, max_depth={depth})"
    experiment, seen = build(chain(genome, random.Random(size).sample(steps, len(steps)))), []
    for generations in range(0, 60, 4):
        population = experiment.run(threads=1, params={"generations": generations}).population
        seen.append(shapes(population))
        np.testing.assert_array_equal(population.fitness, seen[-1])
    greatest = np.concatenate(seen).max(axis=0)
    assert (greatest <= (size, depth)).all()
    assert greatest[0] > size - 3 or greatest[1] == depth


@thorough
def test_the_digest_is_the_same_however_it_runs():
    text = chain('ga.tree(["+", sin, one, pick], 3, weighted=True)', EVERY, count=70).replace("= 30", "= 3")
    expected = run(text)
    assert {run(text, **how).digest for how in ({"threads": 2}, {"fuse": False}, {"cpu": "x86-64-v3"})} == {
        expected.digest
    }
    assert_same(run_on_gpu(build(text, target="cuda")), expected)


@pytest.fixture(scope="module")
def outputs():
    return run(f"""
genome = ga.tree(["+", "*", sin], ["x y", "E"], max_size=9, max_depth=4)
parents = ga.init(150, genome, start=["sin(x_y) + E_*2"] * 150)
donors = ga.init(150, genome, start=["sin(sin(7))"] * 150)
output crossed = ga.genomes(ga.subtree_crossover(parents, donors, internal=0.5))
{"".join(f"output {name} = ga.genomes(ga.{name}_mutate(parents)){chr(10)}" for name in MUTATIONS[1:])}
pop = ga.evaluate_population(parents, minimize=lambda tree: tree.size)
output scaled = (1e9 + 0.1) - ga.best(pop).fitness * -ga.best(pop).genome / ga.formula(genome, "E_")**2
""").outputs


def test_crossover_gives_each_graft_that_fits(outputs):
    places = {"{}": 3, "{} + E_*2.0": 3, "sin({}) + E_*2.0": 2, "sin(x_y) + {}": 3}
    places |= {"sin(x_y) + {}*2.0": 2, "sin(x_y) + E_*{}": 2}
    grafts = ["7.0", "sin(7.0)", "sin(sin(7.0))"]
    assert set(outputs["crossed"]) == {place.format(graft) for place, room in places.items() for graft in grafts[:room]}


def test_hoisting_lifts_a_part_of_a_subtree(outputs):
    inner = {"x_y + E_*2.0", "sin(x_y) + E_", "sin(x_y) + 2.0"}
    assert set(outputs["hoist"]) == {"x_y", "sin(x_y)", "E_", "2.0", "E_*2.0"} | inner


def test_the_other_mutations_change_what_they_say(outputs):
    parent = ["", "sin", "", "", "*", "+"]
    assert {child.size for child in outputs["prune"]} == {1, 4, 5}
    assert {child.size for child in outputs["insert"]} == {7, 8}
    assert {tuple(node.arity for node in child.nodes) for child in outputs["point"]} == {(0, 1, 0, 0, 2, 2)}
    assert {"sin(x_y)*(E_*2.0)", "sin(E_) + E_*2.0", "sin(x_y) + E_*x_y"} < set(outputs["point"])
    assert all([node.function for node in child.nodes] == parent for child in outputs["constant"])
    steps = np.array([child.nodes[3].value for child in outputs["constant"]]) - 2
    assert (steps.mean(), steps.std()) == pytest.approx((0, 1), abs=0.2)


def test_a_scaled_formula_keeps_its_numbers_whole(outputs):
    scaled = outputs["scaled"]
    assert scaled == "1000000000.1 - 6.0*(-(sin(x_y) + E_*2.0))/E_**2.0"
    assert json.loads(json.dumps(scaled)) == scaled
    assert pickle.loads(pickle.dumps(scaled))([0, 3]) == 1000000004.1


def test_first_trees_have_the_shapes_of_their_method():
    methods = ("balanced", "ramped", "grow", "full")
    fields = ", ".join(f'{name}=ga.tree(["+"], 2, max_size=31, max_depth=5, init="{name}")' for name in methods)
    result = run(f"pop = ga.init(300, ga.record({fields})) |> ga.evaluate_population(minimize=lambda r: r.grow.size)")
    balanced, ramped, grown, full = (set(map(tuple, shapes(result.population, k).tolist())) for k in range(4))
    assert {size for size, _ in balanced} == set(range(1, 32, 2))
    assert all(depth <= np.log2(size + 1) + 1 for size, depth in balanced)
    assert full == {(31, 5)}
    assert {(3, 2), (7, 3), (15, 4), (31, 5), (5, 3), (9, 4)} < ramped
    assert {(3, 2), (9, 5)} < grown


FUNCTIONS = sorted(tree.ARITIES, key=tree.ARITIES.get)
SYMBOLS = {"functions": tuple(FUNCTIONS), "arities": tuple(map(tree.ARITIES.get, FUNCTIONS)), "variables": ("u", "v")}


def random_nodes(rng, depth):
    if depth == 1 or rng.random() < 0.15:
        value = float(np.float32(rng.uniform(-2, 2)))
        return [rng.choice([Node(value=value), Node(value=value, variable=0), Node(value=1.0, variable=1)])]
    name = rng.choice([*FUNCTIONS, *["+", "-", "*", "/", "**", "neg"] * 3])
    arguments = [node for _ in range(tree.ARITIES[name]) for node in random_nodes(rng, depth - 1)]
    return [*arguments, Node(name, tree.ARITIES[name])]


def test_sympy_and_the_parser_read_a_formula_as_its_tree():
    rng, compared = random.Random(0), 0
    field = Field("tree", "int64", 51, weighted=True, constants=(-1, 1), max_depth=9, **SYMBOLS)
    for _ in range(120):
        formula = Formula(random_nodes(rng, 4), "uv")
        parsed = Formula(nodes_of(tree_text.parse(field, formula), SYMBOLS), "uv")
        np.testing.assert_equal(parsed([0.7, 1.3]), value := formula([0.7, 1.3]))
        if all(np.isfinite(Formula(part, "uv")([0.7, 1.3])) for part in subtrees(formula.nodes)):
            assert float(sympy.sympify(formula, {"u": sympy.Float(0.7), "v": sympy.Float(1.3)})) == pytest.approx(value)
            compared += 1
    assert compared > 70


def subtrees(nodes):
    starts = []
    for end, node in enumerate(nodes):
        start = starts[-node.arity] if node.arity else end
        starts[len(starts) - node.arity :] = [start]
        yield nodes[start : end + 1]


def test_names_are_made_safe_for_sympy():
    given = ["lambda", "E", "x y", "x_y", "2nd", "", "T (°C)", "größe", "m²", "sum", "None", "ok"]
    safe = ["lambda_", "E_", "x_y", "x_y_", "x2nd", "x", "T_C", "größe", "m2", "sum_", "None_", "ok"]
    assert tree_text.safe_names(given) == safe
    assert sympy.sympify(f"[{', '.join(safe)}]") == list(map(sympy.Symbol, safe))
    assert not set(tree_text.safe_names(sympy.__all__)) & set(sympy.__all__)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('ga.tree(["%"], 1)', "`%` is not among the built-in functions"),
        ("ga.tree([lambda a: a], 1)", "needs a name"),
        ("ga.tree(sin, 1)", "must be a list of functions"),
        ('ga.tree(["+"], 0, constants=False)', "nothing for a leaf"),
        ('ga.tree(["+"], 1, constants=(2, 1))', "`constants` must be"),
        ('ga.init(2, genome, start="x0 +")', "is not a formula"),
        ('ga.init(2, genome, start="y")', "no variable `y`"),
        ('ga.init(2, genome, start="x0 * 2")', r"no function `\*`"),
        ('ga.init(2, genome, start="1 + 2 + 3 + 4")', "deeper than `max_depth`"),
        ('ga.init(2, genome, start="1 + 2 + (3 + 4)")', "has 7 nodes"),
        ("ga.gaussian_mutate(ga.init(2, genome), 1, 1)", "`ga.subtree_mutate`"),
        ('ga.formula(genome, "1") * ones(2)', "made of trees and numbers"),
    ],
)
def test_wrong_use_is_refused(line, message):
    with pytest.raises(UserError, match=message) as caught:
        pipeline.check(Source("test.ga", f'genome = ga.tree(["+"], 1, max_size=5, max_depth=3)\na = {line}\n'), {})
    assert caught.value.span.line == 2


def test_variables_take_their_names_from_a_header(tmp_path):
    for name, header in (("a", "lambda,x y,target\n"), ("b", "u,v,w\n"), ("bare", "")):
        (tmp_path / f"{name}.csv").write_text(f"{header}1,2,3\n4,5,6\n")
    (file := tmp_path / "names.ga").write_text("""
param table = path("a.csv")
param text = "lambda_ + x_y"
genome = ga.tree(["+"], data.header(table)[:-1])
pop = ga.init(1, genome, start=text) |> ga.evaluate_population(minimize=lambda tree: tree([2, 3]))
output bare = data.header("bare.csv")
""")
    result = evofuse.compile(file).run(threads=1)
    assert (result.best.genome, result.best.fitness) == ("lambda_ + x_y", 5)
    assert result.outputs["bare"] == ("x0", "x1", "x2")
    with pytest.raises(UserError, match="no variable `lambda_`"):
        evofuse.compile(file, table=tmp_path / "b.csv")


def test_minimize_searches_a_record_with_a_tree_by_default():
    cases = np.random.default_rng(0).normal(size=(8, 2))
    target = 3 * cases[:, 0] * np.sin(cases[:, 1])

    def loss(genes):
        return np.mean((genes["factor"] * genes["shape"](cases) - target) ** 2) + 1e-6 * genes["shape"].size

    genome = ga.record(factor=ga.integer(low=1, high=5), shape=ga.tree(["+", "*", np.sin], "uv", False, max_size=6))
    result = evofuse.minimize(loss, genome, generations=25, threads=1, compile=False)
    assert result.x["factor"] == 3
    assert result.x["shape"] in ("u*sin(v)", "sin(v)*u")
    assert shapes(result.population, 1)[:, 0].max() <= 6

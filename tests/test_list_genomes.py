"""`ga.list`: lists stay valid, functions see them as Python would, and they give the same bits however they run."""

import inspect
import itertools
import json
import random
import textwrap

import numpy as np
import pytest

import evofuse
from evofuse import ga
from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, run_on_gpu
from support import build, run, thorough

DICE = "ga.integer(low=1, high=6)"
PART = 'ga.record(w=ga.real(low=1, high=2), order=ga.permutation(3), kind=ga.choice(["p", "q"]))'
STEPS = [
    "ga.crossover(mates, probability=chance())",
    "ga.splice_crossover(mates, aligned=chance(), field='x')",
    "ga.mutate()",
    "ga.list_mutate(chance(), chance(), chance(), probability=chance(), field='x')",
    "ga.map(mates, lambda a, b: a.replace(x=a.x + b.x[::2]))",
]


def chain(item, least, most, steps=STEPS, generations=30):
    """Every population between two operators is an output."""
    steps = random.Random(item).sample(steps, len(steps))
    names = [f"after{number}" for number in range(len(steps))]
    lines = [f"{name} = {old} |> {step}" for name, old, step in zip(names, ["pop", *names], steps, strict=False)]
    return f"""
        def chance():
            return clip(rng.uniform(-0.2, 1.2), 0, 1)

        def score(g):
            return len(g.x) + g.y

        pop = ga.init(33, ga.record(x=ga.list({item}, {least}, {most}), y=ga.binary()))
        {" = ".join(names)} = pop
        pop = ga.evaluate_population(pop, minimize=score)
        evolve pop for {generations}:
            mates = ga.random_select(pop)
            {"; ".join(lines)}
            pop = ga.evaluate_population({names[-1]}, minimize=score)
        output lists = {", ".join(f"ga.genomes({name}).x" for name in names)}
    """


def is_part(part):
    return 1 <= part["w"] <= 2 and sorted(part["order"]) == [0, 1, 2] and part["kind"] in "pq"


@pytest.mark.parametrize(
    ("item", "least", "most", "is_valid"),
    [
        (DICE, 2, 6, lambda die: die in range(1, 7)),
        pytest.param(PART, 2, 6, is_part, marks=thorough),
        pytest.param(DICE, 0, 1, lambda die: die in range(1, 7), marks=thorough),
        pytest.param("ga.choice([3, 7.5])", 4, 4, lambda value: value in (3, 7.5), marks=thorough),
        pytest.param('ga.choice(["a", "b"])', 0, 5, lambda value: value in "ab", marks=thorough),
        pytest.param('ga.text(2, "ab")', 0, 300, lambda word: word in ("aa", "ab", "ba", "bb"), marks=thorough),
        pytest.param("ga.real((2, 2), 1, 2, float32)", 1, 9, lambda m: ((m >= 1) & (m <= 2)).all(), marks=thorough),
    ],
)
def test_a_chain_of_operators_leaves_lists_valid(item, least, most, is_valid):
    experiment = build(chain(item, least, most))
    for seed in range(8):
        result = experiment.run(seed=seed, threads=1)
        for items in itertools.chain(*result.outputs["lists"]):
            assert least <= len(items) <= most
            assert all(map(is_valid, items))
        rows = result.population.genes[0]
        width = (rows.shape[1] - 1) // most
        assert not rows[np.arange(rows.shape[1]) > rows[:, :1] * width].any()


@thorough
def test_every_way_to_run_gives_the_same_bits():
    text = chain(PART, 0, 5, generations=3)
    expected = run(text)
    for options in ({"threads": 2}, {"fuse": False, "cpu": "x86-64-v3"}):
        assert_same(run(text, **options), expected)
    assert_same(run_on_gpu(build(text, target="cuda"), seed=0), expected)


def test_operators_do_what_they_say():
    outputs = run("""
        kind = ga.list(ga.integer(low=0, high=99), min=2, max=5)
        both = ga.init(None, kind, start=[[1, 2, 3], [11, 12, 13, 14]])
        mothers, fathers = both[zeros(400, int)], both[ones(400, int)]
        output spliced = ga.genomes(ga.splice_crossover(mothers, fathers, aligned=0, children=2))
        output aligned = ga.genomes(ga.splice_crossover(mothers, fathers, aligned=1))
        output shorter = ga.genomes(ga.list_mutate(mothers, insert=0, delete=1, rate=0))
        output longer = ga.genomes(ga.list_mutate(mothers, insert=1, delete=0, rate=0))
        output changed = ga.genomes(ga.list_mutate(fathers, insert=0, delete=0, rate=0.5))
        pop = ga.evaluate_population(both, minimize=len)
    """).outputs
    found = {name: list(map(tuple, lists)) for name, lists in outputs.items()}
    mother, father = (1, 2, 3), (11, 12, 13, 14)
    pairs = {(mother[:a] + father[b:], father[:b] + mother[a:]) for a in range(4) for b in range(5)}
    allowed = {pair for pair in pairs if all(2 <= len(child) <= 5 for child in pair)}
    assert set(zip(found["spliced"][::2], found["spliced"][1::2], strict=True)) == allowed
    assert set(found["aligned"]) == {mother[:cut] + father[cut:] for cut in range(4)}
    assert set(found["shorter"]) == set(itertools.combinations(mother, 2))
    assert all(mother in itertools.combinations(child, 3) and len(child) == 4 for child in found["longer"])
    assert {np.argmax(child) for child in found["longer"]} == {0, 1, 2, 3}
    changes = np.array(found["changed"]) != father
    assert changes.mean(axis=0) == pytest.approx([0.5] * 4, abs=0.1)
    assert abs(np.corrcoef(changes.T)[0, 1]) < 0.2


def load(parts):
    total = len(parts) + (parts[-1]["n"] if parts else 0)
    for part in parts:
        total += part["w"] * part["n"] * (2 if part["kind"] == "q" else 1)
    return abs(total - 20)


@thorough
def test_minimize_compiles_a_function_of_a_list_of_records():
    part = ga.record(w=ga.real(low=0, high=3), n=ga.integer(low=1, high=3), kind=ga.choice(["p", "q"]))
    start = [[], [{"w": 1.0, "n": 2, "kind": "q"}]]
    result = evofuse.minimize(load, ga.list(part, min=0, max=9), start=start, generations=30, threads=1)
    assert result.compiled
    assert result.fun == pytest.approx(load(result.x), abs=1e-12)
    assert result.fun < 0.05
    assert json.loads(json.dumps(result.to_json()))["best"]["genome"] == result.x


def test_a_function_reads_and_joins_lists_of_records():
    parts = [{"w": 0.5, "n": 2, "kind": "q"}, {"w": 2.0, "n": 3, "kind": "p"}]
    result = run(f"""{textwrap.indent(chr(10) + inspect.getsource(load), " " * 8)}
        def edit(x):
            return sorted(x, key=lambda part: -part.w) + [part.replace(n=x.kind.count("p")) for part in x if part.w < 1]

        part = ga.record(w=ga.real(low=0, high=3), n=ga.integer(low=1, high=3), kind=ga.choice(["p", "q"]))
        pop = ga.init(None, ga.list(part, 0, 4), start=[ga.record(**{parts[0]}), ga.record(**{parts[1]})])
        pop = ga.map(pop, edit) |> ga.evaluate_population(minimize=load)
        output parts = ga.best(pop).genome
    """)
    expected = [*parts[::-1], parts[0] | {"n": 1}]
    assert result.best.genome == result.outputs["parts"] == expected
    assert result.best.fitness == load(expected)


def test_a_function_changes_a_list_as_python_does():
    text = f"""
        def edit(x):
            x.append(sum(x))
            if len(x) > 2:
                x.pop(0)
            return [die for die in x if die != 2] + [1]

        pop = ga.init(None, ga.list({DICE}, 0, 3), start=[[], [2], [1, 2, 2], [6, 5, 4]]) |> ga.map(edit)
        pop = ga.evaluate_population(pop, minimize=len)
        output lists = ga.genomes(pop)
    """
    assert run(text).outputs["lists"] == [[1, 1], [1], [5, 1], [5, 4, 6]]


@thorough
def test_a_python_function_takes_and_gives_lists(tmp_path):
    (tmp_path / "f.py").write_text("def twice(x):\n    assert type(x) is list\n    return x + x\n")
    text = f"""
        pop = ga.init(None, ga.list({DICE}, 0, 3), start=[[], [2], [1, 3]]) |> ga.map(python("f.py:twice"))
        pop = ga.evaluate_population(pop, minimize=len)
        output lists = ga.genomes(pop)
    """
    assert run(text, file=tmp_path / "test.ga").outputs["lists"] == [[], [2, 2], [1, 3, 1]]


def test_distance_and_duplicates_count_only_the_items():
    outputs = run(f"""
        kind = ga.list({DICE}, 0, 9)
        pop = ga.init(None, kind, start=[[1, 1], [4, 5, 6, 6]]) |> ga.evaluate_population(minimize=len)
        output species = [max(ga.speciate(pop, threshold=gap).sizes) for gap in (6.99, 7.01)]
        cut = ga.init(None, kind, start=[[1, 2, 3], [1, 2, 4], [1]]) |> ga.map(lambda x: x[:2])
        output repeated = ga.duplicates(cut)
    """).outputs
    assert outputs["species"].tolist() == [1, 2]  # They are hypot(3, 4) + 2 apart.
    assert outputs["repeated"].tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"ga.list({DICE}, 3, 2)", "`min` must be at most `max`"),
        (f"ga.list(ga.list({DICE}, 1, 2), 1, 2)", "must have a fixed size"),
        (f"ga.list({DICE}, 1, 2).size", "no fixed `size`"),
        (f"ga.init(2, ga.list({DICE}, 1, 2), start=[1, 2, 3])", "from 1 to 2 items, but has 3"),
        (f"ga.init(2, ga.list({DICE}, 1, 2), start=4)", "must be a list"),
        (f"ga.init(2, ga.list({DICE}, 1, 2)) |> ga.swap_mutate()", "ga.list_mutate"),
    ],
)
def test_wrong_use_is_refused(line, message):
    with pytest.raises(UserError) as caught:
        pipeline.check(Source("test.ga", f"x = {line}\n"), {})
    assert message in f"{caught.value} {caught.value.help}"


def test_only_lists_may_start_with_different_lengths():
    with pytest.raises(UserError, match="the genomes of `start` differ in length"):
        evofuse.minimize(sum, ga.real(2, 0, 1), start=[[0, 1], [1]])

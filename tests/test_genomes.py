"""Each kind of genome: its random first values, `start=`, and what `ga.map` may return."""

import itertools
import textwrap

import numpy as np
import pytest

from distributions import assert_even, assert_same_distribution
from evofuse.driver import pipeline
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.errors import UserError
from support import build, run

DESIGN = """
        design = ga.record(
            x=ga.real(2, low=[0, -5], high=[1, 5]),
            small=ga.real(low=0.1, high=0.7, dtype=float32),
            k=ga.integer(low=-1, high=2),
            bits=ga.binary(2),
            order=ga.permutation(4),
            word=ga.text(2, "ab€"),
            stuff=ga.choice(["wood", "steel"]),
            gauge=ga.choice([0.5, 4]),
        )
"""
ROW = [1, -5, 0.7, 2, 0, 1, 3, 1, 0, 2, ord("€"), ord("a"), 1, 0.5]


@pytest.fixture(scope="module")
def outputs():
    return run(f"""{DESIGN}
        def change(d):
            if d.stuff == "steel":
                d = d.replace(stuff="wood")
            return d.replace(x=d.x * 100, k=d.k + 2**40, bits=1 - d.bits, order=d.order[::-1], word="bb", gauge=4)

        pop = ga.init(3001, design) |> ga.evaluate_population(maximize=lambda d: d.small)
        output random = ga.genomes(pop)
        output best = ga.best(pop).genome
        flat = ga.init(3, design, start={ROW}) |> ga.evaluate_population(maximize=lambda d: d.small)
        output flat = ga.genomes(flat)
        output from_best = ga.genomes(ga.init(2, design, start=(ga.best(flat).genome, ga.best(pop).genome)))
        output from_all = ga.genomes(ga.init(4, design, start=ga.genomes(flat)))
        output changed = ga.genomes(ga.map(flat, change))
        pair = ga.record(x=ga.binary(2), k=ga.integer(low=0, high=9))
        output written = ga.genomes(ga.init(1, pair, start=ga.record(k=7, x=[0, 1])))
        output words = ga.genomes(ga.init(2, ga.text(2, "ab"), start=["ab", "ba"]))
        output labels = ga.genomes(ga.init(3, ga.choice(["x", "yy"]), start=["yy", "x", "yy"]))
        output numbers = ga.genomes(ga.init(2, ga.integer(low=-2**52, high=2**52), start=[2**52, -7]))
        output wide = ga.genomes(ga.init(3000, ga.integer(1, low=-2**52, high=2**52)))
        output weights = ga.genomes(ga.init(3000, nn.mlp([3, 5, 1])))
    """).outputs


def individual(genomes, number):
    return {name: np.asarray(genes[number]).tolist() for name, genes in genomes.items()}


def test_first_genomes_are_uniform_over_all_that_is_allowed(outputs):
    genes, rng = outputs["random"], np.random.default_rng(0)
    assert_same_distribution(genes["x"], rng.uniform([0, -5], [1, 5], (30000, 2)))
    assert_same_distribution(genes["small"][:, None], rng.uniform(0.1, 0.7, (30000, 1)))
    assert_same_distribution(outputs["wide"], rng.uniform(-(2**52), 2**52, (30000, 1)))
    assert_even(genes["order"], list(itertools.permutations(range(4))))
    assert_even(np.column_stack([genes["k"], genes["bits"]]), list(itertools.product(range(-1, 3), [0, 1], [0, 1])))
    words = map("".join, itertools.product("ab€", repeat=2))
    assert_even(
        np.column_stack([genes["word"], genes["stuff"], genes["gauge"]]),
        list(itertools.product(words, ["wood", "steel"], ["0.5", "4.0"])),
    )


def test_first_weights_have_xavier_variance_and_no_bias(outputs):
    expected = np.repeat([2 / 8, 0, 2 / 6, 0], [15, 5, 5, 1])
    assert outputs["weights"].var(axis=0) == pytest.approx(expected, rel=0.12)


def test_start_takes_the_genes_of_a_record_in_a_row(outputs):
    assert individual(outputs["flat"], 0) == {
        "x": [1, -5],
        "small": pytest.approx(0.7),
        "k": 2,
        "bits": [False, True],
        "order": [3, 1, 0, 2],
        "word": "€a",
        "stuff": "steel",
        "gauge": 0.5,
    }
    assert outputs["flat"]["small"].astype(float).max() <= 0.7
    assert len({tuple(x) for x in outputs["flat"]["x"]}) == 3


def test_start_takes_genomes_that_were_read_from_populations(outputs):
    best = {name: np.asarray(genes).tolist() for name, genes in outputs["best"].items()}
    assert [individual(outputs["from_best"], i) for i in (0, 1)] == [individual(outputs["flat"], 0), best]
    assert all(individual(outputs["from_all"], i) == individual(outputs["flat"], i) for i in range(3))


def test_start_takes_written_records_and_lists_of_words_labels_and_numbers(outputs):
    assert individual(outputs["written"], 0) == {"x": [False, True], "k": 7}
    assert outputs["words"] == ["ab", "ba"]
    assert outputs["labels"] == ["yy", "x", "yy"]
    assert outputs["numbers"].tolist() == [2**52, -7]


def test_start_takes_a_table_with_a_column_for_each_field(tmp_path):
    (tmp_path / "known.csv").write_text("note,y,x\nfirst,0.5,3\nsecond,0.25,1\n")
    text = """
        genome = ga.record(x=ga.integer(low=0, high=3), y=ga.real(low=0, high=1))
        output genes = ga.genomes(ga.init(2, genome, start=data.csv("known.csv")))
    """
    genes = run(text, file=tmp_path / "test.ga").outputs["genes"]
    assert (genes["x"].tolist(), genes["y"].tolist()) == ([3, 1], [0.5, 0.25])


def test_start_takes_the_file_that_a_run_stores(tmp_path):
    text = f"""{DESIGN}
        pop = ga.init(9, design) |> ga.evaluate_population(maximize=lambda d: d.small)
    """
    best = build(text).run(out=tmp_path / "run").best.genome
    text = f"""{DESIGN}
        output again = ga.genomes(ga.init(1, design, start=data.array("run/best.npy")))
    """
    again = run(text, file=tmp_path / "test.ga").outputs["again"]
    assert individual(again, 0) == {name: np.asarray(genes).tolist() for name, genes in best.items()}


def test_what_a_function_returns_is_clipped(outputs):
    changes = {"x": [1, -5], "k": 2, "bits": [True, False], "order": [2, 0, 1, 3], "word": "bb", "gauge": 4}
    changes["stuff"] = "wood"
    assert individual(outputs["changed"], 0) == individual(outputs["flat"], 0) | changes


@pytest.fixture(scope="module")
def spoilable():
    """`place` and `value` spoil one gene of `start`, and `fault` chooses what the function spoils."""
    return build(f"""{DESIGN}
        param place = 0
        param value = 0.5
        param fault = 0

        def spoil(d):
            x, order, word = d.x.copy(), d.order.copy(), d.word.copy()
            x[1] = nan if fault == 1 else x[1]
            order[2] = order[0] if fault == 2 else 10**9 if fault == 3 else order[2]
            word[1] = 98 + (fault == 4)
            return d.replace(x=x, order=order, word=word)

        row = zeros({len(ROW)}) + {ROW}
        row[place] = value
        spoilt = ga.init(33, design, start=row) |> ga.map(spoil)
        output children = ga.genomes(ga.pmx_crossover(spoilt, spoilt, field="order"))
    """)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"place": 1, "value": -5.001}, "gene 1 of `x` in `start` is outside its bounds"),
        ({"place": 1, "value": np.nan}, "gene 1 of `x` in `start` is NaN"),
        ({"place": 2, "value": 0.70001}, "gene 0 of `small` in `start` is outside its bounds"),
        ({"place": 3, "value": 0.5}, "gene 0 of `k` in `start` is not a whole number"),
        ({"place": 5, "value": 2}, "gene 1 of `bits` in `start` is neither 0 nor 1"),
        ({"place": 9, "value": 1}, "gene 3 of `order` in `start` repeats an earlier one"),
        ({"place": 10, "value": 99}, "gene 0 of `word` in `start` is not in the alphabet"),
        ({"place": 13, "value": 1}, "gene 0 of `gauge` in `start` is not one of the choices"),
        ({"fault": 1}, "gene 1 of `x` from this function is NaN"),
        ({"fault": 2}, "gene 2 of `order` from this function repeats an earlier one"),
        ({"fault": 3}, "gene 2 of `order` from this function is outside its bounds"),
        ({"fault": 4}, "gene 1 of `word` from this function is not in the alphabet"),
    ],
)
def test_a_wrong_gene_is_named(spoilable, params, message):
    with pytest.raises(UserError, match=message) as caught:
        spoilable.run(**params)
    assert caught.value.span.line == 26


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ga.real(3, low=2, high=1)", "`low` must be at most `high`"),
        ("ga.real(3, low=[0, 0], high=1)", "`low` must be one number, or 3 of them"),
        ("ga.integer(3, low=0.5, high=1)", "whole numbers"),
        ("ga.binary(0)", "the number of genes must be"),
        ("ga.init(0, ga.binary(3))", "`count` must be"),
        ("ga.init(2, ga.binary(3), start=[0, 1])", "must have 3 genes"),
        ("ga.init(1, ga.binary(1), start=[[0], [1]])", "`start` has 2 genomes, but the population only 1"),
        ('ga.init(1, ga.choice(["a", "b"]), start="c")', "`start` must be"),
        ("ga.init(1, ga.record(x=ga.binary()), start=ga.record(y=1))", "must be a record of x, not one of y"),
        ("ga.map(order, lambda x: x / 2)", "whole numbers"),
        ("ga.map(order, lambda x: x[1:])", "must have 5 genes"),
        ("ga.gaussian_mutate(real, rate=12, std=1)", "`rate` must be from 0 to 1, but is 12"),
        ("ga.gaussian_mutate(real, rate=1, std=-1)", "`std` must be at least 0"),
        ("ga.uniform_mutate(real, rate=1, low=1, high=0)", "`low` must be at most `high`"),
        ("ga.uniform_mutate(ga.init(2, ga.binary(3)), rate=1, low=1)", "binary genes have no `low`"),
        ("ga.single_point_crossover(real, real, point=6)", "`point` must be from 0 to 5"),
        ("ga.uniform_crossover(real, real, children=3)", "`children` must be"),
        ("ga.uniform_crossover(real, order)", "different genomes"),
        ("ga.uniform_crossover(order, order)", "does not suit a permutation genome.*order_crossover.*pmx_crossover"),
        ("ga.bit_flip_mutate(real, rate=0.1)", "does not suit a real genome.*gaussian_mutate"),
        ('ga.mutate(real, field="x")', "has no field `x`"),
        ("ga.adaptive_mutate(real, rate=0.1, watch=real)", "needs a scored population"),
    ],
)
def test_a_wrong_argument_is_refused_before_anything_runs(line, message):
    text = f"""\
        real, order = ga.init(4, ga.real(5, low=0, high=1)), ga.init(4, ga.permutation(5))
        wrong = {line}
    """
    with pytest.raises(UserError, match=message.split(".*")[0]) as caught:
        pipeline.check(Source("test.ga", textwrap.dedent(text)), {})
    assert caught.value.span.line == 2
    assert all(name in caught.value.help for name in message.split(".*")[1:])

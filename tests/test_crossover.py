"""Each crossover against a plain statement of its formula or its distribution."""

import itertools

import numpy as np
import pytest

from distributions import assert_even, assert_same_distribution
from support import run

N = 4000
MOTHER, FATHER = [0.1, 0.5, 0.9, 0.3, 0.0], [0.4, 0.95, 0.2, 0.3, 1.0]
ORDER, OTHER_ORDER = [3, 0, 6, 2, 5, 1, 4], [1, 6, 4, 0, 3, 2, 5]


def crossed(genome, mother, father, **calls):
    """The children of N pairs of the same two parents. `a` and `b` are the parents in each of the calls."""
    lines = [
        f"two = ga.init(2, {genome}, start=[{mother}, {father}])",
        f"crowd = ga.init({N}, {genome})",
        "a = ga.map(crowd, lambda _: ga.genomes(two)[0])",
        "b = ga.map(crowd, lambda _: ga.genomes(two)[1])",
        *(f"output {name} = ga.genomes(ga.{call})" for name, call in calls.items()),
    ]
    return run("\n".join(lines)).outputs


@pytest.fixture(scope="module")
def bits():
    return crossed(
        "ga.binary(7)",
        [0] * 7,
        [1] * 7,
        uniform="uniform_crossover(a, b, rate=0.3, children=2)",
        again="uniform_crossover(a, b, rate=0.3, children=2)",
        single="single_point_crossover(a, b, children=2)",
        fixed="single_point_crossover(a, b, point=2, probability=0.25, children=2)",
        double="two_point_crossover(a, b, children=2)",
    )


def test_uniform_takes_each_gene_from_the_second_parent_independently(bits):
    elder = bits["uniform"][::2]
    assert elder.shape == (N, 7)
    assert elder.mean(axis=0) == pytest.approx(0.3, abs=0.03)
    assert np.corrcoef(elder.T) == pytest.approx(np.eye(7), abs=0.07)


def test_two_identical_calls_draw_independently(bits):
    assert (bits["uniform"] == bits["again"]).mean() == pytest.approx(0.3**2 + 0.7**2, abs=0.015)


@pytest.mark.parametrize("name", ["uniform", "single", "fixed", "double"])
def test_the_second_child_has_what_the_first_has_not(bits, name):
    assert (bits[name][::2] != bits[name][1::2]).all()


def test_single_point_cuts_between_two_genes(bits):
    assert_even(bits["single"][::2], [np.arange(7) >= point for point in range(1, 7)])


def test_a_pair_that_is_not_crossed_is_copied(bits):
    assert_even(bits["fixed"][::2], [np.arange(7) >= 2, *[np.zeros(7)] * 3])


def test_two_point_cuts_at_two_inner_places(bits):
    cuts = itertools.combinations(range(1, 7), 2)
    assert_even(bits["double"][::2], [[start <= j < stop for j in range(7)] for start, stop in cuts])


def test_a_record_is_cut_as_one_run_of_genes():
    children = run(f"""
        genome = ga.record(x=ga.integer(low=0, high=1), y=ga.real(2, low=0, high=1), z=ga.binary())
        a, b = ga.init({N}, genome, start=zeros(({N}, 4))), ga.init({N}, genome, start=ones(({N}, 4)))
        output whole = ga.genomes(ga.single_point_crossover(a, b))
        output one_gene = ga.genomes(ga.single_point_crossover(a, b, field="x"))
        output two_genes = ga.genomes(ga.two_point_crossover(a, b, field="y"))
    """).outputs
    whole, one_gene, two_genes = (np.column_stack(list(fields.values())) for fields in children.values())
    assert_even(whole, [[0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 1]])
    assert (one_gene == 0).all()
    assert (two_genes == [0, 0, 1, 0]).all()


def test_layers_move_whole():
    sizes = [3 * 3, 4 * 2, 3 * 1]
    children = crossed("nn.mlp([2, 3, 2, 1])", [0] * 20, [1] * 20, layer="layer_crossover(a, b)")["layer"]
    assert_even(children, [np.repeat(coins, sizes) for coins in itertools.product([0, 1], repeat=3)])


@pytest.fixture(scope="module", params=["float64", "float32"])
def reals(request):
    return crossed(
        f"ga.real(5, low=0, high=1, dtype={request.param})",
        MOTHER,
        FATHER,
        blend="blend_crossover(a, b, alpha=0.5, children=2)",
        sbx="sbx_crossover(a, b, eta=10, children=2)",
        default="crossover(a, b, children=2)",
    )


def test_blend_is_uniform_around_the_parents(reals):
    low, high = np.minimum(MOTHER, FATHER), np.maximum(MOTHER, FATHER)
    expected = np.random.default_rng(0).uniform(low - (high - low) / 2, high + (high - low) / 2, (10 * N, 5))
    assert_same_distribution(reals["blend"], expected.clip(0, 1))
    assert abs(np.corrcoef(reals["blend"][::2, 0], reals["blend"][1::2, 0])[0, 1]) < 0.07


def bounded_sbx(eta, count):
    """Deb's formulas, for genes from 0 to 1."""
    u, crosses, swaps = np.random.default_rng(0).random((3, count, 5))
    y1, y2 = np.minimum(MOTHER, FATHER), np.maximum(MOTHER, FATHER)
    gap = np.where(y1 < y2, y2 - y1, 1)

    def spread(room):
        alpha = 2 - (1 + 2 * room / gap) ** -(eta + 1)
        return np.where(u <= 1 / alpha, u * alpha, 1 / (2 - u * alpha)) ** (1 / (eta + 1))

    c1, c2 = (y1 + y2 - spread(y1) * gap) / 2, (y1 + y2 + spread(1 - y2) * gap) / 2
    c1, c2 = np.where(swaps < 0.5, (c2, c1), (c1, c2))
    crosses = (crosses < 0.5) & (y1 < y2)
    return np.where(crosses, c1, MOTHER), np.where(crosses, c2, FATHER)


@pytest.mark.parametrize(("name", "eta"), [("sbx", 10), ("default", 2)])
def test_sbx_is_the_bounded_form(reals, name, eta):
    elder, younger = reals[name][::2].astype(float), reals[name][1::2].astype(float)
    first, second = bounded_sbx(eta, 10 * N)
    assert_same_distribution(elder, first)
    assert_same_distribution(younger, second)
    assert_same_distribution(elder - younger, first - second)


def order_crossover(first, second, start, stop):
    rest = [item for item in second[stop:] + second[:stop] if item not in first[start:stop]]
    after = len(first) - stop
    return rest[after:] + first[start:stop] + rest[:after]


def pmx_crossover(first, second, start, stop):
    mapping = dict(zip(first[start:stop], second[start:stop], strict=True))

    def followed(item):
        return followed(mapping[item]) if item in mapping else item

    return [first[j] if start <= j < stop else followed(second[j]) for j in range(len(first))]


@pytest.fixture(scope="module")
def orders():
    calls = {name: f"{name}(a, b, children=2)" for name in ("order_crossover", "pmx_crossover", "crossover")}
    return crossed("ga.permutation(7)", ORDER, OTHER_ORDER, **calls)


@pytest.mark.parametrize(
    ("name", "textbook"),
    [("order_crossover", order_crossover), ("pmx_crossover", pmx_crossover), ("crossover", order_crossover)],
)
def test_permutations_are_crossed_as_in_the_textbook(orders, name, textbook):
    cuts = itertools.combinations(range(8), 2)
    siblings = [textbook(ORDER, OTHER_ORDER, *cut) + textbook(OTHER_ORDER, ORDER, *cut) for cut in cuts]
    assert_even(orders[name].reshape(N, 14), siblings)

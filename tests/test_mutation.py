"""Each mutation against a plain statement of its formula or its distribution."""

import itertools

import numpy as np
import pytest

from distributions import assert_even, assert_same_distribution
from support import run

N = 4000
PARENT = [0.0, 0.05, 0.5, 0.9, 1.0]


def mutated(genome, parent, count=N, **calls):
    """What each of the calls makes of `p`, which is many copies of one parent."""
    lines = [
        f"p = ga.init({count}, {genome}, start=zeros(({count}, 1)) + {parent})",
        *(f"output {name} = ga.genomes(ga.{call})" for name, call in calls.items()),
    ]
    return run("\n".join(lines)).outputs


@pytest.fixture(scope="module", params=["float64", "float32"])
def reals(request):
    return mutated(
        f"ga.real(5, low=0, high=1, dtype={request.param})",
        PARENT,
        gaussian="gaussian_mutate(p, rate=0.3, std=0.1)",
        uniform="uniform_mutate(p, rate=0.3)",
        ranged="uniform_mutate(p, rate=0.3, low=0.5, high=1.5)",
        creep="creep_mutate(p, rate=0.3, step=0.2)",
        polynomial="polynomial_mutate(p, rate=0.3, eta=3)",
        default="mutate(p)",
    )


def polynomial(y, u, eta):
    """Deb's formulas, for genes from 0 to 1."""
    down = (2 * u + (1 - 2 * u) * (1 - y) ** (eta + 1)) ** (1 / (eta + 1)) - 1
    up = 1 - (2 * (1 - u) + 2 * (u - 0.5) * y ** (eta + 1)) ** (1 / (eta + 1))
    return y + np.where(u <= 0.5, down, up)


@pytest.mark.parametrize(
    ("name", "rate", "formula"),
    [
        ("gaussian", 0.3, lambda rng, y: rng.normal(y, 0.1)),
        ("uniform", 0.3, lambda rng, y: rng.random(y.shape)),
        ("ranged", 0.3, lambda rng, y: rng.uniform(0.5, 1.5, y.shape)),
        ("creep", 0.3, lambda rng, y: rng.uniform(y - 0.2, y + 0.2)),
        ("polynomial", 0.3, lambda rng, y: polynomial(y, rng.random(y.shape), 3)),
        ("default", 1 / 5, lambda rng, y: polynomial(y, rng.random(y.shape), 20)),
    ],
)
def test_reals_change_by_the_formula(reals, name, rate, formula):
    rng, parents = np.random.default_rng(0), np.tile(PARENT, (10 * N, 1))
    expected = np.where(rng.random(parents.shape) < rate, formula(rng, parents), parents).clip(0, 1)
    assert_same_distribution(reals[name], expected)
    # The genes that stay would hide a wrong size of step.
    ours, theirs = (genes[genes[:, 2] != 0.5, 2:3] for genes in (reals[name], expected))
    assert_same_distribution(ours, theirs)


def test_a_long_genome_is_mutated_to_its_last_gene_with_independent_noise():
    children = mutated(
        "ga.real(1001, low=-9, high=9)",
        "zeros(1001)",
        count=600,
        gaussian="gaussian_mutate(p, rate=0.05, std=1)",
        creep="creep_mutate(p, rate=0.05, step=3**0.5, probability=0.5)",
    )
    assert children["creep"].any(axis=1).mean() == pytest.approx(0.5, abs=0.07)
    for genes in children.values():
        genes = genes[genes.any(axis=1)]
        assert genes.any(axis=0).all()
        assert (genes != 0).mean() == pytest.approx(0.05, abs=0.002)
        noise = genes[genes != 0]
        assert len(set(noise)) == len(noise)
        assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.03)


def test_integers_change_by_whole_steps():
    children = mutated(
        "ga.integer(2, low=[0, -50], high=[3, 50])",
        [3, 0],
        uniform="uniform_mutate(p, rate=1)",
        ranged="uniform_mutate(p, rate=1, low=0.5, high=2)",
        creep="creep_mutate(p, rate=1, step=1.5)",
        polynomial="polynomial_mutate(p, rate=1, eta=3)",
    )
    assert_even(children["uniform"], list(itertools.product(range(4), range(-50, 51))))
    assert_even(children["ranged"], list(itertools.product([1, 2], [1, 2])))
    assert_even(children["creep"], list(itertools.product([2, 3, 3], [-1, 0, 1])))
    steps = 100 * (polynomial(0.5, np.random.default_rng(0).random((10 * N, 1)), 3) - 0.5)
    assert_same_distribution(children["polynomial"][:, 1:], np.sign(steps) * np.ceil(abs(steps)))


def test_bits_flip_at_the_rate():
    children = mutated("ga.binary(2)", [0, 1], flipped="bit_flip_mutate(p, rate=0.25)", default="mutate(p)")
    assert_even(children["flipped"], list(itertools.product([0, 0, 0, 1], [1, 1, 1, 0])))
    assert_even(children["default"], list(itertools.product([0, 1], [0, 1])))


def test_choices_are_drawn_from_the_values():
    children = mutated("ga.choice([2.5, 7, -1], 2)", [7, 7], uniform="uniform_mutate(p, rate=0.75)")
    assert_even(children["uniform"], list(itertools.product([2.5, 7, 7, -1], repeat=2)))


def test_swap_and_inversion_take_any_two_places():
    parent = [3, 0, 5, 2, 1, 4]
    children = mutated(
        "ga.permutation(6)", parent, swap="swap_mutate(p)", inversion="inversion_mutate(p)", default="mutate(p)"
    )
    places = list(itertools.combinations(range(6), 2))
    inverted = [parent[:i] + parent[i : j + 1][::-1] + parent[j + 1 :] for i, j in places]
    assert_even(children["swap"], [[parent[{i: j, j: i}.get(k, k)] for k in range(6)] for i, j in places])
    assert_even(children["inversion"], inverted)
    assert_even(children["default"], inverted + [parent] * len(inverted))


def test_a_neuron_loses_all_its_weights_and_keeps_its_bias():
    children = mutated(
        "nn.mlp([4, 2, 1])",
        "zeros(13) + 50",
        own="neuron_reinit_mutate(p, rate=0.5)",
        he='neuron_reinit_mutate(p, rate=1, init="he")',
    )
    fresh = children["own"] != 50
    coins = itertools.product([0, 1], repeat=3)
    assert_even(fresh, [[a, b] * 4 + [0, 0] + [c, c] + [0] for a, b, c in coins])
    assert children["own"][:, :8][fresh[:, :8]].var() == pytest.approx(2 / (4 + 2), rel=0.05)
    assert (children["he"][:, :8].var(), children["he"][:, 10:12].var()) == pytest.approx((2 / 4, 2 / 2), rel=0.05)


def adapted(rate, best, window):
    """The rate in each generation from the first, given the best of each generation before it."""
    rates = [rate]
    for now in range(1, len(best)):
        improved = max(best[: now + 1]) > max(best[: max(now + 1 - window, 1)])
        rates.append(np.clip(rates[-1] * (0.9 if improved else 1.1), 0.01, 0.5))
    return rates


def test_the_adaptive_rate_follows_the_progress_and_is_used():
    history = run("""
        def score(x):
            return min(generation, 30) - generation % 4 + 9 * (generation == 70)

        def shake(p):
            return ga.adaptive_mutate(p, rate=0.3, window=2)

        blank = ga.init(50, ga.real(200, low=-1, high=1), start=zeros((50, 200)))
        pop = ga.evaluate_population(blank, maximize=score)
        evolve pop for 90:
            children = ga.adaptive_mutate(blank, rate=0.1, std=0.1, watch=pop)
            log changed = mean(ga.genomes(children) != 0)
            if generation > 0:
                children = shake(children)
            pop = ga.evaluate_population(children, maximize=score)
    """).history
    rates = history["mutation_rate"][1:]
    assert rates == pytest.approx(adapted(0.1, history["best"][:-1], window=5))
    assert (rates.min(), rates.max()) == (0.01, 0.5)
    assert history["changed"][1:] == pytest.approx(rates, abs=0.02)
    assert history["mutation_rate_2"][1:] == pytest.approx(adapted(0.3, history["best"][:-1], window=2))

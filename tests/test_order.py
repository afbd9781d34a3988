"""Whatever follows from a population's order alone, on scores with ties, NaN, infinities and violations."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ptx.compare import assert_same, run_on_gpu
from reference.order import crowding_distances, keys, ordered, pareto_ranks
from support import build, run, thorough

# Gene 0 names an individual. The seed decides how many scores tie, and how many are odd.
SCORES = """
param count = 1
levels = [1.0, 3.0, 20.0, 1e9][rng.integer(4)]
odd = [0.0, 0.0, 0.03, 0.3][rng.integer(4)]
allowed = rng.integer(4)

def value(gene):
    draw = rng.uniform()
    return [nan, inf, -inf][rng.integer(3)] if draw < odd else floor(gene * levels) - 1

def needs(x):
    ga.require(floor(x[6] * 4) <= allowed)

def names(pop):
    return ga.genomes(pop)[:, 0]

kind = ga.real(7, low=0, high=1)
"""

# The last scored population is the result, and a run fails if that is all NaN.
A_NUMBER = "result = ga.init(1, kind) |> ga.evaluate_population(minimize=lambda x: 0)"

ONE_OBJECTIVE = """
def score(x):
    {needs}
    return value(x[1])

old = ga.init(count, kind) |> ga.evaluate_population({direction}=score)
new = ga.init(count, kind) |> ga.evaluate_population({direction}=score)
few = ga.init(3, kind) |> ga.evaluate_population({direction}=score)
everyone = ga.concat(old, new, few)
output names = names(everyone)
output fitness = ga.fitness(everyone)
output violation = ga.violation(everyone)
output best = ga.best(old).genome[0]
output elitist = names(ga.generational_replacement(old, new, elitism=min(count, 3)))
output replaced = names(ga.generational_replacement(old, new, elitism=0))
output pairwise = names(ga.pairwise_replacement(old, new))
output steady = names(ga.steady_state_replacement(old, few))
ranked = ga.best_select(old)
output ranked = names(ranked)
output merged = names(ga.concat(ranked, new) |> ga.best_select(count=count))
output mixed = names(ga.concat(old, new) |> ga.best_select(count=count))
"""


def steady_state(key, places, children):
    places = list(places)
    for child in children:
        worst = max(places, key=lambda i: (key[i], i))
        if key[child] < key[worst]:
            places[places.index(worst)] = child
    return places


@pytest.mark.parametrize(
    ("count", "direction", "needs"),
    [(1, "minimize", ""), (5, "maximize", "needs(x)"), (17, "minimize", ""), (257, "maximize", ""),
     (1025, "minimize", "needs(x)")],
)  # fmt: skip
def test_one_objective(count, direction, needs):
    experiment = build(SCORES + ONE_OBJECTIVE.format(direction=direction, needs=needs) + A_NUMBER, count=count)
    old, new = list(range(count)), list(range(count, 2 * count))
    for seed in range(24):
        found = experiment.run(seed=seed, threads=1).outputs
        key = keys(found["fitness"] * (1 if direction == "minimize" else -1), found["violation"])
        ranked, survivors = ordered(key[:count]), ordered(key[: 2 * count])[:count]
        elites = ranked[:3]
        expected = {
            "best": ranked[0],
            "ranked": ranked,
            "elitist": elites + new[: count - len(elites)],
            "replaced": new,
            "pairwise": [a if key[a] < key[b] else b for a, b in zip(old, new, strict=True)],
            "merged": survivors,
            "mixed": survivors,
        }
        for name, indices in expected.items():
            assert_array_equal(found[name], found["names"][indices], f"{name}, seed {seed}")
        stayed = steady_state(key, old, range(2 * count, 2 * count + 3))
        assert set(found["steady"]) == set(found["names"][stayed])
        assert all(found["steady"][i] == found["names"][i] for i in stayed if i < count)


SEVERAL_OBJECTIVES = """
def costs(x):
    {needs}
    return {costs},

def gain(x):
    return value(x[5])

pop = ga.init(count, kind) |> ga.evaluate_population(minimize=costs, maximize=gain)
output names = names(pop)
output fitness = ga.fitness(pop)
output violation = ga.violation(pop)
output rank = ga.pareto_rank(pop)
output crowding = ga.crowding_distance(pop)
output survivors = names(ga.nsga2_select(pop, count=(count + 1) // 2))
"""


@pytest.mark.parametrize(
    ("objectives", "count", "needs"),
    [(2, 1, ""), (2, 17, "needs(x)"), (2, 1025, ""), (3, 2, ""), (3, 64, "needs(x)"), (3, 300, ""),
     (4, 40, ""), (5, 257, "needs(x)")],
)  # fmt: skip
def test_several_objectives(objectives, count, needs):
    costs = ", ".join(f"value(x[{gene}])" for gene in range(1, objectives))
    experiment = build(SCORES + SEVERAL_OBJECTIVES.format(costs=costs, needs=needs) + A_NUMBER, count=count)
    for seed in range(24 if count < 1000 else 10):
        found = experiment.run(seed=seed, threads=1).outputs
        costs = found["fitness"] * ([1] * (objectives - 1) + [-1])
        ranks = pareto_ranks(costs, found["violation"])
        assert_array_equal(found["rank"], ranks, f"seed {seed}")
        assert_allclose(found["crowding"], crowding_distances(costs, ranks), rtol=1e-11, err_msg=f"seed {seed}")
        survivors = np.lexsort([-found["crowding"], ranks])[: (count + 1) // 2]
        assert_array_equal(found["survivors"], found["names"][survivors])


@pytest.mark.parametrize(
    ("objectives", "needs", "islands"), [(4, "needs(x)", 1), pytest.param(7, "", 2, marks=thorough)]
)
def test_many_objectives_in_several_blocks(objectives, needs, islands):
    costs = ", ".join(f"value(x[{gene % 6}] + x[{gene // 6 + 5}] * shared)" for gene in range(objectives))
    experiment = build(f"""{SCORES}
shared = [0.0, 0.3, 100.0][rng.integer(3)]

def costs(x):
    {needs}
    return {costs}

pop = ga.init(1100, kind, islands={islands}) |> ga.evaluate_population(minimize=costs)
output fitness = ga.fitness(pop)
output violation = ga.violation(pop)
output names = names(pop)
output ranked = names(ga.nsga2_select(pop))
""")
    for seed in range(8 // islands):
        found = experiment.run(seed=seed, threads=1 + seed % 2).outputs
        parts = (np.split(found[name], islands) for name in ("fitness", "violation", "names", "ranked"))
        for costs, violation, names, ranked in zip(*parts, strict=True):
            ranks = pareto_ranks(costs, violation)
            order = np.lexsort([-crowding_distances(costs, ranks).round(10), ranks])
            assert_array_equal(ranked, names[order], f"seed {seed}")


@pytest.mark.parametrize("count", [40, pytest.param(1030, marks=thorough)])
def test_many_objectives_on_cuda(count):
    text = f"""
        def costs(x):
            return x[0], x[1], floor(x[2] * 3), x[3]
        pop = ga.init({count}, ga.real(4, low=0, high=1)) |> ga.evaluate_population(minimize=costs)
        output rank = ga.pareto_rank(pop)
    """
    assert_same(run_on_gpu(build(text, target="cuda"), seed=1), run(text, seed=1))


def test_flat_objectives_add_nothing_to_crowding():
    found = run("""
        def scores(x):
            return x[0], x[1], x[2]
        def crowding(start):
            pop = ga.init(len(start), ga.real(3, low=0, high=9), start=start)
            return ga.crowding_distance(ga.evaluate_population(pop, minimize=scores))
        output flat = crowding([[1, 1, 7], [0, 2, 7], [2, 0, 7]])
        output equal = crowding(ones((4, 3)))
    """).outputs
    assert found["flat"].tolist() == [2, np.inf, np.inf]
    assert found["equal"].tolist() == [0, 0, 0, 0]


def test_a_split_front_keeps_its_ends_in_any_order():
    experiment = build("""
        def scores(x):
            return x[0], x[1]
        points = [[0, 0], [1, 9], [2, 8], [3, 7], [9, 1]]
        shuffled = [points[i] for i in argsort(rng.uniform(size=5))]
        pop = ga.init(5, ga.real(2, low=0, high=9), start=shuffled) |> ga.evaluate_population(minimize=scores)
        output kept = ga.genomes(ga.nsga2_select(pop, count=3))
    """)
    for seed in range(30):
        assert sorted(experiment.run(seed=seed, threads=1).outputs["kept"].tolist()) == [[0, 0], [1, 9], [9, 1]]


def test_replacement_with_several_objectives_orders_old_and_new_together():
    experiment = build("""
        def scores(x):
            return x[0], x[1]
        old = ga.init(20, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=scores)
        new = ga.init(20, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=scores)
        output everyone = ga.fitness(ga.concat(old, new))
        output pairwise = ga.fitness(ga.pairwise_replacement(old, new))
        output steady = ga.fitness(ga.steady_state_replacement(old, new))
    """)
    for seed in range(10):
        found = experiment.run(seed=seed, threads=1).outputs
        costs = found["everyone"]
        ranks = pareto_ranks(costs, np.zeros(40))
        key = list(zip(ranks, -crowding_distances(costs, ranks).round(10), strict=True))
        assert_array_equal(found["pairwise"], costs[[i if key[i] < key[i + 20] else i + 20 for i in range(20)]])
        assert set(found["steady"][:, 0]) == set(costs[ordered(key)[:20], 0])


def test_an_order_from_one_branch_or_phase_is_not_used_in_another():
    experiment = build("""
        def score(x):
            return x
        pop = ga.init(40, ga.real(low=0, high=1)) |> ga.evaluate_population(minimize=score)
        first = pop
        output values = ga.fitness(first)
        picked = ga.random_select(first, count=20)
        if rng.uniform() < 0.5:
            picked = ga.best_select(first, count=20)
        output branch = ga.fitness(picked)
        output best = ga.best(first).fitness
        evolve pop for rng.integer(2):
            pop = ga.best_select(first)
        output after = ga.fitness(ga.best_select(first))
    """)
    cases = set()
    for seed in range(40):
        result = experiment.run(seed=seed, threads=1)
        ranked = np.sort(result.outputs["values"])
        assert result.outputs["best"] == ranked[0]
        assert_array_equal(result.outputs["after"], ranked)
        cases.add((result.generations, np.array_equal(result.outputs["branch"], ranked[:20])))
    assert cases == set(itertools.product((0, 1), (False, True)))


ELITIST = """
def score(x):
    needs(x)
    return nan if x[2] < odd else floor((x[1] + x[3]) * levels)

pop = ga.init(37, kind, islands={islands}) |> ga.evaluate_population(minimize=score)
evolve pop for 6:
    mothers = ga.tournament_select(pop, size=3)
    children = ga.uniform_crossover(mothers, ga.tournament_select(pop, size=2, unlike=mothers))
    pop = ga.concat(pop, ga.evaluate_population(children, minimize=score)) |> ga.best_select(count=37){afterwards}
"""


@pytest.mark.parametrize("islands", [1, 3])
def test_tournaments_among_sorted_survivors_pick_as_any_others(islands):
    # Keeping everyone as an elite changes nothing, but hides that the survivors are sorted.
    hidden = "\n    pop = ga.generational_replacement(pop, pop, elitism=37)"
    known, unknown = (build(SCORES + ELITIST.format(islands=islands, afterwards=end)) for end in ("", hidden))
    for seed in range(12):
        assert known.run(seed=seed, threads=1).digest == unknown.run(seed=seed, threads=1).digest, f"seed {seed}"

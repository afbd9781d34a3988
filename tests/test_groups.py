"""Scoring individuals in groups, from one population or from several."""

import numpy as np
import pytest
from benchmarks import pack

import evofuse
from evofuse.tools.report import run as report
from ptx.compare import assert_same, run_on_gpu
from support import build, run, thorough

# Individual i holds 16 ** i, so the sum over a group spells out who was in it.
SEATING = """
def numbered(count, first):
    return ga.init(count, ga.real(2, low=0, high=2.0**60), start=[[16.0 ** (first + i), i] for i in range(count)])

def meet(a, b):
    return [b[0]] * 2, sum(a[:, 0])

few = numbered(7, 0)
output once = ga.fitness(ga.evaluate_groups(few, size=3, minimize=lambda group: [sum(group[:, 0])] * 3))
output own = ga.fitness(ga.evaluate_groups(few, size=3, rounds=5, minimize=lambda group: group[:, 1]))
output seats = ga.fitness(ga.evaluate_groups(few, size=3, rounds=3000, minimize=lambda group: arange(3)))
a, b = ga.evaluate_groups(numbered(6, 0), numbered(2, 6), size=(2, None), maximize=meet)
output met = ga.fitness(a), ga.fitness(b)
output evaluations = ga.evaluations()
"""


def digits(number):
    return np.array([int(digit, 16) for digit in f"{int(number):08x}"[::-1]])


@pytest.fixture(scope="module")
def seatings():
    program = build(SEATING)
    return [program.run(seed=seed, threads=1).outputs for seed in range(6)]


def test_each_gets_the_mean_of_its_own_scores(seatings):
    for outputs in seatings:
        assert outputs["own"].tolist() == list(range(7))
        assert outputs["evaluations"] == 9 + 5 * 9 + 3000 * 9 + 9


def test_a_size_that_does_not_divide_seats_some_twice(seatings):
    for outputs in seatings:
        met = np.array([digits(2 * score)[:7] for score in outputs["once"]])  # Twice the share of one's groups.
        assert (met.diagonal() == 2).all() and (met.sum(axis=1) == 6).all()
        assert ((met > 0) == (met.T > 0)).all()
        assert sorted((met == 1).any(axis=1)) == [False] * 5 + [True] * 2
    assert len({tuple(outputs["once"]) for outputs in seatings}) > len(seatings) / 2


def test_no_one_is_favoured_with_a_seat(seatings):
    np.testing.assert_allclose(seatings[0]["seats"], 1, atol=0.06)


def test_the_smaller_population_meets_all_of_the_larger(seatings):
    for of_a, of_b in (outputs["met"] for outputs in seatings):
        for number, score in enumerate(of_b):
            rivals = of_a == 16.0 ** (6 + number)
            assert rivals.sum() in (2, 4)
            assert score == (16.0 ** np.arange(6))[rivals].sum() / (rivals.sum() / 2)


# The value of this game is 0, and its only saddle point is at x = 0.3 and y = 7.
SADDLE = """
import numpy as np

param generations = 40
param centre = 0.3

def game(x, y):
    loss = (x[0] - centre) ** 2 - (y.level - 7) ** 2 / 100 + (x[0] - centre) * (y.level - 7) / 20
    return loss, -loss

def breed(pop):
    return ga.tournament_select(pop, size=3) |> ga.mutate()

xs = ga.init(40, ga.real(1, low=-1, high=1))
ys = ga.init(25, ga.record(level=ga.integer(low=0, high=20), spare=ga.binary(3)))
xs, ys = ga.evaluate_groups(xs, ys, rounds=8, minimize=game)

evolve xs for generations:
    young, ys = ga.evaluate_groups(breed(xs), breed(ys), rounds=8, minimize=game)
    xs = ga.generational_replacement(xs, young, elitism=2)

output x = np.median(ga.genomes(xs))
output y = np.median(ga.genomes(ys).level)
"""


def test_two_populations_find_the_saddle_point_of_their_game():
    program = build(SADDLE)
    for seed in range(4):
        result = program.run(seed=seed, threads=1)
        assert abs(result.outputs["x"] - 0.3) < 0.05 and result.outputs["y"] == 7
        assert result.best.fitness == result.population.fitness.min() > result.history["best"].min()


def test_elites_are_scored_again_and_islands_keep_apart():
    result = run("""
        def score(pop):
            return ga.evaluate_groups(pop, size=2, maximize=lambda pair: pair[::-1, 0] - 10 * generation)

        pop = score(ga.init(5, ga.real(1, low=0, high=1), islands=3))
        evolve pop for 12:
            pop = ga.generational_replacement(pop, score(ga.best_select(pop, count=1)[[0] * 5]), elitism=1)
        output genes = ga.genomes(pop)[:, 0]
    """)
    assert len(set(result.outputs["genes"])) == 3
    np.testing.assert_allclose(result.population.fitness, result.outputs["genes"] - 120)


MEETING = """
param meet = python()
{}
a, b = ga.init(7, ga.real(2, low=0, high=1)), ga.init(4, ga.integer(3, low=0, high=9))
a, b = ga.evaluate_groups(a, b, size=(2, None), rounds=2, maximize=meet)
evolve a for 3:
    a, b = ga.evaluate_groups(ga.mutate(a), b, size=(2, None), rounds=2, maximize=meet)
output of_b = ga.fitness(b)
"""
MEET = "lambda pair, one: ([pair[0][0] * one[0], pair[1][1] - pair[0][0]], one[2] + pair[1][0])"


def test_a_python_function_scores_as_the_compiled_one_does():
    in_python = evofuse.compile(MEETING.format(""), meet=eval(MEET)).run(seed=3, threads=1)
    assert_same(in_python, run(MEETING.format(f"meet = {MEET}").replace("param meet = python()", ""), seed=3))


@thorough
def test_every_way_of_running_agrees(tmp_path):
    expected = run(SADDLE, generations=6)
    assert_same(run(SADDLE, generations=6, threads=2, fuse=False), expected)
    assert_same(run_on_gpu(build(SADDLE, generations=6, target="cuda"), seed=0), expected)
    evofuse.compile(SADDLE, generations=3).run(seed=0, threads=1, out=tmp_path / "run")
    assert evofuse.resume(tmp_path / "run", generations=6).digest == expected.digest
    with pytest.warns(RuntimeWarning, match="scored again"):
        assert evofuse.resume(tmp_path / "run", generations=40, centre=-0.5).outputs["x"] < 0


@thorough
def test_networks_that_grow_can_be_members():
    result = run("""
        def echo(group):
            return [nn.forward(group[(i + 1) % 3], [1.0])[0] * 0 + nn.forward(group[i], [0.5])[0] for i in range(3)]

        pop = ga.init(10, nn.neat(1, 1)) |> ga.evaluate_groups(size=3, maximize=echo)
        evolve pop for 8:
            pop = ga.mutate(pop) |> ga.evaluate_groups(size=3, maximize=echo)
        output alone = ga.fitness(ga.evaluate_population(pop, maximize=lambda one: nn.forward(one, [0.5])[0]))
    """)
    assert result.population.fitness.tolist() == result.outputs["alone"].tolist()


def test_a_list_of_cars_drives_as_single_ones_do():
    outputs = run(f"""
        track = physics.track(path("{pack.EXAMPLE.parent / "data" / "harbour.csv"}"))
        cars, car = physics.init_car(track, at=[0, -30, 500]), physics.init_car(track, at=-30)
        for _ in range(100):
            car = physics.car_update(car, track, 0, 1)
            for i in range(2):
                cars[i] = physics.car_update(cars[i], track, 0, i)
        pop = ga.init(2, ga.binary(1)) |> ga.evaluate_population(maximize=sum)
        output together = [one.progress for one in cars], cars.speed
        output alone = [0, car.progress, 0], [0, car.speed, 0]
    """).outputs
    np.testing.assert_array_equal(outputs["together"], outputs["alone"])
    assert outputs["alone"][0][1] > 50


@thorough
def test_cars_see_and_hit_one_another():
    source = """
        from pack_race import collide, look, track

        apart, touching = physics.init_car(track, at=[0, 20]), physics.init_car(track, at=[0, 2])
        touching[0], touching[1] = touching[0].replace(speed=30), touching[1].replace(speed=10)
        collide(touching, 0, 1)
        pop = ga.init(2, ga.binary(1)) |> ga.evaluate_population(maximize=sum)
        output ahead = look(apart, 0)[3], look(apart, 1)[3]
        output after = touching.x[1] - touching.x[0], *touching.speed
    """
    outputs = run(source, file=pack.EXAMPLE.with_name("test.ga")).outputs
    assert outputs["ahead"] == pytest.approx([(20 - 1.5) / 50, 1], rel=1e-3)
    assert outputs["after"] == pytest.approx([3, 10, 10], rel=1e-3)


@thorough
def test_the_report_replays_the_whole_pack(tmp_path):
    evofuse.compile(pack.EXAMPLE, population=32, generations=20, steps=200).run(seed=1, threads=1, out=tmp_path / "run")
    content = report.content(tmp_path / "run", (), 600)
    first, *_, last = content["champions"]
    assert content["verified"] and last["generation"] == 20 and sum(last["replayed"]) > sum(first["replayed"])
    assert len(last["drives"]) == 4
    for drive, score in zip(last["drives"], last["replayed"], strict=True):
        assert np.hypot(np.diff(drive["x"]), np.diff(drive["y"])).sum() == pytest.approx(score + 12, abs=30)


@thorough
def test_cars_bred_in_a_pack_beat_cars_bred_alone():
    assert sum(pack.share_ahead(ends) > 0.5 for ends in pack.races(range(5))) >= 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("maximize=lambda g: g[:, 0]", "how many individuals"),
        ("size=7, maximize=lambda g: g[:, 0]", "group of 7 cannot be drawn"),
        ("size=2", "which way is better"),
        ("size=2, rounds=0, maximize=lambda g: g[:, 0]", "`rounds`"),
        ("size=2, maximize=lambda g: 1", "a score for each of the 2 members"),
        ("size=2, maximize=lambda g: g[0]", "a score for each of the 2 members"),
        ("size=2, maximize=lambda g: [ga.require(g[0, 0] <= 1), g[:, 0]][1]", "which member"),
        ("pop, maximize=lambda a, b: 1", "each of the 2 populations"),
        ("pop, size=(1, 2, 3), maximize=lambda a, b: 1", "one for each population"),
        ("2, maximize=lambda g: g[:, 0]", "must be a population"),
    ],
)
def test_wrong_use_is_refused(arguments, message):
    with pytest.raises(evofuse.UserError, match=message):
        evofuse.check(f"pop = ga.init(6, ga.real(3, low=0, high=1))\nscored = ga.evaluate_groups(pop, {arguments})\n")

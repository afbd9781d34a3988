"""Values and populations that pass from one kernel, branch or phase to another."""

import numpy as np
import pytest

from evofuse_runtime.errors import UserError
from support import build, run


def test_a_nested_branch_is_not_tested_unless_it_is_reached():
    result = run("""
        def total(x):
            return sum(x)
        pop = ga.init(3000, ga.integer(30, 2, 2)) |> ga.evaluate_population(minimize=total)
        inner = 0
        evolve pop for 9:
            if generation > 5:
                if generation % ga.best(pop).genome[0] == 0:
                    pop = ga.mutate(pop) |> ga.evaluate_population(minimize=total)
                    inner += generation
        output inner = inner
    """)
    assert (result.outputs["inner"], result.evaluations) == (6 + 8, 3 * 3000)


def test_no_row_is_reused_while_a_population_still_refers_to_it():
    result = run("""
        def f(x):
            return sum(x * x)
        def stale(p):
            return max(abs(sum(ga.genomes(p) ** 2, axis=1) - ga.fitness(p)))
        first = ga.init(17, ga.real(3, -1, 1)) |> ga.evaluate_population(minimize=f)
        pop, old, worst = first, first, 0.0
        evolve pop for 9:
            keep = pop
            if generation == 3:
                pop, old = old, pop
            else:
                pop = ga.gaussian_mutate(pop, rate=1, std=0.1) |> ga.evaluate_population(minimize=f)
            worst = max(worst, stale(old))
            stop when generation == 7
            old = keep
        late = ga.gaussian_mutate(old, rate=1, std=0.1) |> ga.evaluate_population(minimize=f)
        output stale = [worst, stale(first), stale(pop), stale(old), stale(late)]
    """)
    np.testing.assert_allclose(result.outputs["stale"], 0, atol=1e-12)


def test_populations_change_places_in_a_loop_that_is_not_unrolled():
    outputs = run("""
        def one(x):
            return 1.0
        def ten(x):
            return 10.0
        ones = ga.init(5, ga.real(3, 0, 1)) |> ga.evaluate_population(minimize=one)
        tens = ones |> ga.evaluate_population(minimize=ten)
        a, b, passes = ones, tens, 0
        while passes < 3:
            a, b = b, a
            passes += 1
        newer, older = ones, ones
        for _ in range(passes - 2):
            older = newer
            newer = tens
        output alternating = [ga.best(tens if i % 2 else ones).fitness for i in range(20)]
        output swapped = [ga.best(a).fitness, ga.best(b).fitness]
        output lagged = [ga.best(newer).fitness, ga.best(older).fitness]
    """).outputs
    assert list(outputs["swapped"]) == list(outputs["lagged"]) == [10, 1]
    assert list(outputs["alternating"]) == [1, 10] * 10


@pytest.mark.parametrize("otherwise", ["chosen = b", "pass"])
def test_a_function_cannot_choose_between_populations(otherwise):
    with pytest.raises(UserError, match="cannot choose between populations"):
        run(f"""
            a, b = ga.init(5, ga.real(3, 0, 1)), ga.init(5, ga.real(3, 0, 1))
            def f(x):
                if x[0] > 0.5:
                    chosen = a
                else:
                    {otherwise}
                return sum(ga.genomes(chosen))
            scored = a |> ga.evaluate_population(minimize=f)
        """)


def test_fusion_does_not_move_a_function_past_a_write_through_a_view():
    outputs = run("""
        table = zeros((2, 40))
        part = reshape(table[1], (2, 20))
        def shifted(x):
            return x + table[1, int(x[0])]
        def total(x):
            return sum(x)
        children = ga.init(1, ga.real(3, 0, 10), start=[0, 0, 0]) |> ga.map(shifted)
        part[0, 0] = 5
        output fitness = ga.fitness(children |> ga.evaluate_population(minimize=total))[0]
        output written = table[1, 0]
    """).outputs
    assert outputs == {"fitness": 0, "written": 5}


def test_an_operator_does_not_use_a_setting_that_has_left_its_range():
    with pytest.raises(UserError, match="`survival` must be from 0 to 1, but is 1000000"):
        run("""
            def f(network):
                return 1.0
            pop = ga.init(4, nn.neat(2, 1, "tanh")) |> ga.evaluate_population(maximize=f)
            evolve pop for 2:
                mothers, _ = ga.species_select(ga.speciate(pop, threshold=3.0), survival=generation * 1e6)
                pop = mothers |> ga.evaluate_population(maximize=f)
        """)


def test_a_long_map_of_run_time_length_is_shared_out_in_tiles():
    lines = [
        "param n = 3",
        "v = arange(100000) * 0.5",
        "v[1:n] = sqrt(arange(100000)[1:n])",
        "m = zeros((20000, 5))",
        "m[: n // 5] = sqrt(arange(100000).reshape(20000, 5)[: n // 5])",
        "output v = v",
        "output m = m",
    ]
    experiment = build("\n".join(lines))
    launches = [launch for phase in experiment.manifest.launches.values() for launch in phase]
    assert {3, 5} <= {launch.span.line for launch in launches if 1 < launch.items < 1000}
    for n in (0, 2, 2049, 77777, 100000):
        v, m, roots = np.arange(100000) * 0.5, np.zeros((20000, 5)), np.sqrt(np.arange(100000))
        v[1:n], m[: n // 5] = roots[1:n], roots.reshape(20000, 5)[: n // 5]
        outputs = experiment.run(params={"n": n}, threads=2).outputs
        assert np.array_equal(outputs["v"], v)
        assert np.array_equal(outputs["m"], m)

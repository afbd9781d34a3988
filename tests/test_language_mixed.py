"""A function that mixes containers and library modules is one function wherever it is used, on both targets."""

import numpy as np
import pytest

from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, run_on_gpu
from support import build

FUNCTION = """
import numpy as np
import heapq
from collections import Counter
from scipy.special import erf

def cost(x):
    word = "".join("ACGT"[g] for g in x)
    bins, heap = [], []
    for g in x:
        for b in bins:
            if sum(b) + g <= 4:
                b.append(g)
                break
        else:
            bins.append([g])
        heapq.heappush(heap, g * 0.5)
    spectrum = np.abs(np.fft.rfft(x * 1.0))
    counts = len(bins) + word.count("GC") + max(Counter(x).values())
    return counts + erf(np.median(spectrum)) - heapq.heappop(heap)
"""
PIPELINE = """
pop = ga.init(8, ga.integer(8, low=0, high=3)) |> ga.evaluate_population(minimize=cost)
evolve pop for 1:
    pop = ga.generational_replacement(pop, ga.mutate(pop) |> ga.evaluate_population(minimize=cost), elitism=1)
"""


def test_scores_are_pythons_and_comparable_on_both_targets():
    program, python = build(FUNCTION + PIPELINE), {}
    exec(FUNCTION, python)
    result = program.run(seed=1, threads=1)
    assert result.evaluations == 16  # None is scored again.
    individuals = result.population.individuals()
    expected = [python["cost"](one.genome) for one in individuals]
    np.testing.assert_allclose([one.fitness for one in individuals], expected, rtol=1e-12)
    assert_same(run_on_gpu(build(FUNCTION + PIPELINE, target="cuda"), seed=1), result)


def test_a_loop_over_unlike_items_sees_a_replaced_one_and_refuses_a_new_one():
    text = """
        layers, total = [], 0
        layers.append(ones(2))
        layers.append(ones((3, 1)))
        for layer in layers:
            total += sum(layer)
            {}
        output total = total
    """
    assert build(text.format("layers[1] = full(3, 5.0)")).run().outputs["total"] == 17
    with pytest.raises(UserError, match="resized while a loop goes through it"):
        build(text.format("layers.append(ones(4))"))

"""Numeric genomes as matrices of floats."""

import numpy as np
import pytest

from evofuse_runtime.errors import UserError
from support import run

MANY = ", ".join(f"x{n}=ga.real(2, low=0, high={n + 1}), k{n}=ga.integer(low=-{n}, high=9)" for n in range(5))


def test_a_record_is_its_fields_in_order():
    outputs = run(f"""
        genome = ga.record({MANY}, big=ga.integer(low=0, high=2**53 - 1), net=nn.mlp([1, 1]))
        pop = ga.init(6, genome) |> ga.evaluate_population(minimize=lambda r: 0)
        output fields = ga.genomes(pop)
        output matrix = ga.flatten(pop)
        output again = ga.flatten(ga.unflatten(genome, ga.flatten(pop)))
        output facts = genome.size, genome.low, genome.high, genome.is_integer, genome.is_numeric
    """).outputs
    np.testing.assert_array_equal(outputs["matrix"], np.column_stack(list(outputs["fields"].values())))
    np.testing.assert_array_equal(outputs["again"], outputs["matrix"])
    size, low, high, is_integer, is_numeric = outputs["facts"]
    assert size == 18 and is_numeric
    assert low.tolist() == [bound for n in range(5) for bound in (0, 0, -n)] + [0, -np.inf, -np.inf]
    assert high.tolist() == [bound for n in range(5) for bound in (n + 1, n + 1, 9)] + [2**53 - 1, np.inf, np.inf]
    assert is_integer.tolist() == [False, False, True] * 5 + [True, False, False]


def test_rows_are_rounded_and_clipped_in_the_loop():
    result = run("""
        genome = ga.integer(3, low=0, high=[5, 5, 2**53 - 1])
        pop = ga.unflatten(genome, [[0, 5, 2**53 - 6], [0, 0, 0]]) |> ga.evaluate_population(minimize=sum)
        evolve pop for 3:
            pop = ga.unflatten(genome, ga.flatten(pop) + [1.6, -inf, 1]) |> ga.evaluate_population(minimize=sum)
        output genomes = ga.genomes(pop)
    """)
    assert result.outputs["genomes"].tolist() == [[5, 0, 2**53 - 3], [5, 0, 3]]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("ga.flatten(ga.init(2, ga.permutation(3)))", "needs a numeric genome"),
        ("ga.binary(3).low", "needs a numeric genome"),
        ("ga.unflatten(ga.real(3, low=0, high=1), zeros((3, 2)))", "rows of 3 genes"),
        ("ga.flatten(ga.unflatten(ga.integer(2, low=0, high=1), [0, nan]))", "gene 1 given to `ga.unflatten` is NaN"),
    ],
)
def test_refusals(value, message):
    with pytest.raises(UserError, match=message):
        run(f"pop = ga.init(2, ga.binary(2)) |> ga.evaluate_population(minimize=sum)\noutput x = {value}\n")

"""Draws of float32, and long arrays that are neither stored twice nor left to one warp."""

import numpy as np
import pytest
from scipy import stats

from evofuse_runtime.errors import UserError
from support import build, run

MAP = """
param genes = 5001
pop = ga.init(4, ga.real(genes, low=-4, high=4, dtype={dtype}))
children = ga.map(pop, lambda x: {child}) |> ga.evaluate_population(minimize=lambda x: sum(x * x))
output parents = ga.genomes(pop)
output children = ga.genomes(children)
output fitness = ga.fitness(children)
"""


def test_float32_draws_follow_their_distributions_and_no_word_is_used_twice():
    outputs = run("""
    pop = ga.init(2, ga.real(1)) |> ga.evaluate_population(minimize=sum)
    output normal = rng.normal(1, 2, size=20_001, dtype=float32)
    output uniform = rng.uniform(-1, zeros(20_000) + 3, dtype=float32)
    output default = rng.normal(size=3)
    """).outputs
    assert [outputs[name].dtype for name in ("normal", "uniform", "default")] == ["float32", "float32", "float64"]
    for name, reference in (("normal", stats.norm(1, 2)), ("uniform", stats.uniform(-1, 4))):
        assert stats.kstest(outputs[name], reference.cdf).pvalue > 0.01
        quarters = np.resize(outputs[name], (4, -(-len(outputs[name]) // 4)))
        assert np.abs(np.corrcoef(quarters) - np.eye(4)).max() < 0.05


def test_a_draw_is_a_float():
    with pytest.raises(UserError, match="float32 or float64"):
        build(MAP.format(dtype="float32", child="rng.normal(size=genes, dtype=int64)"))


def test_a_map_over_float32_genes_draws_float32():
    found, expected = (
        run(MAP.format(dtype="float32", child=f"x + rng.normal(size=genes{more})"), genes=9).outputs["children"]
        for more in ("", ", dtype=float32")
    )
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_long_child_is_drawn_straight_into_its_row(dtype):
    draws = [f"rng.normal(size=genes, key={key}, dtype={dtype})" for key in (1, 2)]
    stored = f"output noise = array([{', '.join(draws)}])"
    outputs = run(MAP.format(dtype=dtype, child=f"x[::-1] + {draws[0]} * {draws[1]}") + stored).outputs
    expected = np.clip(outputs["parents"][:, ::-1] + outputs["noise"][0] * outputs["noise"][1], -4, 4)
    np.testing.assert_array_equal(outputs["children"], expected)
    np.testing.assert_allclose(outputs["fitness"], (expected**2).sum(axis=1), rtol=1e-5)


def test_a_long_child_needs_no_scratch():
    text = MAP.format(dtype="float32", child="x + 0.1 * rng.normal(size=genes)")
    assert build(text, target="cuda", genes=100_000).manifest.scratch_bytes < 100_000

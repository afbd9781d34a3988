"""Draws of float32, and long arrays that are neither stored twice nor left to one warp."""

import textwrap

import numpy as np
import pytest
from scipy import stats

from evofuse_runtime.errors import UserError
from ptx.compare import assert_same, run_on_gpu
from support import build, run, thorough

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


def test_a_long_child_that_is_changed_in_steps_is_right():
    text = """
    def child(x):
        y = x[::-1] * 2
        y[1:] += y[:-1].copy()
        return y
    """
    outputs = run(textwrap.dedent(text) + MAP.format(dtype="float64", child="child(x)")).outputs
    doubled = outputs["parents"][:, ::-1] * 2
    expected = doubled + np.pad(doubled[:, :-1], [(0, 0), (1, 0)])
    np.testing.assert_array_equal(outputs["children"], np.clip(expected, -4, 4))


def test_a_long_child_with_nan_is_a_fault():
    with pytest.raises(UserError, match="gene 4000 from this function is NaN"):
        run(MAP.format(dtype="float32", child="where(arange(genes) == 4000, nan, x + rng.normal(size=genes))"))


def launches_like_the_cpu(text, **params):
    on_gpu = build(text, target="cuda", **params)
    expected = run(text, seed=2, **params)
    assert_same(run_on_gpu(on_gpu, seed=2), expected)
    assert on_gpu.manifest.scratch_bytes < 2 * 20_003
    return [launch for phase in on_gpu.manifest.launches.values() for launch in phase]


def test_a_long_genome_gets_a_block_and_a_copy_of_it_the_grid():
    launches = launches_like_the_cpu(MAP.format(dtype="float32", child="x + rng.normal(size=genes)"), genes=20_003)
    assert any(launch.items == 4 and launch.item_width > 32 for launch in launches)
    assert any(launch.items > 4 * 8 and launch.item_width == 32 for launch in launches)


def test_a_huge_matrix_is_computed_where_a_product_reads_it():
    text = """
    pop = ga.init(37, ga.integer(30_001, low=0, high=9)) |> ga.evaluate_population(minimize=lambda x: x[0])
    output genomes = ga.genomes(ga.best_select(pop))
    output product = arange(37) @ (ga.genomes(ga.best_select(pop)) - arange(30_001))
    """
    experiment = build(text)
    outputs = experiment.run(seed=1, threads=1).outputs
    np.testing.assert_array_equal(outputs["product"], np.arange(37) @ (outputs["genomes"] - np.arange(30_001)))
    assert sum(slot.length >= 37 * 30_001 for slot in experiment.manifest.buffers.values()) == 2  # Pool and output.


def test_a_huge_matrix_keeps_what_its_source_held():
    outputs = run("""
    pop = ga.init(2, ga.real(1)) |> ga.evaluate_population(minimize=sum)
    row = rng.integer(9, size=2**15)
    output first = row.copy()
    matrix = arange(32)[:, None] * row
    row[:] = 0
    output product = arange(32) @ matrix
    """).outputs
    np.testing.assert_array_equal(outputs["product"], (np.arange(32) ** 2).sum() * outputs["first"])


@pytest.mark.parametrize(
    ("product", "threads"),
    [
        ("a[:, :9] @ b[:9]", 66 * 257),
        pytest.param("b.T @ b", 129 * 129, marks=thorough),
        pytest.param("a[:n, :n] @ b.T[:, :n].T", None, marks=thorough),
        pytest.param("a @ a.T", 131 * 131, marks=thorough),
        pytest.param("b.T @ a.T[:, :17]", None, marks=thorough),
        pytest.param("a.reshape(3, 87, 67) @ b", None, marks=thorough),
        pytest.param("a[0] @ (rng.normal(size=(67, 1)) + arange(16_001))", 16_001, marks=thorough),
    ],
)
def test_a_gpu_multiplies_in_tiles(product, threads):
    launches = launches_like_the_cpu(f"""
    param n = 41
    pop = ga.init(2, ga.real(1)) |> ga.evaluate_population(minimize=sum)
    a, b = rng.normal(size=(261, 67), dtype=float32), rng.normal(size=(67, 513), dtype=float32)
    output product = {product}
    """)
    assert threads is None or threads in [launch.items for launch in launches]


@thorough
def test_a_long_genome_is_bred_by_a_block():
    text = """
    def score(pop):
        return ga.evaluate_population(pop, minimize=lambda x: sum(x * x))
    pop = score(ga.init(4, ga.real(60_003, low=-5, high=5, dtype=float32)))
    evolve pop for 2:
        children = ga.uniform_crossover(ga.tournament_select(pop), ga.tournament_select(pop))
        pop = score(ga.gaussian_mutate(children, rate=0.1, std=0.1))
    """
    on_gpu = build(text, target="cuda")
    assert_same(run_on_gpu(on_gpu, seed=2), run(text, seed=2))
    assert any(launch.items == 4 and launch.item_width > 32 for launch in on_gpu.manifest.launches["step"])

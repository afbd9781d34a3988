"""Scans, sorts and masks give one result, wherever they stand and whichever algorithm the pass takes."""

import re
import textwrap

import numpy as np
import pytest

import evofuse_dialects
from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source
from evofuse_dialects.mlir import ir
from ptx.compare import run_on_gpu
from support import build

MILLION = """
x = rng.normal(size=1000000)
output ordered = sort(x)
output order = argsort(x)
output sums = cumsum(x)
output first = x[x > 0][0]
"""


def awkward(*shape, dtype=np.float64):
    """Numbers with ties, zeros of both signs, infinities, and NaN of both signs."""
    random = np.random.default_rng(shape)
    special = random.choice([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1.5, -1.5], shape)
    return np.where(random.random(shape) < 0.3, special, random.normal(size=shape)).astype(dtype)


def clusters(size):
    """Two lines. In the second, each number's leading bits are those of `size - 1` others, which fall."""
    x = awkward(2, 132_000)
    centres = np.random.default_rng(size).permutation(132_000 // size) + 1.0
    x[1] = (centres[:, None] + np.arange(size)[::-1] * 1e-10).ravel()
    x[1, 0] = -np.inf
    return x


def assert_same_bits(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(*(np.ascontiguousarray(x).view(f"u{x.itemsize}") for x in (found, expected)))


def blocked_cumsum(x):
    blocks, before = [np.cumsum(x[start : start + 1024]) for start in range(0, len(x), 1024)], 0.0
    for block in blocks:
        block += before
        before = block[-1]
    return np.concatenate(blocks)


def given(x, text, **options):
    return build(
        'param numbers = path("x.npy")\nx = data.array(numbers)\n' + textwrap.dedent(text), numbers=x, **options
    )


def inside(expression):
    """The same work in a parallel loop, where it is one thread's. Fewer rows would be unrolled."""
    return f"array([{expression} for row in range(5)])"


def test_the_ops_stay_until_their_pass():
    text = """
    pop = ga.init(64, ga.real(8, low=0, high=1), islands=4)
    pop = ga.evaluate_population(pop, minimize=lambda x: cumsum(sort(x))[3])
    evolve pop for 2:
        children = ga.gaussian_mutate(ga.rank_select(pop), rate=0.5, std=0.1)
        pop = ga.evaluate_population(children, minimize=lambda x: sum(x[x > 0]))
    """
    taken = pipeline.snapshots(Source("test.ga", textwrap.dedent(text)), {}, Options(), until="vector")
    texts = {snapshot.stage or snapshot.name: snapshot.text for snapshot in taken}
    pattern = r"kernel\.(scan|sort|argsort|top_k|compact)\b"
    assert set(re.findall(pattern, texts["graph"])) == {"scan", "sort", "compact"}
    assert set(re.findall(pattern, texts["linalg"])) == {"scan", "sort", "argsort", "top_k", "compact"}
    assert re.search(r"kernel\.argsort.*lines = 4", texts["linalg"])
    assert not re.findall(pattern, texts["schedule-collectives"])


@pytest.mark.parametrize(
    ("name", "types", "lines", "message"),
    [
        ("scan", ("8xf64", "8xf32"), 1, "one type"),
        ("scan", ("8xf64", "8xf64"), 3, "3 lines of 2"),
        ("sort", ("8xi8", "8xi8"), 1, "`source` must be"),
        ("compact", ("8xi8", "8xi32", "1xi32"), 2, "`counts` must hold 2 lines"),
    ],
)
def test_wrong_operands_are_refused(name, types, lines, message):
    memrefs = [f"memref<{kind}>" for kind in types]
    names = [f"%x{number}" for number in range(len(types))]
    arguments = ", ".join(map(": ".join, zip(names, memrefs, strict=True)))
    op = f'"kernel.{name}"({", ".join(names)}) {{lines = {lines}}} : ({", ".join(memrefs)}) -> ()'
    with evofuse_dialects.context(), pytest.raises(ir.MLIRError, match=message):
        ir.Module.parse(f"func.func @f({arguments}) {{ {op}\n return }}")


@pytest.mark.parametrize(("target", "items"), [("cpu", 60), ("cuda", 900)])
def test_a_million_elements_are_shared_out(target, items):
    launches = build(MILLION, target=target).manifest.launches["setup"]
    for line in range(3, 7):
        assert max(launch.items for launch in launches if launch.span and launch.span.line == line) >= items


@pytest.mark.parametrize(
    "x",
    [awkward(2, 1500), awkward(2, 140_000), awkward(1, 132_000, dtype=np.float32), clusters(5), clusters(12)],
    ids=["merges", "digits", "float32 digits", "small clusters", "large clusters"],
)
def test_long_lines_between_generations(x):
    text = f"""
    param k = 0
    output ordered = sort(float{8 * x.itemsize}(x))
    output order = argsort(float{8 * x.itemsize}(x))
    output part = sort(x[0, :k])[arange(1000) * (k // 1000)]
    output picked = x[x > 0.5][-200:][arange(200)]
    """
    k = x.shape[1] - 321
    outputs = given(x, text, k=k).run(threads=3).outputs
    assert_same_bits(outputs["ordered"], np.sort(x, kind="stable"))
    assert_same_bits(outputs["order"], np.argsort(x, kind="stable"))
    np.testing.assert_array_equal(outputs["part"], np.sort(x[0, :k])[np.arange(1000) * (k // 1000)])
    np.testing.assert_array_equal(outputs["picked"], x[x > 0.5][-200:])


def test_long_lines_of_integers():
    x = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 135_000)
    x[:2] = -(2**63), 2**63 - 1
    outputs = given(x, "output ordered = sort(x)\noutput sums = cumsum(x)").run(threads=2).outputs
    assert_same_bits(outputs["ordered"], np.sort(x))
    assert_same_bits(outputs["sums"], np.cumsum(x))


def test_a_store_through_a_long_mask_reads_the_old_values():
    x = np.random.default_rng(2).normal(size=20_000)
    text = """
    y = x.copy()
    y[y > 0] = y[::-1][y > 0]
    y[y < -1] = 0
    output changed = y
    """
    expected = np.where(x > 0, x[::-1], x)
    assert_same_bits(given(x, text).run(threads=2).outputs["changed"], np.where(expected < -1, 0, expected))


@pytest.mark.parametrize("lengths", [(1, 5, 8, 9), (33, 64, 100), (1000, 4100)])
def test_lines_of_one_thread(lengths):
    x = awkward(5, max(lengths))
    lines = [f"output {name}{n} = {inside(f'{name}(x[row, :{n}])')}" for n in lengths for name in ("sort", "argsort")]
    outputs = given(x, "\n".join(lines)).run().outputs
    for n in lengths:
        assert_same_bits(outputs[f"sort{n}"], np.sort(x[:, :n], kind="stable"))
        assert_same_bits(outputs[f"argsort{n}"], np.argsort(x[:, :n], kind="stable"))


def test_each_individual_sorts_a_length_of_its_own():
    text = """
    def score(x):
        kept = x[x > 0.4]
        return sum(sort(kept) * arange(70)[:len(kept)]) + sum(argsort(kept) * kept) + sum(cumsum(kept))

    pop = ga.init(50, ga.real(70, low=0, high=1)) |> ga.evaluate_population(minimize=score)
    output genomes = ga.genomes(pop)
    output fitness = ga.fitness(pop)
    """
    outputs = build(text).run().outputs
    rows = [row[row > 0.4].astype(float) for row in outputs["genomes"]]
    expected = [np.sort(x) @ np.arange(len(x)) + np.argsort(x) @ x + np.cumsum(x).sum() for x in rows]
    np.testing.assert_allclose(outputs["fitness"], expected, rtol=1e-5)


def test_a_scan_has_the_same_bits_wherever_it_stands():
    x = np.random.default_rng(1).normal(size=(5, 2200))
    text = f"""
    param k = 0
    output together = cumsum(x, axis=1)
    output across = cumsum(x.T, axis=0).T
    output alone = {inside("cumsum(x[row])")}
    output part = cumsum(x[:k - 2098, :k], axis=1)[-1, -1]
    """
    expected = np.array([blocked_cumsum(row) for row in x])
    on_cpu = given(x, text, k=2100).run(threads=2)
    for outputs in (on_cpu.outputs, run_on_gpu(given(x, text, k=2100, target="cuda")).outputs):
        for name in ("together", "across", "alone"):
            assert_same_bits(outputs[name], expected)
        assert outputs["part"] == expected[1, 2099]


def test_cuda_sorts_and_masks():
    x = awkward(5, 300)
    text = f"""
    output ordered = sort(x)
    output alone = {inside("sort(x[row, :50])")}
    output order = {inside("argsort(x[row, :50])")}
    output picked = x[x > 0][arange(200)]
    output counts = cumsum(x > 0)
    """
    outputs = run_on_gpu(given(x, text, target="cuda")).outputs
    assert_same_bits(outputs["ordered"], np.sort(x, kind="stable"))
    assert_same_bits(outputs["alone"], np.sort(x[:, :50], kind="stable"))
    assert_same_bits(outputs["order"], np.argsort(x[:, :50], kind="stable"))
    assert_same_bits(outputs["picked"], x[x > 0][:200])
    assert_same_bits(outputs["counts"], np.cumsum(x > 0))

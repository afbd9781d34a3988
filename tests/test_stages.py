from pathlib import Path

import pytest

import evofuse_dialects
from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import read_source
from evofuse_dialects.mlir import ir
from support import build

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def racing():
    taken = pipeline.snapshots(read_source(EXAMPLES / "racing.ga"), {}, Options())
    return {snapshot.stage: snapshot.text for snapshot in taken}


@pytest.mark.parametrize("stage", ["graph", "fused", "linalg", "vector"])
def test_dumps_parse_back(racing, stage):
    with evofuse_dialects.context():
        assert str(ir.Module.parse(racing[stage])) == racing[stage]


def test_each_stage_has_lowered_the_dialects_of_the_last(racing):
    assert all(f'"{dialect}.' in racing["graph"] for dialect in ("ga", "rng", "nn", "physics"))
    assert not any(f'"{dialect}.' in racing["linalg"] for dialect in ("ga", "rng", "nn", "physics"))
    assert "linalg.generic" in racing["linalg"]
    assert "vector.load" in racing["vector"]
    assert "linalg." not in racing["vector"]


def test_a_wrong_dump_is_refused(racing):
    with evofuse_dialects.context(), pytest.raises(ir.MLIRError, match="must be from 1 to 64"):
        ir.Module.parse(racing["graph"].replace("size = 4 : i64", "size = 65 : i64"))


def kernels_of(text):
    with evofuse_dialects.context():
        found = []
        module = ir.Module.parse(text)

        def visit(op):
            if op.name == "ga.fused":
                found.append([inner.name.removeprefix("ga.") for inner in op.regions[0].blocks[0].operations])
            return ir.WalkResult.ADVANCE

        module.operation.walk(visit)
        return found


def test_breeding_is_one_kernel(racing):
    assert ["gather", "gather", "uniform_crossover", "gaussian_mutate", "clip", "yield"] in kernels_of(racing["fused"])


@pytest.mark.parametrize(("fuse", "copies"), [(True, 2), (False, 3)])
def test_memory_is_the_parents_and_the_children(fuse, copies):
    file = EXAMPLES / "rastrigin.ga"
    program = build(file.read_text(), file=file, fuse=fuse, population=100_000, genes=1000)
    assert program.manifest.arena_bytes == pytest.approx(copies * 4e8, rel=0.03)
    assert program.manifest.scratch_bytes < 1e6


TWO_OPT = """
n = 60
distance = rng.uniform(size=(n, n))
def two_opt(tour):
    for i in range(n - 2):
        for j in range(i + 2, n):
            a, b, c, d = tour[i], tour[i + 1], tour[j], tour[(j + 1) % n]
            if distance[a, c] + distance[b, d] < distance[a, b] + distance[c, d]:
                tour[i + 1 : j + 1] = tour[i + 1 : j + 1][::-1]
    return tour
output tours = ga.genomes(ga.map(ga.init(64, ga.permutation(n)), two_opt))
"""


def test_a_kernel_that_stays_out_of_lanes_names_the_line():
    (line,) = (number for number, code in enumerate(TWO_OPT.splitlines(), 1) if "if distance[a, c]" in code)
    reasons = [launch.reason for launch in build(TWO_OPT).manifest.launches["setup"]]
    assert any(reason.endswith(f"a branch that only some would take on line {line}") for reason in reasons), reasons

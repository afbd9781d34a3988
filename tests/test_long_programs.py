"""What keeps the cost of a compile in proportion to the length of a program."""

import numpy as np
import pytest
from benchmarks.compile_time import long_program

from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source
from ptx.compare import assert_same, run_on_gpu
from support import build


def stage(text, name):
    return pipeline.snapshots(Source("test.ga", text), {}, Options(), until=name)[-1].text


def in_numpy(text):
    names = {"mean": np.mean, "sum": np.sum, "sin": np.sin}
    exec(text[: text.index("pop =")], names)
    return names["f"]


def test_more_lines_of_the_same_shape_add_no_loops_and_no_stack():
    short, long = (stage(long_program("array lines", lines), "vector") for lines in (30, 40))
    assert long.count("scf.for") == short.count("scf.for")
    assert long.count("memref.alloca") == short.count("memref.alloca")
    assert long.count("_loop_") > short.count("_loop_")


@pytest.mark.parametrize("genes", [20, 203])
def test_a_long_function_computes_what_numpy_does(genes):
    text = long_program("array lines", 40).replace("real(20, low=-1, high=1)", f"real({genes}, low=0.2, high=0.6)")
    best = build(text).run(seed=1).best
    assert best.fitness == pytest.approx(in_numpy(text)(best.genome), rel=1e-9, abs=0)


def test_more_lines_of_the_same_shape_need_no_more_scratch():
    sizes = [build(long_program("array lines", n).replace("real(20", "real(9000")).artifact.manifest for n in (4, 8)]
    assert sizes[0].scratch_bytes == sizes[1].scratch_bytes


def test_arrays_between_generations_share_the_arena():
    def built(lines):
        steps = "".join(f"    a = a[::-1] * 0.5 + b + {line}\n" for line in range(lines))
        return build(
            "pop = ga.init(8, ga.real(2, low=0, high=1)) |> ga.evaluate_population(minimize=sum)\n"
            "c = sqrt(arange(50000))\n"
            f"evolve pop for 2:\n    a = c * generation\n    b = a * 2\n{steps}    log total = sum(a * c)\n"
        )

    short, long = built(3), built(9)
    assert long.artifact.manifest.arena_bytes < short.artifact.manifest.arena_bytes + 50000
    c = np.sqrt(np.arange(50000))
    a, b = c * 2, c * 4
    for line in range(9):
        a = a[::-1] * 0.5 + b + line
    assert long.run(threads=2).history["total"][-1] == pytest.approx(a @ c, rel=1e-12)


def test_a_long_function_gives_the_same_bits_on_a_gpu():
    text = long_program("array lines", 32).replace("init(64", "init(4").replace("real(20", "real(203")
    on_gpu = build(text, target="cuda")
    assert b"_loop_" in on_gpu.artifact.code
    assert_same(run_on_gpu(on_gpu, seed=1), build(text).run(seed=1))

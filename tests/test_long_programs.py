"""What keeps the cost of a compile in proportion to the length of a program."""

import numpy as np
import pytest
from benchmarks.compile_time import long_program

from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source
from support import build


def stage(text, name):
    return pipeline.snapshots(Source("test.ga", text), {}, Options(), until=name)[-1].text


def in_numpy(text):
    names = {"mean": np.mean, "sum": np.sum, "sin": np.sin}
    exec(text[: text.index("pop =")], names)
    return names["f"]


def test_more_lines_of_the_same_shape_add_no_loops():
    short, long = (stage(long_program("array lines", lines), "vector") for lines in (40, 60))
    assert long.count("scf.for") == short.count("scf.for")
    assert long.count("call @loop") > short.count("call @loop")


@pytest.mark.parametrize("genes", [20, 203])
def test_a_long_function_computes_what_numpy_does(genes):
    text = long_program("array lines", 40).replace("real(20, low=-1, high=1)", f"real({genes}, low=0.2, high=0.6)")
    best = build(text).run(seed=1).best
    assert best.fitness == pytest.approx(in_numpy(text)(best.genome), rel=1e-9, abs=0)

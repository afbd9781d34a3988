"""Array expressions become `linalg` ops that name what they read."""

import re

import numpy as np
import pytest

from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source

DATA = {"m_file": np.ones((300, 400)), "v_file": np.ones(400), "k_file": np.zeros(400, int)}
PARAMS = "".join(f'param {name} = path("{name}.npy")\n{name[0]} = data.array({name})\n' for name in DATA)


def stage(expression, name):
    source = Source("test.ga", f"{PARAMS}param n = 3\noutput r = {expression}\n")
    return pipeline.snapshots(source, DATA, Options(), until=name)[-1].text


def first_op(text):
    """The first map or reduction, with its body and with its indexing maps written out."""
    maps = dict(re.findall(r"^(#map\d*) = affine_map<(.*)>$", text, re.MULTILINE))
    op = re.search(r"linalg\.(generic|reduce).*?linalg\.yield", text, re.DOTALL)[0]
    return re.sub(r"#map\d*", lambda name: maps[name[0]], op)


@pytest.mark.parametrize(
    ("expression", "shown", "loads"),
    [
        ("exp(m * v + 1)", "[(d0, d1) -> (d0, d1), (d0, d1) -> (d1), (d0, d1) -> (d0, d1)]", 0),
        ("m.T + 1", "[(d0, d1) -> (d1, d0), (d0, d1) -> (d0, d1)]", 0),
        ("v[::-2] + 1", "memref<200xf64, strided<[-2], offset: 399>>", 0),
        ("m[n] + v", "memref<400xf64, strided<[1], offset: ?>>", 0),
        ("v[k] + 1", "memref<400xi64>", 1),
        ("sum(m * v, axis=1)", 'iterator_types = ["parallel", "reduction"]', 0),
        ("sum(m * m)", "ins(%m : memref<120000xf64>)", 0),
        ("sum(m, axis=0)", "dimensions = [0]", 0),
        ("max(k)", "linalg.reduce", 0),
    ],
)
def test_affine_accesses_are_operands(expression, shown, loads):
    op = first_op(stage(expression, "linalg"))
    assert re.sub(r"%\w+", "%", shown) in re.sub(r"%[\w.]+", "%", op)
    assert op.count("memref.load") == loads


def test_a_chain_is_one_op():
    text = stage("sum(sqrt(abs(v - 1)) * v[::-1] + 2)", "linalg")
    assert len(re.findall(r"linalg\.(generic|reduce)", text)) == 1

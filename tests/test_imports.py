"""A pipeline imports the library's modules as Python does."""

import math

import pytest

from evofuse_runtime.errors import UserError
from support import run


def test_each_form_of_import():
    outputs = run("""
        import math, numpy.linalg
        import numpy as np
        from numpy import linalg as la
        from numpy.linalg import det as determinant
        m = array([[2.0, 0], [0, 4]])
        output values = [math.tau, np.pi, numpy.linalg.det(m), la.inv(m)[1, 1], determinant(m[np.newaxis])[0]]
    """).outputs
    assert outputs["values"].tolist() == [math.tau, math.pi, 8, 0.25, 8]


@pytest.mark.parametrize(
    ("text", "words"), [("import os", "no module `os`"), ("from math import pie", "did you mean `pi`")]
)
def test_what_the_library_lacks(text, words):
    with pytest.raises(UserError, match=words):
        run(text)

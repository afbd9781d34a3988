"""Compiling and running pipelines that tests write."""

import os
import textwrap

import numpy as np
import pytest

from evofuse.driver import cache, pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.experiment import Experiment

thorough = pytest.mark.skipif("EVOFUSE_THOROUGH" not in os.environ, reason="EVOFUSE_THOROUGH is not set")


def build(text, *, file="test.ga", target="cpu", cpu=None, fuse=True, cached=False, **params):
    """With `cached`, through the compile cache, which must not be done while any part of the compiler is patched."""
    source = Source(str(file), textwrap.dedent(text))
    compile = cache.compiled if cached else pipeline.compile_source
    return Experiment(compile(source, params, Options(target=target, cpu=cpu, fuse=fuse)))


def run(text, *, seed=0, threads=1, **options):
    return build(text, **options).run(seed=seed, threads=threads)


def assert_agrees_with_python(functions, genes):
    """`functions` defines `each(x)`, which is given random genomes of integers from 0 to 3."""
    pipeline = f"""
pop = ga.init(48, ga.integer({genes}, low=0, high=3)) |> ga.evaluate_population(minimize=lambda x: 0)
output genomes = ga.genomes(pop)
output values = [each(x) for x in ga.genomes(pop)]
"""
    outputs, python = run(functions + pipeline).outputs, {}
    exec(functions, python)
    np.testing.assert_array_equal(outputs["values"], [python["each"](x.tolist()) for x in outputs["genomes"]])

"""Compiling and running pipelines that tests write."""

import textwrap

from evofuse.driver import pipeline
from evofuse.driver.options import Options
from evofuse.frontend.syntax.nodes import Source
from evofuse_runtime.experiment import Experiment


def build(text, *, file="test.ga", target="cpu", cpu=None, fuse=True, **params):
    source = Source(str(file), textwrap.dedent(text))
    return Experiment(pipeline.compile_source(source, params, Options(target=target, cpu=cpu, fuse=fuse)))


def run(text, *, seed=0, threads=1, **options):
    return build(text, **options).run(seed=seed, threads=threads)

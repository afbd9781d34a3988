"""Types, ops and their checks."""

import functools

from evofuse_dialects import collectives, ga, kernel, nn, physics, rng, schedule
from evofuse_dialects.mlir import ir

__all__ = ["collectives", "context", "schedule"]  # Importing those two adds their ops to the `kernel` dialect.


@functools.cache
def context() -> ir.Context:
    """The process's one context, in which the dialects are loaded."""
    shared = ir.Context()
    shared.enable_multithreading(False)
    with shared, ir.Location.unknown():
        for dialect in (ga.GA, rng.Rng, nn.NN, physics.Physics, kernel.Kernel):
            dialect.load()
    return shared

"""What a fitness function says of an individual's behaviour."""

import math
from collections.abc import Sequence

from evofuse.builder.control import Var
from evofuse.builder.ops import F64
from evofuse.builder.scalar import Scalar
from evofuse.frontend.tracing.tracer import Tracer
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

MAX_AXES = 64


def note(tracer: Tracer, point: Sequence[Scalar]) -> None:
    if not 1 <= len(point) <= MAX_AXES:
        raise UserError(f"a behaviour must have from 1 to {MAX_AXES} numbers, not {len(point)}")
    if (axes := tracer.context.behaviour) is None or tracer.context.operator is None:
        return
    if not axes:
        with ir.InsertionPoint.at_block_begin(tracer.context.operator.function):
            axes += [Var(Scalar(math.nan, F64)) for _ in point]
    if len(axes) != len(point):
        raise UserError(f"this behaviour has {len(point)} numbers, but an earlier one has {len(axes)}")
    for axis, value in zip(axes, point, strict=True):
        axis.set(value)

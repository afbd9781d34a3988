"""`ga.migrate`."""

from evofuse.builder.control import check
from evofuse.builder.ops import I64
from evofuse.builder.scalar import lift
from evofuse.frontend.builtins.operators import apply, provide_operator
from evofuse.frontend.tracing.conversions import as_integer
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import PopulationValue, Value
from evofuse_dialects.ga.base import Operator
from evofuse_dialects.ga.islands import Migrate
from evofuse_runtime.errors import UserError

TOO_OFTEN = "`every` must be at least 1, but is {}"


def _migrate(tracer: Tracer, kind: type[Operator], **given: Value) -> PopulationValue:
    if (generation := tracer.context.generation) is None:
        raise UserError("`ga.migrate` counts generations, so it belongs in the `evolve` loop", help="move it there")
    every = as_integer(given.get("every", lift(Migrate.arguments["every"].default)), "`every`")
    if (every >= 1).constant is False:
        raise UserError(TOO_OFTEN.format(every.constant), help="for no migration, set `count=0`")
    check(every >= 1, TOO_OFTEN, every, "for no migration, set `count=0`")
    return apply(tracer, kind, **given | {"every": every.to(I64).ir, "generation": generation.ir})


provide_operator(Migrate, _migrate)

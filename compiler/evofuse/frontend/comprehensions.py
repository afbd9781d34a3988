"""List comprehensions and generator expressions. Both give an array, or a tuple of what no array can hold."""

import ast
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from evofuse.builder.array import UNROLLED_SIZE, Array, Dim, capacity
from evofuse.builder.control import PARALLEL, Var, when
from evofuse.builder.ops import I64
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend import expressions, loops, scopes, statements
from evofuse.frontend.constants import NotConstant, static_int, static_shape
from evofuse.frontend.conversions import MAX_ELEMENTS, as_array, as_condition, sized
from evofuse.frontend.paths import Mark
from evofuse.frontend.tracer import Frame, Tracer
from evofuse.frontend.values import LIST, Value
from evofuse_dialects.mlir import ir

Comprehension = ast.ListComp | ast.GeneratorExp


class _OnlyUnrolled(Exception):
    """The items can only be made one by one."""


def comprehend(tracer: Tracer, node: Comprehension) -> Value:
    outer = tracer.frame
    frame = Frame(outer.source, outer, scopes.bound(clause.target for clause in node.generators))
    first = loops.as_sequence(expressions.evaluate(tracer, node.generators[0].iter))
    with tracer.inside(frame):
        mark, counters = Mark(tracer), set[ir.Value]()
        try:
            return _rolled(tracer, node, first, counters)
        except _OnlyUnrolled:
            pass
        except NotConstant as error:
            if not error.sources & counters:
                raise
        mark.rewind()
        items: list[Value] = []
        _unrolled(tracer, node.generators, first, lambda: items.append(expressions.evaluate(tracer, node.elt)))
        return expressions.list_of(items)


def _rolled(tracer: Tracer, node: Comprehension, first: Value, counters: set[ir.Value]) -> Array:
    mark, requirements = Mark(tracer), tracer.requirements
    count, lengths = Var(Scalar(0, I64)), list[Dim]()
    with ExitStack() as nest:
        for number, clause in enumerate(node.generators):
            sequence = loops.as_sequence(expressions.evaluate(tracer, clause.iter)) if number else first
            if sequence.unrolled or lift(sequence.length).high == 0:
                raise _OnlyUnrolled
            if lift(sequence.length).high > MAX_ELEMENTS:
                static_int(sequence.length, "the length of a comprehension", high=MAX_ELEMENTS)
            lengths.append(sequence.length)
            counter = nest.enter_context(loops.passes(tracer, sequence.length))
            counters.add(counter.ir)
            statements.assign(tracer, clause.target, sequence.item(counter))
            for test in clause.ifs:
                nest.enter_context(when(as_condition(expressions.evaluate(tracer, test))))
        item = expressions.evaluate(tracer, node.elt)
        if not expressions.is_numeric(item):
            raise _OnlyUnrolled
        part = item if isinstance(item, Scalar) else as_array(item)
        inner = static_shape(part, "each item") if isinstance(part, Array) else ()
        most = capacity(lengths)
        with mark.before():
            room = Array.empty(sized([most, *inner]), part.dtype)
        filtered = any(clause.ifs for clause in node.generators)
        is_map = len(lengths) == 1 and not filtered
        place = counter if is_map else count.get().within(0, most - 1)
        if isinstance(part, Array):
            room.row(place).assign(part)
        else:
            room.buffer()[place] = part
        if not is_map:
            count.set(place + 1)
        elif isinstance(counter.ir, ir.BlockArgument) and requirements == tracer.requirements:
            counter.ir.owner.owner.attributes[PARALLEL] = ir.UnitAttr.get()
    regular = not filtered and all(isinstance(length, int) for length in lengths)
    length = lengths[0] if is_map else most if regular else count.get().within(0, most).weakened()
    array = replace(Array.over(room.buffer(), [length, *inner]), tag=LIST)
    return array.snapshot() if array.is_fixed and capacity(array.shape) <= UNROLLED_SIZE else array


def _unrolled(
    tracer: Tracer, clauses: Sequence[ast.comprehension], sequence: Value, collect: Callable[[], None]
) -> None:
    for number in range(loops.unrolled_length(sequence.length, "the length of this comprehension")):
        with tracer.inside(path=(*tracer.context.path, number)):
            statements.assign(tracer, clauses[0].target, sequence.item(lift(number)))
            tests = (as_condition(expressions.evaluate(tracer, test)) for test in clauses[0].ifs)
            if not all(static_int(test, "this comprehension's condition") for test in tests):
                continue
            if len(clauses) == 1:
                collect()
            else:
                _unrolled(
                    tracer, clauses[1:], loops.as_sequence(expressions.evaluate(tracer, clauses[1].iter)), collect
                )

"""List comprehensions and generator expressions. Both give an array, or a tuple of what no array can hold."""

import ast
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace

from evofuse.builder import collectives
from evofuse.builder.array import UNROLLED_SIZE, Array, Dim, capacity
from evofuse.builder.control import PARALLEL, Var, check, convert_loop, when
from evofuse.builder.memory import Combine
from evofuse.builder.ops import BOOL, I64, DType
from evofuse.builder.scalar import Scalar, is_nan, lift, minimum, numbers, select
from evofuse.frontend.syntax import scopes
from evofuse.frontend.tracing import (
    arithmetic,
    assignments,
    complex_numbers,
    expressions,
    iterators,
    list_methods,
    lists,
    loops,
    record_lists,
    string_lists,
    strings,
)
from evofuse.frontend.tracing.aliasing import allocation_of, settled
from evofuse.frontend.tracing.constants import static_shape
from evofuse.frontend.tracing.control_flow import RewindPoint, merge_values
from evofuse.frontend.tracing.conversions import Unbounded, as_array, as_scalar, sized
from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.indexing import subscript
from evofuse.frontend.tracing.picking import can_be_settled, pick
from evofuse.frontend.tracing.sequences import as_sequence, in_any_order, items_of, unrolled_length
from evofuse.frontend.tracing.tracer import Frame, Tracer
from evofuse.frontend.tracing.values import Builtin, Complex, ListTag, SequenceValue, Value, arrays_in, is_list, leaves
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

Comprehension = ast.ListComp | ast.GeneratorExp

_REDUCTIONS = {
    "sum": Combine.SUM,
    "mean": Combine.SUM,
    "prod": Combine.PRODUCT,
    "min": Combine.MIN,
    "max": Combine.MAX,
    "all": Combine.MIN,
    "any": Combine.MAX,
}


class _OnlyUnrolled(Exception):
    """The items can only be made one by one."""


@dataclass
class _Nest:
    """The loops of a comprehension."""

    lengths: list[Dim] = field(default_factory=list)
    counters: list[Scalar] = field(default_factory=list)


def _scope(tracer: Tracer, node: Comprehension, any_order: bool) -> tuple[Frame, SequenceValue]:
    """Also gives the first sequence, which belongs to the scope outside."""
    outer = tracer.frame
    with tracer.at(node.generators[0].iter):
        source = expressions.evaluate(tracer, node.generators[0].iter)
        first = as_sequence(in_any_order(source) if any_order else source)
    return Frame(outer.source, outer, scopes.bound(clause.target for clause in node.generators)), first


@contextmanager
def _each_item(tracer: Tracer, node: Comprehension, first: SequenceValue, nest: _Nest) -> Iterator[Value]:
    with ExitStack() as inside:
        for number, clause in enumerate(node.generators):
            sequence = as_sequence(expressions.evaluate(tracer, clause.iter)) if number else first
            if sequence.unrolled or lift(sequence.length).high == 0 or tracer.decides_shape():
                raise _OnlyUnrolled
            nest.lengths.append(sequence.length)
            nest.counters.append(inside.enter_context(loops.iterations(tracer, sequence.length)))
            assignments.assign(tracer, clause.target, sequence.item(nest.counters[-1]))
            for test in clause.ifs:
                inside.enter_context(when(expressions.truth(tracer, test)))
        yield expressions.evaluate(tracer, node.elt)


def generator(
    tracer: Tracer, node: Comprehension, is_reduced: bool = False, any_order: bool = False
) -> Callable[[], Value]:
    """What makes the items, whenever they are needed. `is_reduced` says that all of them are used at once."""
    frame, first = _scope(tracer, node, any_order)
    unchanged = iterators.for_later(tracer, first)

    def items() -> Value:
        aliasing = tracer.aliasing
        start = len(aliasing.writes), aliasing.allocations
        with tracer.inside(frame), tracer.at(node):
            with list_methods.keeping_length(tracer, node.generators[0], unchanged()):
                made = _items(tracer, node, first, is_reduced)
            if isinstance(node, ast.GeneratorExp) and not is_reduced and aliasing.changes_since(*start):
                message = "this generator changes an array, and Python would run it only as far as it is used"
                raise UserError(message, help="write a loop, or make it a list, as in `[x for x in …]`")
        return made

    return items


def comprehend(tracer: Tracer, node: Comprehension) -> Value:
    return generator(tracer, node)()


def _items(tracer: Tracer, node: Comprehension, first: SequenceValue, is_reduced: bool) -> Value:
    mark, nest = RewindPoint(tracer), _Nest()
    try:
        if not lists.holds_references(tracer):
            return _rolled(tracer, node, first, nest, is_reduced)
    except _OnlyUnrolled:
        pass
    except NotConstant as error:
        if not any(counter.ir in error.sources for counter in nest.counters):
            raise
    mark.rewind()
    if _varies(first.length):
        with suppress(_OnlyUnrolled):
            return _records(tracer, node, first)
        mark.rewind()
    items: list[Value] = []
    kept: list[Var | None] = []

    def collect(branch: RewindPoint | None) -> None:
        item = settled(expressions.evaluate(tracer, node.elt))
        with mark.before():
            kept.append(flag := Var(False) if branch else None)
        if branch and flag:
            flag.set(True)
            if not all(
                isinstance(leaf, str) or (isinstance(leaf, Scalar) and leaf.is_constant) for leaf in leaves(item)
            ):
                item = functools.partial(merge_values, tracer, branch, [tracer.here(item)])
        items.append(item)

    _unrolled(tracer, node.generators, first, collect)
    if not any(kept):
        return lists.list_of(tracer, items)
    items = [item() if isinstance(item, functools.partial) else item for item in items]
    return _filtered(tracer, items, [flag.get() if flag else lift(True) for flag in kept])


def _varies(length: Dim) -> bool:
    """Whether no param and no unrolling can make a constant of it."""
    return not isinstance(length, int) and NotConstant("", [length.ir]).evolves


def _records(tracer: Tracer, node: Comprehension, first: SequenceValue) -> Value:
    mark, nest, count = RewindPoint(tracer), _Nest(), Var(Scalar(0, I64))

    def room(shape: Sequence[Dim], dtype: DType) -> Array:
        with mark.before():
            return Array.empty(sized([most, *shape]), dtype)

    with _each_item(tracer, node, first, nest) as item:
        if not record_lists.is_item(item):
            raise _OnlyUnrolled
        most = capacity(sized(nest.lengths))
        finished = record_lists.store(item, place := count.get().within(0, most - 1), room)
        count.set(place + 1)
    # The bound shows that this length varies too.
    bound = lift(first.length) * (most // max(lift(first.length).high, 1))
    return finished(minimum(count.get().within(0, most), bound).weakened())


def _filtered(tracer: Tracer, items: Sequence[Value], kept: Sequence[Scalar]) -> Value:
    """The list of those that are kept, which is known only at run time."""
    places = collectives.nonzero(Array.of_items(kept))
    if isinstance(every := lists.list_of(tracer, items), Array):
        return lists.holding(tracer, replace(subscript(every, places), tag=every.tag), tuple(items))
    return SequenceValue(places.shape[0], lambda number: pick(every, places[number].within(0, len(items) - 1)))


def for_each(tracer: Tracer, iterable: Value, visit: Callable[[Value], object]) -> None:
    sequence = as_sequence(iterable)
    if sequence.unrolled or lift(sequence.length).high == 0:
        for item in items_of(sequence, "the number of items"):
            visit(item)
    else:
        with loops.iterations(tracer, sequence.length) as counter:
            visit(sequence.item(counter))


def _rolled(tracer: Tracer, node: Comprehension, first: SequenceValue, nest: _Nest, is_reduced: bool) -> Value:
    mark, requirements, count = RewindPoint(tracer), tracer.requirements, Var(Scalar(0, I64))
    filtered = any(clause.ifs for clause in node.generators)
    aliasing = tracer.aliasing
    start, allocation = (len(aliasing.writes), aliasing.allocations), None
    is_map = len(node.generators) == 1 and not filtered
    with _each_item(tracer, node, first, nest) as item:
        if is_complex := isinstance(item, Complex) and isinstance(item.real, Scalar):
            item = (item.real, item.imag)
        is_coded = strings.is_letter(item) or (string_lists.are_arrays(aliasing) and string_lists.is_item(item))
        tag, item = (string_lists.tag_of(item), string_lists.encoded(item)) if is_coded else (None, item)
        if not lists.is_numeric(item):
            raise _OnlyUnrolled
        part = item if isinstance(item, Scalar) else as_array(item)
        varies = isinstance(part, Array) and is_list(part) and part.rank == 1 and not part.is_fixed
        if is_ragged := varies and aliasing.falls_back(tracer.allocation_site(lists.LABEL)):
            inner: tuple[int, ...] = (capacity(item.shape),)
        else:
            inner = static_shape(part, "each item") if isinstance(part, Array) else ()
        most, counter = capacity(sized(nest.lengths)), nest.counters[0]
        with mark.before():
            storage = Array.empty(sized([most, *inner]), part.dtype)
            lengths = Array.empty([most], I64) if is_ragged else None
            if is_ragged or any(map(allocation_of, arrays_in(item))):
                allocation = tracer.allocate(lists.LABEL)
        place = counter if is_map else count.get().within(0, most - 1)
        if lengths:
            lengths[place] = lift(item.shape[0])
            storage.remap(item.shape, lambda at: [place, *at]).assign(item)
        elif isinstance(part, Array):
            storage.row(place).assign(part)
        else:
            storage[place] = part
        if allocation:
            aliasing.insert(allocation, item)
        is_independent = requirements == tracer.requirements and not aliasing.changes_since(*start)
        if not is_map:
            count.set(place + 1)
    if is_map and is_independent and isinstance(counter.ir, ir.BlockArgument):
        convert_loop(counter.ir.owner.owner, PARALLEL)
    regular = not filtered and all(isinstance(length, int) for length in nest.lengths)
    length = nest.lengths[0] if is_map else most if regular else count.get().within(0, most).weakened()
    is_small = is_reduced and isinstance(item, Scalar) and max(-item.low, item.high) * most < 2**63
    tag = tag or replace(ListTag.of([item]), is_small=is_small)
    array = replace(Array.over(storage.buffer(), [length, *inner], writable=bool(allocation)), tag=tag)
    if is_complex:
        return complex_numbers.list_of_pairs(array)
    if allocation and lengths:
        counts = replace(Array.over(lengths.buffer(), [length], writable=True), tag=ListTag(weak=True))
        return tracer.ragged_in(allocation, array, counts, lists.LABEL)
    if allocation:
        return tracer.stored_in(allocation, array, lists.LABEL)
    return array.snapshot() if array.is_fixed and capacity(array.shape) <= UNROLLED_SIZE else array


def is_reduction(callee: Builtin, call: ast.Call) -> bool:
    is_function = isinstance(call.func, ast.Name) or callee.traced  # Python's own can be `builtins.sum`.
    alone = len(call.args) == 1 and not call.keywords and is_function
    return alone and callee.name in _REDUCTIONS and not isinstance(call.args[0], ast.Starred)


def reduce(tracer: Tracer, callee: Builtin, call: ast.Call) -> Value:
    """`sum(… for …)` and the like. Items that are too many to count while compiling are not stored."""
    node = call.args[0]
    exhausts = callee.name not in ("any", "all")
    if not isinstance(node, Comprehension):
        return expressions.call(tracer, callee, [in_any_order(expressions.evaluate(tracer, node, exhausts))], {})
    mark = RewindPoint(tracer)
    try:
        return expressions.call(tracer, callee, [generator(tracer, node, exhausts, any_order=True)()], {})
    except Unbounded as error:
        if tracer.inputs.remedy(error):
            raise
        mark.rewind()
        try:
            return _one_by_one(tracer, callee, node)
        except _OnlyUnrolled:
            raise error from None


def _one_by_one(tracer: Tracer, callee: Builtin, node: Comprehension) -> Scalar:
    name = callee.name
    combine, count, mark = _REDUCTIONS[name], Var(0, weak=True), RewindPoint(tracer)
    frame, first = _scope(tracer, node, any_order=True)
    with tracer.inside(frame), _each_item(tracer, node, first, _Nest()) as item:
        given = as_scalar(item, "each item")
        number = given.to(BOOL) if name in ("any", "all") else numbers(given)[0]
        with mark.before():
            total = Var(combine.identity(number.dtype), weak=number.weak and not number.is_float)
        if callee.traced and name in ("min", "max"):  # Python keeps the best so far unless it is beaten.
            number = select(is_nan(number) & (count.get() > 0), total.get(), number)
        operator = {Combine.SUM: ast.Add(), Combine.PRODUCT: ast.Mult()}.get(combine)
        total.set(arithmetic.binary(operator, total.get(), number) if operator else combine(total.get(), number))
        count.set(count.get() + 1)
    if name in ("min", "max"):
        check(count.get() > 0, "an empty array has no least or greatest element")
    return total.get() / count.get() if name == "mean" else total.get()


def _unrolled(
    tracer: Tracer,
    clauses: Sequence[ast.comprehension],
    sequence: SequenceValue,
    collect: Callable[[RewindPoint | None], None],
    outer_branch: RewindPoint | None = None,
) -> None:
    """`collect` is told where the conditions around it begin that are known only at run time."""
    for number in range(count := unrolled_length(sequence.length, "the length of this comprehension")):
        with tracer.unrolled_iteration(number, count), ExitStack() as inside:
            assignments.assign(tracer, clauses[0].target, sequence.item(lift(number)))
            branch = outer_branch
            for test in clauses[0].ifs:
                holds = expressions.truth(tracer, test)
                if holds.constant is False:
                    break
                if not holds.is_constant:
                    # What params decide is settled while compiling, so the items may differ in any way.
                    unknown = NotConstant("this comprehension's condition must be known when compiling", [holds.ir])
                    if can_be_settled(unknown) and tracer.inputs.remedy(unknown):
                        raise unknown
                    branch = branch or RewindPoint(tracer)
                    inside.enter_context(when(holds))
            else:
                if len(clauses) == 1:
                    collect(branch)
                else:
                    inner = as_sequence(expressions.evaluate(tracer, clauses[1].iter))
                    _unrolled(tracer, clauses[1:], inner, collect, branch)

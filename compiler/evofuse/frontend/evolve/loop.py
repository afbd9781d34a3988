"""The generation loop."""

import ast
import functools
import math
from collections.abc import Sequence

from evofuse.builder.array import Array
from evofuse.builder.control import Var, check
from evofuse.builder.memory import Buffer
from evofuse.builder.ops import F64, I64, add_block, ops_of
from evofuse.builder.scalar import Scalar, lift, select
from evofuse.frontend.builtins.operators import as_population
from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.nodes import Evolve, Log, Stop
from evofuse.frontend.syntax.scopes import Names
from evofuse.frontend.tracing import dicts, expressions, reporting, single_island, statements
from evofuse.frontend.tracing.aliasing import Allocation, Trait, allocation_of
from evofuse.frontend.tracing.control_flow import RewindPoint, infer_loop_types, load, open_loop, store
from evofuse.frontend.tracing.conversions import as_integer
from evofuse.frontend.tracing.inputs import argument
from evofuse.frontend.tracing.joins import Storage, ValueType, join
from evofuse.frontend.tracing.list_storage import MAX_INFERRED
from evofuse.frontend.tracing.operator_state import OperatorState
from evofuse.frontend.tracing.tracer import STOPPED, Env, Loop, Tracer, fold
from evofuse.frontend.tracing.values import PopulationValue, Unusable, Value, arrays_in
from evofuse_dialects.ga import structure
from evofuse_dialects.ga.archive import Archive
from evofuse_dialects.mlir import ir
from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.manifest import CHAMPION, EVALUATION_COUNT
from evofuse_runtime.errors import UserError


def enter_generation(tracer: Tracer, number: Scalar) -> dict[str, Value]:
    """Binds `generation`, and gives the context in which draws belong to it."""
    frame = tracer.frame
    frame.env.pop("generation", None)
    frame.builtins.env["generation"] = number.weakened()  # Where imported files see it.
    return {"key": fold(argument(manifest.SEED, I64)[0], number)}


def record(
    population: PopulationValue, champion: Value, generation: Scalar, logged: dict[str, Scalar]
) -> PopulationValue:
    op = structure.Record.build(
        [population.type.merged().resized(1).type],
        population=population.value,
        champion=champion and champion.value,
        generation=generation.ir,
        logged=[value.ir for value in logged.values()],
        columns=tuple(logged),
    )
    return PopulationValue(op.result)


def _exported(storages: dict[str, Storage]) -> dict[str, ir.Value]:
    """What the storage holds now, as plain values, each under a name of its own."""
    values = {}
    for name, storage in storages.items():
        for number, leaf in enumerate(storage.leaves()):
            if isinstance(leaf, Var | Buffer):
                value = leaf.get().ir if isinstance(leaf, Var) else leaf.memref
            else:
                value = structure.Current.build([leaf.type], variable=leaf).result
            values[f"{name}.{number}" if number else name] = value
    return values


def _import(storages: dict[str, Storage], values: Sequence[ir.Value]) -> None:
    for leaf, value in zip((leaf for storage in storages.values() for leaf in storage.leaves()), values, strict=True):
        if isinstance(leaf, Var):
            leaf.set(Scalar(value, leaf.dtype))
        elif isinstance(leaf, Buffer):
            Array.over(leaf, writable=True).assign(Array.over(Buffer(value, leaf.dtype)))
        else:
            structure.Assign.build(variable=leaf, population=value)


def _limit(tracer: Tracer, node: Evolve) -> Scalar:
    with tracer.at(node.count or node):
        if (value := node.count and expressions.evaluate(tracer, node.count)) is None:
            return lift(-1)
        count = as_integer(value, "the number of generations")
        check(count >= 0, "the number of generations must be at least 0, but is {}", count)
        return count


def _logged_names(node: Evolve) -> list[str]:
    logs = [inner for inner in ast.walk(node) if isinstance(inner, Log)]
    return list(dict.fromkeys(log.name for log in sorted(logs, key=lambda log: log.lineno)))


def _changed_in_place(tracer: Tracer, node: Evolve) -> Names:
    def is_carried(value: Value) -> bool:
        if isinstance(value, dicts.Dict) and value.origin and value.origin.facts.is_old(dicts.CARRIED):
            return True
        return any(Trait.CARRIED in own.traits for array in arrays_in(value) if (own := allocation_of(array)))

    written = scopes.written(node.body)
    return frozenset(name for name, value in tracer.frame.env.items() if name in written or is_carried(value))


def evolve(tracer: Tracer, node: Evolve, live_after: Names) -> structure.Evolve:
    """What operators keep and functions log shows only when the body is traced, so it is then traced again."""
    mark, before, logs = RewindPoint(tracer), (tracer.champion, tracer.evaluations), _logged_names(node)
    tracer.closing = single_island.closing_calls(node)
    scorers, evolving = tracer.memory.scorers, lambda: mark.frame.env.get(node.target.id)
    tracer.memory = memory = OperatorState(list(logs), scorers, evolving)
    generation, returned = (builtins := mark.frame.builtins.env)["generation"], mark.frame.returned
    op = _loop(tracer, node, live_after, memory)
    if memory.wanted or memory.logs != logs:
        mark.rewind()
        (tracer.champion, tracer.evaluations), builtins["generation"] = before, generation
        memory.number_columns()
        op = _loop(tracer, node, live_after, memory)
    mark.frame.returned = returned
    tracer.memory = OperatorState([], scorers, evolving, stop_reasons=memory.stop_reasons)
    return op


def _carried(allocation: Allocation) -> Allocation:
    allocation.is_carried = True
    return allocation


def _loop(tracer: Tracer, node: Evolve, live_after: Names, memory: OperatorState) -> structure.Evolve:
    frame, target, remembered = tracer.frame, node.target.id, {name: first() for name, first in memory.wanted.items()}
    with tracer.at(node.target):
        first = as_population(tracer.lookup(target), f"`{target}`")
        if not first.type.directions:
            raise UserError(
                f"`{target}` must be scored before the loop", help="pass it through `ga.evaluate_population`"
            )
        if not first.type.cells and any(isinstance(op, Archive) for op in ops_of(ir.InsertionPoint.current.block)):
            advice = "name it after `evolve`; the loop carries other populations too"
            raise UserError(f"a pipeline with an archive must evolve that, and `{target}` is none", help=advice)
    limit, logs = _limit(tracer, node), list(memory.logs)
    unlogged = dict.fromkeys([*logs, *memory.columns.values()], Scalar(math.nan, F64))
    changed = scopes.bound(node.body) | _changed_in_place(tracer, node)
    if "generation" in changed:
        raise UserError("`generation` is counted by the loop, and cannot be assigned in it")
    live = scopes.exposed(node.body) | live_after | frame.captured | {target}
    names = [target, CHAMPION, EVALUATION_COUNT, *remembered, *sorted((changed & live & frame.env.keys()) - {target})]
    frame.env |= {
        CHAMPION: record(first, None, lift(0), unlogged),
        EVALUATION_COUNT: tracer.evaluations.get(),
    } | remembered
    mark = RewindPoint(tracer)
    kept = {name: value for name, value in mark.env.items() if name not in changed}
    extras = {STOPPED: Scalar(0, I64)}
    in_loop = live.union(names, extras)
    # A `stop when` at the very end skips nothing, so it needs no path of its own.
    last = node.body[-1] if isinstance(node.body[-1], Stop) else None
    body = node.body[:-1] if last else node.body
    traced: dict[str, Value] = {}
    # A carried array is one array, whichever storage holds it at the moment.
    allocate = functools.cache(lambda *label: _carried(tracer.allocate(*label, in_loop=True)))

    def make(kinds: dict[str, ValueType]) -> dict[str, Storage]:
        return {name: Storage(kind, functools.partial(allocate, name)) for name, kind in kinds.items()}

    def trace(kinds: dict[str, ValueType]) -> Sequence[Env]:
        store(tracer, tracer.here(), entry := make(kinds))
        initial = _exported(entry)
        types = [value.type for value in initial.values()]
        op = structure.Evolve.build(types, generations=limit.ir, initial=list(initial.values()), names=tuple(initial))
        with ir.InsertionPoint(block := add_block(op, types)):
            _import(head := make(kinds), list(block.arguments))
            start = frame.env = kept | load(head) | extras
            tracer.champion, tracer.evaluations = start[CHAMPION], Var(start[EVALUATION_COUNT])
            memory.cells = {name: head[name] for name in remembered}
            frame.returned, generation = Var(False), argument(manifest.GENERATION, I64)[0].within(0, 2**62) + 1
            memory.logged, memory.stop = {name: Var(unlogged[name]) for name in logs}, Var(Scalar(0, I64))
            top = RewindPoint(tracer)
            context = enter_generation(tracer, generation) | {"generation": generation}
            context["trips"] = (min(limit.high, MAX_INFERRED),)
            with tracer.inside(**context), open_loop(tracer, state := Loop(in_loop)):
                if (end := statements.block(tracer, body, in_loop | scopes.reads(last or ast.Pass()))) and last:
                    frame.env = end.env
                    with end.point, tracer.at(last):
                        end.env[STOPPED] = reporting.stop_code(tracer, last)
        edges = [*state.breaks, *filter(None, [end])]
        traced.update(op=op, kinds=kinds, edges=edges, top=top, generation=generation)
        return [mark.env, top.env, *(edge.env for edge in edges)]

    infer_loop_types(mark, names, trace)
    op, kinds = traced["op"], traced["kinds"]
    if kinds[target].constrained and not first.type.constrained:
        raise UserError(f"`{target}` is scored with constraints in the loop, but without any before it")
    with traced["top"].before():
        tail, notes = make(kinds), make({name: join([value]) for name, value in extras.items()})
    for edge in traced["edges"]:
        store(tracer, edge, {name: tail[name] for name in names if name not in (CHAMPION, EVALUATION_COUNT)} | notes)
    with ir.InsertionPoint(op.body):
        tracer.aliasing.connect(edge.point for edge in traced["edges"])
        logged = {name: memory.logged[name].get() for name in logs}
        logged |= {memory.columns[name]: memory.cells[name].get() for name in remembered if name in memory.columns}
        for name in remembered:
            tail[name].put(memory.cells[name].get())
        tail[CHAMPION].put(record(tail[target].get(), tracer.champion, traced["generation"], logged))
        tail[EVALUATION_COUNT].put(tracer.evaluations.get())
        assert memory.stop
        stopped = select(memory.stop.get() == 0, notes[STOPPED].get(), memory.stop.get())
        structure.Yield.build(yielded=[*_exported(tail).values(), stopped.ir])
    _import(after := make(kinds), op.given)
    advice = "assign it before the loop too, so that it is carried"
    gone = {name: Unusable(UserError(f"`{name}` has a value only inside the loop", help=advice)) for name in changed}
    frame.env = kept | gone | load(after)
    tracer.champion, tracer.evaluations = frame.env[CHAMPION], Var(frame.env[EVALUATION_COUNT])
    return op

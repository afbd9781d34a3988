"""Statements, and calls of users' functions, which are inlined.

Tracing a statement gives the point at which control goes on, or None if it never does.
"""

import ast
from collections.abc import Sequence
from contextlib import ExitStack

from evofuse import stdlib
from evofuse.builder.control import Var, branches, when
from evofuse.builder.scalar import Scalar
from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.desugaring import is_guarded
from evofuse.frontend.syntax.nodes import Evolve, LibrarySource, Log, Stop
from evofuse.frontend.syntax.scopes import Names
from evofuse.frontend.tracing import assignments, expressions, loops, raising, reporting
from evofuse.frontend.tracing.arguments import bind_arguments
from evofuse.frontend.tracing.control_flow import RewindPoint, merge, merge_values
from evofuse.frontend.tracing.errors import CascadingError, NotConstant, Refusal, Tentative, separately, together
from evofuse.frontend.tracing.joins import Mismatch
from evofuse.frontend.tracing.tracer import STOPPED, Edge, Env, Frame, Tracer
from evofuse.frontend.tracing.values import Function, Unusable, Value, describe, is_from_library, is_tied, leaves
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError

MAX_RECURSION = 40

_UNSUPPORTED = {
    ast.With: "`with` can only hide warnings, as in `with np.errstate(all='ignore')`",
    ast.Try: "`return`, `break` and `continue` cannot leave a `try` that has a `finally`",
    ast.Nonlocal: "`nonlocal` needs a variable that a function around it first assigns outside any branch or loop",
}


def block(tracer: Tracer, body: Sequence[ast.stmt], live: Names) -> Edge | None:
    frame = tracer.frame
    jump_live = frozenset[str]().union(*(loop.live for loop in frame.loops))
    errors: list[UserError] = []
    end = None
    with ExitStack() as points:
        for node, after in zip(body, scopes.live_before(body, live, jump_live)[1:], strict=True):
            before, writes = dict(frame.env), len(tracer.aliasing.writes)
            try:
                edge = statement(tracer, node, after | frame.captured)
            except UserError as error:
                if isinstance(error, Tentative) and not errors:
                    raise
                errors += [] if isinstance(error, Tentative) else [error]
                frame.env = before | spoilt_by(node)
                if isinstance(error, Refusal):
                    break
                continue
            if edge is None:
                break
            points.enter_context(edge.point)
            frame.env = edge.env
            tracer.note_writes(node, writes)
            tracer.after_statement(node)
        else:
            end = tracer.here()
    if errors:
        raise together(errors)
    return end


def spoilt_by(node: ast.stmt) -> Env:
    """A fault spoils only the names that its statement assigns, so that the rest can still be checked."""
    return dict.fromkeys(scopes.bound([node]), Unusable(CascadingError()))


def statement(tracer: Tracer, node: ast.stmt, live: Names) -> Edge | None:
    if is_guarded(node) and not tracer.context.is_guarded:
        with tracer.inside(is_guarded=True):
            return statement(tracer, node, live)
    frame = tracer.frame
    with tracer.at(node):
        match node:
            case ast.If():
                return _branch(tracer, node, live)
            case ast.For():
                return loops.for_loop(tracer, node, live)
            case ast.While():
                return loops.while_loop(tracer, node, live)
            case ast.Break() | ast.Continue() | ast.Return():
                _jump(tracer, node)
                return None
            case ast.Raise():
                raising.fault_unless(tracer, False, node.exc)
                # A function need give no value on this path. The file's statements go on, as after any fault.
                return None if frame.returned else tracer.here()
            case Stop() if frame.loops and STOPPED in frame.loops[0].live:
                return _stop(tracer, node)
            case Evolve():
                tracer.evolve(node, live)
                return tracer.here()
        _simple(tracer, node)
        return tracer.here()


def _simple(tracer: Tracer, node: ast.stmt) -> None:
    match node:
        case ast.Assign():
            assignments.assign_all(tracer, node.targets, node.value)
        case ast.AnnAssign():
            if node.value:
                assignments.assign_all(tracer, [node.target], node.value)
        case ast.AugAssign():
            assignments.augment(tracer, node)
        case ast.Delete():
            for target in node.targets:
                assignments.delete(tracer, target)
        case ast.Expr():
            writes, allocations = len(tracer.aliasing.writes), tracer.aliasing.allocations
            is_lost = expressions.evaluate(tracer, node.value) is not None and not isinstance(node.value, ast.Constant)
            if is_lost and not tracer.aliasing.changes_since(writes, allocations):
                _refuse_lost_result(tracer, node.value)
        case ast.Assert():
            raising.fault_unless(tracer, expressions.truth(tracer, node.test), node.msg)
        case ast.With() | ast.Try() | ast.Nonlocal():
            raise UserError(_UNSUPPORTED[type(node)])
        case ast.FunctionDef():
            tracer.frame.env[node.name] = expressions.define(tracer, node)
        case Log():
            reporting.log(tracer, node)
        case Stop():
            reporting.stop_after_generation(tracer, node)
        case ast.Pass():
            pass
        case _:
            word = {"ImportFrom": "from … import"}.get(type(node).__name__, type(node).__name__.lower())
            raise UserError(f"`{word}` belongs at the top level of the file, outside any loop, branch or function")


def _refuse_lost_result(tracer: Tracer, node: ast.expr) -> None:
    """A user's function may be called for what it changes or requires. Nothing else has an effect."""
    callee = node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None
    function = callee and tracer.lookup(callee)
    if not isinstance(function, Function) or is_from_library(function):
        raise UserError("this changes nothing, and its result is not used", help="assign it, as in `a = sort(a)`")


def _branch(tracer: Tracer, node: ast.If, live: Names) -> Edge | None:
    with tracer.at(node.test):
        condition = expressions.truth(tracer, node.test)
    if condition.is_constant:
        return block(tracer, node.body if condition else node.orelse, live)
    for failing, other in ((node.body, node.orelse), (node.orelse, node.body)):
        if raising.always_raises(failing):
            # As after `assert`, what follows is in no branch.
            env = dict(tracer.frame.env)
            with when(condition if failing is node.body else ~condition):
                block(tracer, failing, frozenset())
            tracer.frame.env = env
            return block(tracer, other, live)
    if tracer.context.shared_path is None:
        # Params that choose between pipelines choose at compile time, so the sides may differ in shape.
        undecided = NotConstant("", [condition.ir], until_argument=True)
        counted = any(isinstance(source, ir.BlockArgument) for source in undecided.sources)
        if not counted and tracer.inputs.are_params(undecided.globals):
            raise undecided
    mark, ends = RewindPoint(tracer), []
    for side, body in zip(branches(condition), (node.body, node.orelse), strict=True):
        tracer.frame.env = dict(mark.env)
        with side:
            ends.append(block(tracer, body, live))
    return merge(tracer, mark, [end for end in ends if end], live, [condition])


def _jump(tracer: Tracer, node: ast.Break | ast.Continue | ast.Return) -> None:
    frame = tracer.frame
    if isinstance(node, ast.Return):
        value = expressions.evaluate_lazily(tracer, node.value) if node.value else None
        _leave(frame, 0)
        frame.returns.append(tracer.here(value))
    elif isinstance(node, ast.Break):
        if going := frame.loops[-1].going:
            going.set(False)
        frame.loops[-1].breaks.append(tracer.here())
    else:
        frame.loops[-1].continues.append(tracer.here())


def _leave(frame: Frame, outermost: int) -> None:
    for loop in frame.loops[outermost:]:
        if loop.going:
            loop.going.set(False)
    if frame.returned:
        frame.returned.set(True)


def _stop(tracer: Tracer, node: Stop) -> Edge:
    code = reporting.reason_code(tracer, node.reason)
    stops, goes_on = branches(expressions.truth(tracer, node.test))
    with stops:
        _leave(tracer.frame, 1)
        tracer.frame.loops[0].breaks.append(Edge(ir.InsertionPoint.current, tracer.frame.env | {STOPPED: code}))
    with goes_on:
        return tracer.here()


def call(tracer: Tracer, function: Function, positional: Sequence[Value], named: dict[str, Value]) -> Value:
    node, context, caller = function.node, tracer.context, tracer.frame.source.span(tracer.node)
    if context.calls.count(node) >= MAX_RECURSION:
        numbers = [value for value in (*positional, *named.values()) if isinstance(value, Scalar)]
        advice = "the depth of a recursion must be known when compiling: write a loop"
        causes = [number.ir for number in numbers if not number.is_float]
        raise NotConstant(f"`{function.name}` calls itself more than {MAX_RECURSION} levels deep", causes, advice)
    given, body = bind_arguments(tracer, function, positional, named), scopes.body_of(node)
    local, written, captured = scopes.names_of(node)
    source = LibrarySource.called_at(caller) if is_from_library(function) else function.frame.source
    frame = Frame(source, function.frame, local.union(given), written, captured)
    path, calls, spans = (*context.path, tracer.node), (*context.calls, node), (*context.call_spans, caller)
    try:
        with tracer.inside(frame, path=path, calls=calls, call_spans=spans), tracer.at(node):
            for name, value in given.items():
                tracer.bind(name, value)
            return _run(tracer, function, body)
    except UserError as error:
        note = f"`{function.name}` is called at {caller.file}:{caller.line}"
        for fault in separately(error) if not stdlib.is_algorithm_file(caller.file) else ():
            if fault.span and stdlib.is_algorithm_file(fault.span.file):  # It is about the arguments.
                fault.notes.append(f"`{function.name}` finds this at {fault.span.file}:{fault.span.line}")
                fault.span = caller
            elsewhere = fault.span and (fault.span.file, fault.span.line) != (caller.file, caller.line)
            if elsewhere and len(fault.notes) < 3 and note not in fault.notes:
                fault.notes.append(note)
        raise


def _run(tracer: Tracer, function: Function, body: Sequence[ast.stmt]) -> Value:
    frame = tracer.frame
    frame.returned = Var(False)
    mark = RewindPoint(tracer)
    end = block(tracer, body, frozenset())
    if not (end or frame.returns):
        return None  # Every path raises.
    for edge in frame.returns:
        is_closure = any(isinstance(leaf, Function) and leaf.frame is frame for leaf in leaves(edge.value))
        if edge.point.block != mark.point.block and (is_closure or is_tied(edge.value)):
            message = f"`{function.name}` cannot return {describe(edge.value)} from within a branch or a loop"
            raise UserError(message, help="return numbers or arrays there")
    try:
        return merge_values(tracer, mark, [*frame.returns, *filter(None, [end])])
    except Mismatch as mismatch:
        advice = "end it with a `return`" if end else "return one shape and kind on every path"
        raise UserError(f"`{function.name}` returns {mismatch}", help=advice) from None

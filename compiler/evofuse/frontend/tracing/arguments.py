"""Matching the arguments of a call with the parameters of a function."""

import ast
from collections.abc import Sequence

from evofuse import stdlib
from evofuse.frontend.tracing import dicts
from evofuse.frontend.tracing.tracer import Tracer
from evofuse.frontend.tracing.values import Function, Record, Value, describe
from evofuse_runtime.errors import UserError, suggest

GOALS = ("minimize", "maximize")


def named_arguments(keywords: Sequence[ast.keyword], values: Sequence[Value]) -> dict[str, Value]:
    """With what each `**` stands before spread out."""
    named: dict[str, Value] = {}
    for keyword, value in zip(keywords, values, strict=True):
        if not (keyword.arg or isinstance(value, Record)):
            raise UserError(f"`**` spreads a dict whose keys are strings, not {describe(value)}")
        more = {keyword.arg: value} if keyword.arg else value.fields
        if twice := more.keys() & named.keys():
            raise UserError(f"argument `{min(twice)}` is given twice")
        named |= more
    return named


def bind_arguments(
    tracer: Tracer, function: Function, positional: Sequence[Value], named: dict[str, Value]
) -> dict[str, Value]:
    parameters = function.node.args
    by_place = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
    by_name = [parameter.arg for parameter in (*parameters.args, *parameters.kwonlyargs)]
    if len(positional) > (count := len(by_place)) and not parameters.vararg:
        raise UserError(f"`{function.name}` takes {count} argument{'s' * (count != 1)}, but is given {len(positional)}")
    given, others = dict(zip(by_place, positional, strict=False)), {}
    takes_goal = getattr(parameters.kwarg, "arg", None) == "goal" and stdlib.is_algorithm_file(
        function.frame.source.file
    )
    for name, value in named.items():
        if name in by_name and name in given:
            raise UserError(f"`{function.name}` is given `{name}` twice")
        if name in by_name:
            given[name] = value
        elif parameters.kwarg and (name in GOALS or not takes_goal):
            others[name] = value
        elif name in by_place:
            raise UserError(f"`{function.name}` takes `{name}` only by position", help=f"leave out `{name}=`")
        else:
            raise UserError(
                f"`{function.name}` has no argument `{name}`", help=suggest(name, [*by_name, *GOALS * takes_goal])
            )
    given = function.defaults | given
    if missing := [name for name in (*by_place, *by_name) if name not in given]:
        raise UserError(f"`{function.name}` needs its argument `{missing[0]}`")
    if parameters.vararg:
        given[parameters.vararg.arg] = tuple(positional[count:])
    if parameters.kwarg:
        given[parameters.kwarg.arg] = dicts.fixed_dict(tracer, others)
    return given

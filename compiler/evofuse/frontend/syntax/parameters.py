"""The parameters of a `def` or a `lambda`, sorted into their kinds."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from lark import Token

from evofuse.frontend.syntax.checks import check_distinct
from evofuse.frontend.syntax.errors import SyntaxFault

_ORDER = "the order is `a, /, b, *args, c, **kwargs`"


class Parameter(NamedTuple):
    mark: Token | None  # `/`, `*` or `**`.
    name: ast.arg | None
    default: ast.expr | None


def arranged(parameters: Sequence[Parameter]) -> ast.arguments:
    check_distinct([name for _, name, _ in parameters if name], "parameter")
    result, star = ast.arguments([], [], None, [], [], None, []), None
    for mark, name, default in parameters:
        if result.kwarg:
            raise SyntaxFault(f"no parameter can follow `**{result.kwarg.arg}`", result.kwarg, _ORDER)
        if mark == "/" and result.args and not (star or result.posonlyargs):
            result.posonlyargs, result.args = result.args, []
        elif mark == "*" and not star:
            star, result.vararg = mark, name
        elif mark == "**":
            result.kwarg = name
        elif mark:
            raise SyntaxFault(f"`{mark}` cannot stand here among the parameters", mark, _ORDER)
        elif name and star:
            result.kwonlyargs.append(name)
            result.kw_defaults.append(default)
        elif name:
            if result.defaults and not default:
                message = f"parameter `{name.arg}` has no default but follows one that has"
                raise SyntaxFault(message, name, "put the parameters with defaults last")
            result.args.append(name)
            result.defaults += [default] if default else []
    if star and not (result.vararg or result.kwonlyargs):
        raise SyntaxFault("a parameter must follow this `*`", star, _ORDER)
    return result

"""The rules of syntax that the grammar does not hold."""

import ast
import re
import sys
import warnings
from collections.abc import Sequence

from lark import Token

from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.errors import SyntaxFault, place, shortened
from evofuse.frontend.syntax.nodes import Evolve


def checked_number(token: Token) -> complex:
    is_integer = re.fullmatch(r"0[xXoObB]\w*|[0-9_]+", token)
    large = SyntaxFault("this integer is too large", token, "integers have 64 bits; write a float such as `1e30`")
    if is_integer and len(token) > sys.float_info.max_exp:
        raise large
    try:
        value = int(token, 0) if is_integer else complex(token) if token[-1] in "jJ" else float(token)
    except ValueError:
        advice = "write numbers like `7` (no leading zero), `0.5`, `1e-3` or `0xff`, and products like `2 * x`"
        raise SyntaxFault(f"`{shortened(token)}` is not a number", token, advice) from None
    if is_integer and value.real > sys.float_info.max:
        raise large
    return value


def prefix_of(string: Token) -> str:
    return string[: string.index(string[-1])].lower()


def checked_f_string(tokens: Sequence[Token]) -> ast.expr:
    """Every part has the place of the whole."""
    try:
        with warnings.catch_warnings(action="ignore"):
            string = ast.parse(" ".join(tokens), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise SyntaxFault("this f-string is not valid", tokens[0], "write each value as `{name}`") from None
    for part in ast.walk(string):
        if part._attributes:
            place(part, tokens[0], tokens[-1])
    return string


def checked_string(token: Token) -> str:
    if (prefix := prefix_of(token)) not in ("", "r", "u"):
        message = f"strings with the prefix `{prefix}` are not part of the language"
        raise SyntaxFault(message, token, "use a plain string")
    try:
        with warnings.catch_warnings(action="ignore"):  # As in Python, an unknown escape keeps its backslash.
            value: str = ast.literal_eval(token.value)
        value.encode()
    except (SyntaxError, ValueError):
        advice = "write `\\\\` for a backslash, or `/` in a path"
        raise SyntaxFault("this string holds an invalid escape or character", token, advice) from None
    return value


def check_distinct(nodes: Sequence[ast.arg | ast.keyword], kind: str) -> None:
    seen = set()
    for node in nodes:
        if node.arg in seen:
            raise SyntaxFault(f"{kind} `{node.arg}` is given twice", node, "remove or rename one of them")
        seen.add(node.arg)


def check_target(target: ast.expr) -> None:
    if isinstance(target, ast.Tuple | ast.List):
        stars = [element for element in target.elts if isinstance(element, ast.Starred)]
        if len(stars) > 1:
            raise SyntaxFault("only one target can have a `*`", stars[1], "remove this `*`")
    elif not isinstance(target, ast.Name | ast.Attribute | ast.Subscript | ast.Starred):
        advice = "assign to a name (letters, digits and `_`) or to an item such as `a[i]`; compare with `==`"
        raise SyntaxFault("cannot assign to this expression", target, advice)


def check_single_target(target: ast.expr, what: str) -> None:
    if isinstance(target, ast.Tuple | ast.List):
        raise SyntaxFault(f"{what} takes a single target", target, "write one statement for each")


def check_statements(statements: Sequence[ast.stmt]) -> None:
    """Refuse what is well formed but out of place."""
    pending: list[tuple[ast.AST, bool, bool]] = [(statement, False, False) for statement in reversed(statements)]
    while pending:
        node, in_function, in_loop = pending.pop()
        if isinstance(node, ast.Return) and not in_function:
            raise SyntaxFault(
                "`return` is outside a function", node, "indent it under a `def`, or use `output name = value`"
            )
        if isinstance(node, Evolve) and in_function and ast.Return in scopes.exits(node.body):
            raise SyntaxFault("`return` cannot leave an `evolve` loop", node, "write `stop when condition`")
        if isinstance(node, ast.Break | ast.Continue) and not in_loop:
            message = f"`{type(node).__name__.lower()}` is outside a `for` or `while` loop"
            raise SyntaxFault(message, node, "to end an `evolve` loop, write `stop when condition`")
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.NamedExpr):
            raise SyntaxFault("`:=` assigns only within an expression", node, "assign with `=`")
        if isinstance(node, ast.Nonlocal) and not in_function:
            raise SyntaxFault("`nonlocal` is outside a function", node, "leave it out")
        in_outer_loop = in_loop
        if isinstance(node, ast.FunctionDef):
            in_function, in_loop = True, False
        elif isinstance(node, ast.For | ast.While | Evolve):
            in_loop = not isinstance(node, Evolve)
        for child in reversed(list(ast.iter_child_nodes(node))):
            unpacks = isinstance(node, ast.Tuple | ast.List | ast.Set | ast.Call) and child is not getattr(
                node, "func", None
            )
            if isinstance(child, ast.Starred) and not unpacks:
                raise SyntaxFault("`*` can unpack only in a list, a tuple or a call", child, "write `[*values]`")
            is_loop_else = isinstance(node, ast.For | ast.While) and child in node.orelse
            pending.append((child, in_function, in_outer_loop if is_loop_else else in_loop))

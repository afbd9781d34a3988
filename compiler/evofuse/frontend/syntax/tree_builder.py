"""The `ast` node that each rule of the grammar stands for."""

import ast
import unicodedata
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from lark import Token, Transformer, v_args

from evofuse.frontend.syntax import checks
from evofuse.frontend.syntax import parameters as signatures
from evofuse.frontend.syntax.errors import MAX_DEPTH, SyntaxFault, place, too_deep
from evofuse.frontend.syntax.nodes import Evolve, Log, Output, Param, Stop


class _Piece(NamedTuple):
    """What a rule built. Its tokens include any brackets around it, which the node's own position does not."""

    value: Any
    first: Token
    last: Token
    depth: int


_PUNCTUATION = {
    *("(", ")", "[", "]", "{", "}", ":=", ",", ":", ";", ".", "=", "->", "|>"),
    *("def", "if", "elif", "else", "for", "while", "return", "assert", "from", "import", "as", "lambda"),
    *("with", "try", "except", "finally", "raise", "del", "nonlocal"),
}


def _reduce(build: Callable[..., Any], _rule: str, children: list[Any], _meta: None) -> Any:
    """Call a rule's method without the punctuation, then give the new node its position and depth."""
    values, ends, depth = [], [], 0
    for child in children:
        if isinstance(child, _Piece):
            values.append(child.value)
            ends += [child.first, child.last]
            depth = max(depth, child.depth)
        elif isinstance(child, Token):
            ends.append(child)
            if not (child.value in _PUNCTUATION or child.type.startswith("_")):
                values.append(child)
        else:
            values.append(child)
    node = build(*values)
    if not ends:
        return node
    if isinstance(node, ast.AST) and not any(node is value for value in values):
        depth += 1
        if node._attributes and not hasattr(node, "lineno"):
            place(node, ends[0], ends[-1])
        if depth > MAX_DEPTH:
            raise too_deep(ends[0])
    return _Piece(node, ends[0], ends[-1], depth)


def _identifier(token: Token) -> str:
    return unicodedata.normalize("NFKC", token.value)


def _stored(target: Any, context: type[ast.expr_context] = ast.Store) -> Any:
    """The same expression, as the target of an assignment or of `del`."""
    checks.check_target(target)
    target.ctx = context()
    if isinstance(target, ast.Starred):
        _stored(target.value, context)
    for element in getattr(target, "elts", ()):
        _stored(element, context)
    return target


_BINARY: dict[str, type[ast.operator]] = {
    "+": ast.Add, "-": ast.Sub, "*": ast.Mult, "/": ast.Div, "//": ast.FloorDiv, "%": ast.Mod, "**": ast.Pow,
    "@": ast.MatMult, "<<": ast.LShift, ">>": ast.RShift, "&": ast.BitAnd, "|": ast.BitOr, "^": ast.BitXor,
}  # fmt: skip
_UNARY: dict[str, type[ast.unaryop]] = {"+": ast.UAdd, "-": ast.USub, "~": ast.Invert, "not": ast.Not}
_RELATIONS: dict[str, type[ast.cmpop]] = {
    "==": ast.Eq, "!=": ast.NotEq, "<": ast.Lt, "<=": ast.LtE, ">": ast.Gt, ">=": ast.GtE,
    "in": ast.In, "not in": ast.NotIn, "is": ast.Is, "is not": ast.IsNot,
}  # fmt: skip
_Entry = tuple[ast.expr | None, ast.expr]
_Block = list[ast.stmt]


@v_args(wrapper=_reduce)
class TreeBuilder(Transformer[Token, Any]):
    """One method for each rule. The parser calls them as it goes, so nothing here recurses."""

    def same(self, value: Any) -> Any:
        return value

    def sequence(self, *statements: ast.stmt) -> _Block:
        return list(statements)

    def block(self, *parts: ast.stmt | _Block) -> _Block:
        return [statement for part in parts for statement in (part if isinstance(part, list) else [part])]

    def function(self, name: Token, parameters: ast.arguments, returns: ast.expr | None, body: _Block) -> ast.stmt:
        return ast.FunctionDef(_identifier(name), parameters, body, [], returns)

    def parameters(self, *parameters: signatures.Parameter) -> ast.arguments:
        return signatures.arranged(parameters)

    def parameter(self, name: ast.arg, default: ast.expr | None) -> signatures.Parameter:
        return signatures.Parameter(None, name, default)

    def marked_parameter(self, mark: Token, name: ast.arg | None = None) -> signatures.Parameter:
        return signatures.Parameter(mark, name, None)

    def parameter_name(self, name: Token, annotation: ast.expr | None = None) -> ast.arg:
        return ast.arg(_identifier(name), annotation)

    def if_(self, test: ast.expr, body: _Block, otherwise: ast.stmt | _Block | None) -> ast.stmt:
        return ast.If(test, body, [otherwise] if isinstance(otherwise, ast.stmt) else otherwise or [])

    def for_(self, target: ast.expr, _in: Token, values: ast.expr, body: _Block, otherwise: _Block | None) -> ast.stmt:
        return ast.For(_stored(target), values, body, otherwise or [])

    def while_(self, test: ast.expr, body: _Block, otherwise: _Block | None) -> ast.stmt:
        return ast.While(test, body, otherwise or [])

    def with_(self, *parts: Any) -> ast.stmt:
        return ast.With(list(parts[:-1]), parts[-1])

    def context(self, value: ast.expr, target: ast.expr | None = None) -> ast.withitem:
        return ast.withitem(value, target and _stored(target))

    def try_(
        self, body: _Block, handlers: list[ast.ExceptHandler], otherwise: _Block | None, final: _Block | None
    ) -> ast.stmt:
        if not handlers and (otherwise or not final):
            raise SyntaxFault("the `try` around this has no `except`", body[0], "add one, or leave out the `try`")
        return ast.Try(body, handlers, otherwise or [], final or [])

    def handler(self, kind: ast.expr | None, name: Token | None, body: _Block) -> ast.ExceptHandler:
        return ast.ExceptHandler(kind, _identifier(name) if name else None, body)

    def raise_(self, exception: ast.expr | None = None, cause: ast.expr | None = None) -> ast.stmt:
        return ast.Raise(exception, cause)

    def delete(self, *targets: ast.expr) -> ast.stmt:
        return ast.Delete([_stored(target, ast.Del) for target in targets])

    def nonlocal_(self, *names: Token) -> ast.stmt:
        return ast.Nonlocal(list(map(_identifier, names)))

    def named_expression(self, target: ast.Name, value: ast.expr) -> ast.expr:
        return ast.NamedExpr(_stored(target), value)

    def evolve(self, target: ast.Name, count: ast.expr | None, body: _Block) -> ast.stmt:
        return Evolve(target, count, body)

    def named(self, word: Token, name: Token, value: ast.expr) -> ast.stmt:
        return {"param": Param, "log": Log, "output": Output}[word](_identifier(name), value)

    def stop(self, test: ast.expr, reason: ast.expr | None = None) -> ast.stmt:
        return Stop(test, reason)

    def expression(self, value: ast.expr) -> ast.stmt:
        return ast.Expr(value)

    def assign(self, *sides: ast.expr) -> ast.stmt:
        return ast.Assign([_stored(target) for target in sides[:-1]], sides[-1])

    def augment(self, target: ast.expr, operator: Token, value: ast.expr) -> ast.stmt:
        checks.check_single_target(target, f"`{operator}`")
        return ast.AugAssign(_stored(target), _BINARY[operator[:-1]](), value)

    def annotate(self, target: ast.expr, annotation: ast.expr, value: ast.expr | None = None) -> ast.stmt:
        checks.check_single_target(target, "an annotation")
        return ast.AnnAssign(_stored(target), annotation, value, int(isinstance(target, ast.Name)))

    def return_(self, value: ast.expr | None = None) -> ast.stmt:
        return ast.Return(value)

    def assert_(self, test: ast.expr, message: ast.expr | None = None) -> ast.stmt:
        return ast.Assert(test, message)

    def word(self, word: Token) -> ast.stmt:
        return {"pass": ast.Pass, "break": ast.Break, "continue": ast.Continue}[word]()

    def import_from(self, module: str, *names: ast.alias) -> ast.stmt:
        return ast.ImportFrom(module, list(names), 0)

    def import_(self, *names: ast.alias) -> ast.stmt:
        return ast.Import(list(names))

    def alias(self, name: str, new_name: Token | None = None) -> ast.alias:
        return ast.alias(name, _identifier(new_name) if new_name else None)

    def dotted(self, *names: Token) -> str:
        return ".".join(map(_identifier, names))

    def tuple_(self, *elements: ast.expr) -> ast.expr:
        return ast.Tuple(list(elements), ast.Load())

    def list_(self, *elements: ast.expr) -> ast.expr:
        return ast.List(list(elements), ast.Load())

    def set_(self, *elements: ast.expr) -> ast.expr:
        return ast.Set(list(elements))

    def dict_(self, *entries: _Entry) -> ast.expr:
        return ast.Dict([key for key, _ in entries], [value for _, value in entries])

    def entry(self, key: ast.expr | Token, value: ast.expr) -> _Entry:
        return None if isinstance(key, Token) else key, value

    def set_comprehension(self, element: ast.expr, *clauses: ast.comprehension) -> ast.expr:
        return ast.SetComp(element, list(clauses))

    def dict_comprehension(self, entry: _Entry, *clauses: ast.comprehension) -> ast.expr:
        key, value = entry
        if key is None:
            raise SyntaxFault("`**` cannot unpack in a comprehension", value, "write `key: value`")
        return ast.DictComp(key, value, list(clauses))

    def starred(self, _star: Token, value: ast.expr) -> ast.expr:
        return ast.Starred(value, ast.Load())

    def conditional(self, body: ast.expr, test: ast.expr, otherwise: ast.expr) -> ast.expr:
        return ast.IfExp(test, body, otherwise)

    def lambda_(self, parameters: ast.arguments, body: ast.expr) -> ast.expr:
        return ast.Lambda(parameters, body)

    def boolean(self, *parts: Any) -> ast.expr:
        return ast.BoolOp(ast.Or() if parts[1] == "or" else ast.And(), list(parts[::2]))

    def compare(self, left: ast.expr, *parts: Any) -> ast.expr:
        return ast.Compare(left, list(parts[::2]), list(parts[1::2]))

    def relation(self, *words: Token) -> ast.cmpop:
        return _RELATIONS[" ".join(words)]()

    def pipe(self, value: ast.expr, stage: ast.expr) -> ast.expr:
        if isinstance(stage, ast.Call):
            return ast.copy_location(ast.Call(stage.func, [value, *stage.args], stage.keywords), stage)
        if isinstance(stage, ast.Name | ast.Attribute | ast.Subscript | ast.Lambda | ast.IfExp):
            return ast.copy_location(ast.Call(stage, [value], []), stage)
        advice = "to compute with a pipeline's result, put it in brackets: `(a |> f) + 1`"
        raise SyntaxFault("`|>` must be followed by a function or a call", stage, advice)

    def binary(self, left: ast.expr, operator: Token, right: ast.expr) -> ast.expr:
        return ast.BinOp(left, _BINARY[operator](), right)

    def unary(self, operator: Token, operand: ast.expr) -> ast.expr:
        return ast.UnaryOp(_UNARY[operator](), operand)

    def name(self, name: Token) -> ast.expr:
        return ast.Name(_identifier(name), ast.Load())

    def number(self, token: Token) -> ast.expr:
        return ast.Constant(checks.checked_number(token))

    def string(self, *tokens: Token) -> ast.expr:
        if any("f" in checks.prefix_of(token) for token in tokens):
            return checks.checked_f_string(tokens)
        return ast.Constant("".join(map(checks.checked_string, tokens)), "u" if tokens[0][0] == "u" else None)

    def singleton(self, word: Token) -> ast.expr:
        return ast.Constant({"True": True, "False": False, "None": None, "...": ...}[word])

    def comprehension(self, element: ast.expr, *clauses: ast.comprehension) -> ast.expr:
        return ast.ListComp(element, list(clauses))

    def generator(self, element: ast.expr, *clauses: ast.comprehension) -> ast.expr:
        return ast.GeneratorExp(element, list(clauses))

    def clause(self, target: ast.expr, _in: Token, values: ast.expr, *conditions: ast.expr) -> ast.comprehension:
        return ast.comprehension(_stored(target), values, list(conditions), 0)

    def attribute(self, value: ast.expr, name: Token) -> ast.expr:
        return ast.Attribute(value, _identifier(name), ast.Load())

    def subscript(self, value: ast.expr, index: ast.expr) -> ast.expr:
        return ast.Subscript(value, index, ast.Load())

    def slice_(self, lower: ast.expr | None, upper: ast.expr | None, step: ast.expr | None) -> ast.expr:
        return ast.Slice(lower, upper, step)

    def keyword(self, name: Token, value: ast.expr) -> ast.keyword:
        return ast.keyword(None if name == "**" else _identifier(name), value)

    def call(self, function: ast.expr, *arguments: ast.expr | ast.keyword) -> ast.expr:
        keywords = [argument for argument in arguments if isinstance(argument, ast.keyword)]
        checks.check_distinct([keyword for keyword in keywords if keyword.arg], "argument")
        for earlier, argument in pairwise(arguments):
            if isinstance(earlier, ast.keyword) and not isinstance(argument, ast.keyword):
                message = f"an argument without a name follows `{earlier.arg + '=' if earlier.arg else '**'}`"
                raise SyntaxFault(message, argument, "give it a name, or put it before the named ones")
        return ast.Call(function, [argument for argument in arguments if isinstance(argument, ast.expr)], keywords)

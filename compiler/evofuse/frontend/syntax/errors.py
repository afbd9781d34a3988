"""The rules of syntax that the grammar does not hold, and the messages for text that it refuses."""

import ast
import keyword
import re
import sys
import unicodedata
import warnings
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from lark import Token, UnexpectedCharacters
from lark.indenter import Indenter

from evofuse.frontend.syntax import scopes
from evofuse.frontend.syntax.nodes import Evolve

MAX_DEPTH = 200


class SyntaxFault(Exception):
    """A syntax error that does not yet know its file."""

    def __init__(self, message: str, where: ast.AST | Token, help: str) -> None:
        super().__init__(message)
        self.message = message
        self.node = place(ast.Pass(), where, where) if isinstance(where, Token) else where
        self.help = help


def place(node: Any, first: Any, last: Any) -> ast.AST:
    """Make a node reach from one token to another."""
    node.lineno, node.col_offset = first.line, first.column - 1
    node.end_lineno, node.end_col_offset = last.end_line, last.end_column - 1
    return node


def _marker(kind: str, line: Any, column: Any, width: int = 0) -> Token:
    return Token(kind, "", None, line, column, line, column + width)


def too_deep(where: Token) -> SyntaxFault:
    advice = "each operator of a chain and each `elif` is a level: use variables for the parts, or a list or a loop"
    return SyntaxFault(f"this is nested more than {MAX_DEPTH} levels deep", where, advice)


_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_INDENT_ADVICE = "only the lines under one that ends in `:` are indented"


class Layout(Indenter):
    """Turns indentation into tokens, and checks it together with brackets and characters."""

    NL_type, INDENT_type, DEDENT_type, tab_len = "_NEWLINE", "_INDENT", "_DEDENT", 8
    OPEN_PAREN_types, CLOSE_PAREN_types = ["LPAR", "LSQB", "LBRACE"], ["RPAR", "RSQB", "RBRACE"]

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        self.margins = [""]
        previous = None
        try:
            for token in super().process(_balanced(stream)):  # type: ignore[no-untyped-call]
                if token.type == "_INDENT":
                    yield _marker(token.type, token.end_line, 1, len(token))
                elif token.type not in ("_NEWLINE", "_DEDENT"):
                    previous = token
                    yield token
                elif previous:  # A block ends with its last word, whatever blank lines and comments follow.
                    yield _marker(token.type, previous.end_line, previous.end_column)
        except UnexpectedCharacters as error:
            raise _stray(error.char, error.line, error.column) from None

    def handle_NL(self, token: Token) -> Iterator[Token]:
        if self.paren_level == 0:
            margin = token.rpartition("\n")[2].replace("\f", "")
            where = _marker("", token.end_line, 1, len(margin))
            if margin in self.margins:
                del self.margins[self.margins.index(margin) + 1 :]
            elif margin.startswith(self.margins[-1]):
                self.margins.append(margin)
            elif self.margins[-1].startswith(margin):
                advice = "indent it exactly as far as the lines that it belongs with"
                raise SyntaxFault("this line's indentation matches no block above it", where, advice)
            else:
                advice = "indent with spaces only, or with tabs only"
                raise SyntaxFault(
                    "tabs and spaces are mixed, so the block that this line is in is ambiguous", where, advice
                )
        return super().handle_NL(token)


def _balanced(tokens: Iterator[Token]) -> Iterator[Token]:
    openers: list[Token] = []
    for index, token in enumerate(tokens):
        if index == 0 and token.type != "_NEWLINE" and token.column != 1:
            raise SyntaxFault("unexpected indentation", token, _INDENT_ADVICE)
        if token.type == "NAME" and not token.isidentifier():
            offset = next(i for i, letter in enumerate(token) if not (token[0] + letter).isidentifier())
            raise _stray(token[offset], token.line, (token.column or 1) + offset)
        if token.value in _CLOSERS:
            openers.append(token)
            if len(openers) > MAX_DEPTH:
                raise too_deep(token)
        elif token.value in _CLOSERS.values():
            if not openers:
                raise SyntaxFault(f"this `{token}` closes nothing", token, "remove it, or add the opening bracket")
            opener = openers.pop()
            if _CLOSERS[opener] != token:
                message = f"this `{opener}` is closed by `{token}` at line {token.line}, column {token.column}"
                raise SyntaxFault(message, opener, f"close it with `{_CLOSERS[opener]}`")
        yield token
    if openers:
        raise SyntaxFault(
            f"this `{openers[-1]}` is never closed", openers[-1], f"add the missing `{_CLOSERS[openers[-1]]}`"
        )


_PLAIN_FORMS = {
    "\u201c\u201d\u201e\u00ab\u00bb": '"',
    "\u2018\u2019\u201a\u00b4`": "'",
    "\u2010\u2011\u2013\u2014\u2212": "-",
    "\u00d7\u00b7": "*",
    "\u00f7": "/",
    "\u00b2": "**2",
    "\u2264": "<=",
    "\u2265": ">=",
    "\u2260": "!=",
    "!": "not",
}


def _stray(character: str, line: Any, column: int) -> SyntaxFault:
    where = _marker("", line, column, 1)
    if character in "\"'":
        return SyntaxFault("this string is never closed", where, "end it with the quotes that it starts with")
    if character == "\\":
        return SyntaxFault("a `\\` outside a string must end its line", where, "remove it, or what follows it")
    if character == "\0":
        return SyntaxFault(
            "this file holds zero bytes, so it is not UTF-8 text", where, "save it with the encoding UTF-8"
        )
    description = f"U+{ord(character):04X} {unicodedata.name(character, '').lower()}".strip()
    plain = next((form for forms, form in _PLAIN_FORMS.items() if character in forms), None)
    if character.isspace():
        advice = "replace it with a plain space; it may have been pasted from a document"
    elif plain or (plain := unicodedata.normalize("NFKC", character)) != character:
        advice = f"write `{plain}` in its place"
    else:
        advice = "remove it"
    shown = f"`{character}` ({description})" if character.isprintable() else description
    return SyntaxFault(f"the character {shown} is not part of the language", where, advice)


_FOREIGN_WORDS = {
    "class": "use functions, and `ga.record(...)` for a genome with named fields",
    "global": "pass the value as an argument, and return the new one",
    "yield": "return a list",
}
_FORMS = {
    "param": "param name = value",
    "log": "log name = value",
    "output": "output name = value",
    "stop": "stop when condition",
    "evolve": "evolve pop for generations:",
    "def": "def name(a, b=1):",
    "for": "for name in values:",
    "from": "from problems import sphere, rastrigin",
    "import": "import numpy as np",
}
_LINE_ENDS = ("_NEWLINE", "_INDENT", "_DEDENT", "$END")
_VALUE_ENDS = ("NAME", "NUMBER", "STRING", "RPAR", "RSQB", "RBRACE", "TRUE", "FALSE", "NONE")


def unexpected(tokens: Sequence[Token], index: int, expected: Collection[str]) -> SyntaxFault:
    """Say why the parser stopped at `tokens[index]`."""
    start = index
    while start and tokens[start - 1].type not in _LINE_ENDS:
        start -= 1
    token = tokens[index]
    if start == index:
        return _bad_start(tokens, index, expected)
    line = tokens[start:index]
    first, previous, following = line[0], line[-1], tokens[index + 1]
    in_brackets = sum((word.value in _CLOSERS) - (word.value in _CLOSERS.values()) for word in line) > 0
    second = tokens[start + 1]
    if first == "stop" and second.type in ("IF", "WHILE", "NAME"):
        return SyntaxFault("`stop` must be followed by `when`", second, f"write `{_FORMS['stop']}`")
    for word, after in ((token, following), (previous, token)):
        if keyword.iskeyword(word) and ((after.value in ("=", ",", ")") and word is token) or _is_lambda(word, after)):
            return SyntaxFault(f"`{word}` is a reserved word, so it cannot be a name", word, f"call it `{word}_`")
    if token.type == "RESERVED":
        return _foreign(token)
    if token == "=" and previous.type == "COMPARE":
        return SyntaxFault(f"`{previous}=` is not an operator", previous, "assign with `=`, and compare with `==`")
    only_reads = first != "def" if in_brackets else first.value in ("if", "elif", "while", "assert", "return", "stop")
    if token == "=" and previous.type in _VALUE_ENDS and only_reads:
        return SyntaxFault("`=` cannot assign here", token, "compare with `==`")
    opens_block = first.value in ("def", "if", "elif", "else", "for", "while", "with", "try", "except", "evolve")
    if token.type == "_NEWLINE" and opens_block and "COLON" in expected and previous.type in (*_VALUE_ENDS, "ELSE"):
        return SyntaxFault(f"missing `:` at the end of this `{first}` line", token, "add `:` here")
    if (previous.value, token.value) == ("else", "if"):
        return SyntaxFault("`else if` is not part of the language", previous, "write `elif`")
    if previous == token and token.value in ("&", "|"):
        return SyntaxFault(
            f"`{token}{token}` is not an operator", previous, f"write `{'and' if token == '&' else 'or'}`"
        )
    if token.type == "_NEWLINE":
        message = "this line ends before its statement does"
        advice = "complete it; to go on in the next line, put the expression in brackets"
    else:
        message = f"unexpected `{_shortened(token)}` after `{_shortened(previous)}`"
        advice = "a value, an operator or a comma is missing or extra here"
    if first.value in _FORMS and not in_brackets and second.type not in ("EQUAL", "LPAR", "LSQB", "DOT", "AUGMENTED"):
        advice = f"the form is `{_FORMS[first]}`"
    elif first == "elseif" or first == "elsif":
        advice = "write `elif`"
    elif token == "for" or (token == "," and "IF" in expected and "for" in line[1:]):
        advice = "a comprehension needs brackets of its own, and so does a tuple in it"
    elif sum((word == "if") - (word == "else") for word in line[1:]) > 0 and "for" not in line:
        advice = "a conditional value is written `a if condition else b`"
    return SyntaxFault(message, token, advice)


def _is_lambda(word: Token, after: Token) -> bool:
    """Whether `lambda` is meant as a variable, as in the mu and lambda of evolution strategies."""
    return word == "lambda" and after.type not in ("NAME", "COLON", "STAR", "POWER")


def _bad_start(tokens: Sequence[Token], index: int, expected: Collection[str]) -> SyntaxFault:
    token = tokens[index]
    word = tokens[index + 1] if token.type == "_INDENT" else token
    if word == "|>":
        return SyntaxFault("`|>` can start a line only inside brackets", word, "put the whole pipeline in `(` and `)`")
    if token.type == "_INDENT":
        return SyntaxFault("unexpected indentation", token, _INDENT_ADVICE)
    if "_INDENT" in expected:
        return SyntaxFault(
            "an indented block must follow this `:`", tokens[index - 2], "indent the lines that belong to it"
        )
    if token.value in ("else", "elif"):
        return SyntaxFault(
            f"this `{token}` has no `if`", token, "indent it exactly as far as its `if`, before any `else`"
        )
    if token.type == "RESERVED":
        return _foreign(token)
    if token == "@":
        return SyntaxFault("decorators are not part of the language", token, "leave it out: every function is compiled")
    return SyntaxFault(
        f"a statement cannot start with `{_shortened(token)}`", token, "remove it; a comment starts with `#`"
    )


def _foreign(word: Token) -> SyntaxFault:
    advice = _FOREIGN_WORDS.get(word, 'for code that needs all of Python, use `python("file.py:function")`')
    return SyntaxFault(f"`{word}` is not part of the language", word, advice)


def _shortened(text: str) -> str:
    head = text.partition("\n")[0][:30]
    return text if head == text else head + "..."


def checked_number(token: Token) -> complex:
    is_integer = re.fullmatch(r"0[xXoObB]\w*|[0-9_]+", token)
    large = SyntaxFault("this integer is too large", token, "integers have 64 bits; write a float such as `1e30`")
    if is_integer and len(token) > sys.float_info.max_exp:
        raise large
    try:
        value = int(token, 0) if is_integer else complex(token) if token[-1] in "jJ" else float(token)
    except ValueError:
        advice = "write numbers like `7` (no leading zero), `0.5`, `1e-3` or `0xff`, and products like `2 * x`"
        raise SyntaxFault(f"`{_shortened(token)}` is not a number", token, advice) from None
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

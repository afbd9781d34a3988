"""Syntax errors, and the messages for text that the grammar refuses."""

import ast
import keyword
from collections.abc import Collection, Sequence
from typing import Any

from lark import Token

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


def too_deep(where: Token) -> SyntaxFault:
    advice = "each operator of a chain and each `elif` is a level: use variables for the parts, or a list or a loop"
    return SyntaxFault(f"this is nested more than {MAX_DEPTH} levels deep", where, advice)


CLOSERS = {"(": ")", "[": "]", "{": "}"}
INDENT_ADVICE = "only the lines under one that ends in `:` are indented"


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
    in_brackets = sum((word.value in CLOSERS) - (word.value in CLOSERS.values()) for word in line) > 0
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
        message = f"unexpected `{shortened(token)}` after `{shortened(previous)}`"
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
        return SyntaxFault("unexpected indentation", token, INDENT_ADVICE)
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
        f"a statement cannot start with `{shortened(token)}`", token, "remove it; a comment starts with `#`"
    )


def _foreign(word: Token) -> SyntaxFault:
    advice = _FOREIGN_WORDS.get(word, 'for code that needs all of Python, use `python("file.py:function")`')
    return SyntaxFault(f"`{word}` is not part of the language", word, advice)


def shortened(text: str) -> str:
    head = text.partition("\n")[0][:30]
    return text if head == text else head + "..."

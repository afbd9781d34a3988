"""Indentation, brackets and stray characters, which are checked as the text becomes tokens."""

import unicodedata
from collections.abc import Iterator
from typing import Any

from lark import Token, UnexpectedCharacters
from lark.indenter import Indenter

from evofuse.frontend.syntax.errors import CLOSERS, INDENT_ADVICE, MAX_DEPTH, SyntaxFault, too_deep


def _marker(kind: str, line: Any, column: Any, width: int = 0) -> Token:
    return Token(kind, "", None, line, column, line, column + width)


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
            raise SyntaxFault("unexpected indentation", token, INDENT_ADVICE)
        if token.type == "NAME" and not token.isidentifier():
            offset = next(i for i, letter in enumerate(token) if not (token[0] + letter).isidentifier())
            raise _stray(token[offset], token.line, (token.column or 1) + offset)
        if token.value in CLOSERS:
            openers.append(token)
            if len(openers) > MAX_DEPTH:
                raise too_deep(token)
        elif token.value in CLOSERS.values():
            if not openers:
                raise SyntaxFault(f"this `{token}` closes nothing", token, "remove it, or add the opening bracket")
            opener = openers.pop()
            if CLOSERS[opener] != token:
                message = f"this `{opener}` is closed by `{token}` at line {token.line}, column {token.column}"
                raise SyntaxFault(message, opener, f"close it with `{CLOSERS[opener]}`")
        yield token
    if openers:
        raise SyntaxFault(
            f"this `{openers[-1]}` is never closed", openers[-1], f"add the missing `{CLOSERS[openers[-1]]}`"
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

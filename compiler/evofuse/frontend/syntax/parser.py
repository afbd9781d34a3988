"""From the text of a pipeline to a tree of `ast` nodes."""

import ast
import hashlib
import io
import keyword
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import lark
from lark import Lark, Token, UnexpectedToken

from evofuse.frontend.syntax import checks
from evofuse.frontend.syntax.errors import SyntaxFault, unexpected
from evofuse.frontend.syntax.layout import Layout
from evofuse.frontend.syntax.nodes import Source
from evofuse.frontend.syntax.tree_builder import TreeBuilder
from evofuse.installation import cache_folder
from evofuse_runtime.errors import UserError, UserErrors
from evofuse_runtime.store.paths import write_atomically

MAX_ERRORS = 20


def parse(source: Source) -> list[ast.stmt]:
    """The statements of a pipeline. A fault in one top-level statement does not hide those in the next."""
    parser = _parser()
    statements: list[ast.stmt] = []
    faults: list[SyntaxFault] = []
    try:
        tokens = _mark_keywords(Layout().process(parser.lex("\n".join([*source.lines, "", ""]))))
        for statement in _top_level_statements(tokens):
            try:
                statements += _parse_tokens(parser, statement)
            except SyntaxFault as fault:
                faults.append(fault)
                if len(faults) == MAX_ERRORS:
                    break
    except SyntaxFault as fault:  # After a fault in brackets, quotes or indentation, the rest cannot be trusted.
        faults.append(fault)
    errors = [UserError(fault.message, source.span(fault.node), fault.help) for fault in faults]
    if errors:
        raise errors[0] if len(errors) == 1 else UserErrors(errors)
    return statements


@cache
def _parser() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    digest = hashlib.sha256((grammar + lark.__version__).encode()).hexdigest()
    stored = cache_folder() / f"grammar-{digest[:16]}.pickle"
    with suppress(Exception), stored.open("rb") as file:  # Tables that are missing or damaged are built again.
        return Lark.load(file)
    parser = Lark(grammar, parser="lalr", lexer="basic", keep_all_tokens=True, transformer=TreeBuilder())
    # Lark's own `cache=` writes in place, where two processes could mix their tables.
    tables = io.BytesIO()
    parser.save(tables)
    with suppress(OSError):
        write_atomically(stored, tables.getvalue())
    return parser


_SOFT_KEYWORDS = {"param": "NAMING", "log": "NAMING", "output": "NAMING", "evolve": "_EVOLVE"}
_BEFORE_STATEMENT = {"_NEWLINE", "_INDENT", "_DEDENT", "SEMICOLON", "COLON"}


def _mark_keywords(tokens: Iterator[Token]) -> Iterator[Token]:
    """Two names in a row are never Python, so the language's own words need not be reserved."""
    before, previous = "_NEWLINE", Token("_NEWLINE", "")
    for token in tokens:
        if token.type == "NAME" and keyword.iskeyword(token):
            token.type = "RESERVED"
        elif token.type == previous.type == "NAME" and before in _BEFORE_STATEMENT:
            if (previous.value, token.value) == ("stop", "when"):
                previous.type, token.type = "_STOP", "_WHEN"
            else:
                previous.type = _SOFT_KEYWORDS.get(previous.value, "NAME")
        before, previous = previous.type, token
        yield token


def _top_level_statements(tokens: Iterator[Token]) -> Iterator[list[Token]]:
    statement: list[Token] = []
    depth = 0
    for token in tokens:
        ended = depth == 0 and statement and statement[-1].type in ("_NEWLINE", "_DEDENT")
        goes_on = token.type == "_INDENT" or token.value in ("elif", "else", "except", "finally")
        if ended and not goes_on and statement[-2].type != "COLON":
            yield statement
            statement = []
        depth += (token.type == "_INDENT") - (token.type == "_DEDENT")
        statement.append(token)
    if statement:
        yield statement


def _parse_tokens(parser: Lark, tokens: list[Token]) -> list[ast.stmt]:
    state = parser.parse_interactive("")
    stream = [*tokens, Token.new_borrow_pos("$END", "", tokens[-1])]
    for index, token in enumerate(stream):
        try:
            result = state.feed_token(token)
        except UnexpectedToken as error:
            raise unexpected(stream, index, error.expected) from None
    checks.check_statements(result.value)
    return result.value

"""The names in a tree's formula, and the row that a formula stands for."""

import ast
import builtins
import functools
import keyword
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from evofuse_dialects.ga.types import Field
from evofuse_runtime.abi import tree
from evofuse_runtime.errors import UserError
from evofuse_runtime.genomes.formulas import SPELLINGS

OPERATORS: dict[type[ast.AST], str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_BUILT_IN = {spelling: name for name, spelling in SPELLINGS.items()}


@functools.cache
def _reserved() -> frozenset[str]:
    """The names that mean something else to SymPy's parser."""
    functions = (name for name, value in vars(builtins).items() if type(value) is type(len))
    listed = Path(__file__).with_name("sympy_names.txt").read_text().split()
    return frozenset((*listed, *functions, *keyword.kwlist, *tree.ARITIES, "__debug__"))


def safe_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Different identifiers, each as near to its name as SymPy allows."""
    safe: list[str] = []
    used = set(taken)
    for name in names:
        letters = (c if c.isalnum() and f"_{c}".isidentifier() else " " for c in unicodedata.normalize("NFKC", name))
        word = name if name.isascii() and name.isidentifier() else re.sub(" +", "_", "".join(letters).strip())
        word = word if word.isidentifier() else f"x{word}"
        while word in used or word in _reserved():
            word += "_"
        used.add(word)
        safe.append(word)
    return safe


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(value=int(value) | float(value)):
            if abs(value) > float(np.finfo(np.float32).max):
                raise UserError("the numbers in a formula must be finite as float32")
            return float(value)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant() as operand) if (size := _number(operand)) is not None:
            return -size
    return None


def _read(field: Field, node: ast.expr) -> tuple[int, float, list[ast.expr]]:
    """A node's symbol, value and arguments."""
    constant = len(field.functions)
    if (value := _number(node)) is not None:
        if not field.constants:
            raise UserError(f"these trees have no constants, such as {value:g}")
        return constant, value, []
    match node:
        case ast.Name(id=name):
            if name not in field.variables:
                raise UserError(f"these trees have no variable `{name}`", help=f"use {', '.join(field.variables)}")
            return constant + 1 + field.variables.index(name), 1.0, []
        case ast.BinOp(left, ast.Mult(), ast.Name() as right) if field.weighted and (w := _number(left)) is not None:
            return _read(field, right)[0], w, []
        case ast.BinOp(left, ast.Pow(), ast.Constant(value=int(2))) if "square" in field.functions:
            name, arguments = "square", [left]
        case ast.BinOp(left, op, right) if type(op) in OPERATORS:
            name, arguments = OPERATORS[type(op)], [left, right]
        case ast.UnaryOp(ast.USub(), operand):
            name, arguments = "neg", [operand]
        case ast.Call(ast.Name(id=name), arguments, []):
            name = _BUILT_IN.get(name, name)
        case _:
            raise UserError(f"`{ast.unparse(node)}` cannot be part of a tree")
    if name not in field.functions:
        raise UserError(f"these trees have no function `{name}`", help=f"they have {' '.join(field.functions)}")
    if len(arguments) != (arity := field.arities[symbol := field.functions.index(name)]):
        raise UserError(f"`{name}` takes {arity} argument{'s' * (arity != 1)}, but is given {len(arguments)}")
    return symbol, 0.0, arguments


def parse(field: Field, text: str) -> np.ndarray:
    """The whole row."""
    words: list[int] = []

    def add(node: ast.expr, level: int) -> None:
        if level >= field.max_depth:
            raise UserError(f"this formula is deeper than `max_depth`, which is {field.max_depth}")
        (symbol, value, arguments), first = _read(field, node), len(words)
        for argument in arguments:
            add(argument, level + 1)
        words.append(tree.node(symbol, level, len(words) - first + 1, int(np.float32(value).view(np.uint32))))

    try:
        root = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        raise UserError(f"{text!r} is not a formula", help='write one as in Python, such as "x0 + 1"') from None
    add(root, 0)
    if len(words) > (limit := tree.capacity_of(field.length)):
        raise UserError(f"this formula has {len(words)} nodes, but `max_size` is {limit}")
    return np.array([len(words), *words, *[0] * (limit - len(words))], np.int64)

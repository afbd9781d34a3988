"""Arithmetic on trees, such as `a + b * tree`. It gives a formula, for an output."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from evofuse.builder.array import Array
from evofuse.builder.ops import F64, I64
from evofuse.builder.scalar import Scalar, lift
from evofuse.frontend.tracing.conversions import concatenate
from evofuse.frontend.tracing.values import Opaque, Structure, Value, describe
from evofuse.genomes.tree import Tree
from evofuse.genomes.tree_text import OPERATORS
from evofuse_runtime.abi.manifest import ValueLayout
from evofuse_runtime.errors import UserError


class Formula(Opaque):
    """The operator `fixed` applied to its fields, which are float64 numbers, trees or formulas."""

    noun = "a formula"

    def steps(self) -> Iterator[Value]:
        """Its numbers, trees and operators, in postfix order."""
        for part in self.fields.values():
            yield from part.steps() if isinstance(part, Formula) else [part]
        yield self.fixed

    def words(self) -> Array:
        """The bits of each number and the row of each tree, in that order."""
        return concatenate(
            [
                Array.of_items([step.bits_as(I64)]) if isinstance(step, Scalar) else Array.over(step.words())
                for step in self.steps()
                if not isinstance(step, str)
            ]
        )

    def layout(self, stored: ValueLayout) -> ValueLayout:
        def described(step: Value) -> Value:
            if isinstance(step, Structure):
                return step.kind.layout(stored).symbols | {"words": step.kind.length}
            return step if isinstance(step, str) else None

        steps = [described(step) for step in self.steps()]
        return replace(stored, kind="formula", symbols={"steps": steps})


def _is_formula(value: Value) -> bool:
    return isinstance(value, Formula) or (isinstance(value, Structure) and isinstance(value.kind, Tree))


def operate(op: ast.AST, *operands: Value) -> Formula | None:
    """None unless an operand is a tree or a formula."""
    if not any(map(_is_formula, operands)):
        return None
    name = "neg" if isinstance(op, ast.USub) else OPERATORS.get(type(op))
    if name is None:
        raise UserError("a formula takes only `+`, `-`, `*`, `/` and `**`", help="call the tree to get its value")
    for operand in operands:
        if not (_is_formula(operand) or isinstance(operand, Scalar)):
            message = f"a formula is made of trees and numbers, not of {describe(operand)}"
            raise UserError(message, help="call the tree to get its value")
    parts = [operand if _is_formula(operand) else lift(operand).to(F64) for operand in operands]
    formula = Formula({str(number): part for number, part in enumerate(parts)}, name)
    if len({step.fixed.variables for step in formula.steps() if isinstance(step, Structure)}) > 1:
        raise UserError("the trees of a formula must have the same variables")
    return formula

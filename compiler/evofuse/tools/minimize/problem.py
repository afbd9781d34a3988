"""What is known of a search before any algorithm is chosen: the genome's fields, and what the function returns."""

import ast
from dataclasses import dataclass

import numpy as np

from evofuse.tools.minimize.space import Space
from evofuse_runtime.errors import UserError

_UNPACKED = """
def unpacked(x):
    values = concatenate([array([part]).reshape(-1) for part in {call}])
    assert len(values) == {count}, "it must return {count} numbers"{require}
    return {objectives}
"""

_ARGUMENTS = ("n", "low", "high", "dtype")
FEW_VALUES = 32  # An integer with no more values than this is often a label, such as a colour or a machine.


@dataclass(frozen=True)
class _Field:
    """`name` is empty unless the genome is a record. The arguments are text."""

    name: str
    kind: str
    arguments: dict[str, str]

    def of(self, genome: str) -> str:
        return f"{genome}.{self.name}" if self.name else genome

    @property
    def is_quantity(self) -> bool:
        if self.kind != "ga.integer":
            return self.kind == "ga.real"
        try:
            low, high = (ast.literal_eval(self.arguments[side]) for side in ("low", "high"))
            return bool(np.max(np.subtract(high, low, dtype=float)) >= FEW_VALUES)
        except (KeyError, TypeError, ValueError):  # Left to the compiler, which says what is wrong.
            return False

    def python_type(self) -> str | None:
        """The type in which a Python function gets a lone number."""
        if "n" in self.arguments:
            return None
        if self.kind == "ga.choice" and (values := self.arguments.get("values", "")):
            numbers = [node.value for node in ast.walk(ast.parse(values)) if isinstance(node, ast.Constant)]
            return "int" if "inf" not in values and all(type(number) is int for number in numbers) else None
        return {"ga.real": "float", "ga.integer": "int"}.get(self.kind)


def _fields(node: ast.expr, name: str = "") -> list[_Field]:
    if not isinstance(node, ast.Call):
        return []
    if (kind := ast.unparse(node.func)) == "ga.record":
        return [field for keyword in node.keywords for field in _fields(keyword.value, str(keyword.arg))]
    given = dict(zip(_ARGUMENTS, node.args, strict=False)) | {str(each.arg): each.value for each in node.keywords}
    return [_Field(name, kind, {argument: ast.unparse(value) for argument, value in given.items()})]


def _changed(genome: str, values: dict[str, str]) -> str:
    """A genome with other values for some of its fields."""
    return values.get("") or f"{genome}.replace({', '.join(f'{name}={value}' for name, value in values.items())})"


class Problem:
    """The function returns `objectives` numbers, and then `constraints` more."""

    def __init__(self, direction: str, space: Space, objectives: int = 1, constraints: int = 0) -> None:
        self.direction, self.space, self.objectives, self.constraints = direction, space, objectives, constraints
        try:
            self.fields = _fields(ast.parse(space.genome.strip(), mode="eval").body)
        except SyntaxError:
            raise UserError(f"{space.genome!r} is not a genome", help="use one of `evofuse.ga`") from None

    @property
    def has_bits(self) -> bool:
        return any(field.kind == "ga.binary" for field in self.fields)

    @property
    def is_numeric(self) -> bool:
        return all(field.kind in ("ga.real", "ga.integer", "nn.mlp") for field in self.fields)

    @property
    def is_continuous(self) -> bool:
        """Whether steps in some direction are a good way through the space."""
        return self.is_numeric and any(field.is_quantity for field in self.fields)

    @property
    def is_permutation(self) -> bool:
        return [(field.name, field.kind) for field in self.fields] == [("", "ga.permutation")]

    def as_python_calls(self, function: str) -> tuple[list[str], str]:
        """Definitions, and a fitness that treats a compiled function as it would one in Python.

        It is given lone numbers as Python's own `int` and `float`, and may return its numbers in lists or arrays.
        """
        numbers = {field.name: f"{kind}({field.of('x')})" for field in self.fields if (kind := field.python_type())}
        call = f"{function}({_changed('x', numbers) if numbers else 'x'})"
        if (count := self.objectives + self.constraints) == 1:
            return [], f"lambda x: {call}" if numbers else function
        require = f"\n    ga.require(values[{self.objectives}:] <= 0)" if self.constraints else ""
        objectives = ", ".join(f"values[{number}]" for number in range(self.objectives))
        return [_UNPACKED.format(call=call, count=count, require=require, objectives=objectives)], "unpacked"

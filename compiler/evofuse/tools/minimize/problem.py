"""What is known of a search before any algorithm is chosen: the genome's fields, and what the function returns."""

import ast

from evofuse.tools.minimize.genome_calls import fields_of
from evofuse.tools.minimize.space import Space
from evofuse_runtime.errors import UserError

_UNPACKED = """
def unpacked(x):
    values = concatenate([array([part]).reshape(-1) for part in {call}])
    assert len(values) == {count}, "it must return {count} numbers"{require}
    return {objectives}
"""


def _changed(genome: str, values: dict[str, str]) -> str:
    """A genome with other values for some of its fields."""
    return values.get("") or f"{genome}.replace({', '.join(f'{name}={value}' for name, value in values.items())})"


class Problem:
    """The function returns `objectives` numbers, and then `constraints` more."""

    def __init__(self, direction: str, space: Space, objectives: int = 1, constraints: int = 0) -> None:
        self.direction, self.space, self.objectives, self.constraints = direction, space, objectives, constraints
        try:
            self.fields = fields_of(ast.parse(space.genome.strip(), mode="eval").body)
        except SyntaxError:
            raise UserError(f"{space.genome!r} is not a genome", help="use one of `evofuse.ga`") from None
        if space.is_ragged and all(field.has_fixed_size for field in self.fields):
            raise UserError("the genomes of `start` differ in length")

    @property
    def has_bits(self) -> bool:
        return any(field.has_bits for field in self.fields)

    @property
    def is_numeric(self) -> bool:
        return all(field.is_numeric for field in self.fields)

    @property
    def is_continuous(self) -> bool:
        """Whether steps in some direction are a good way through the space."""
        return self.is_numeric and any(field.is_quantity for field in self.fields)

    @property
    def is_permutation(self) -> bool:
        return any(field.is_order and not field.name for field in self.fields)

    def as_python_calls(self, function: str) -> tuple[list[str], str]:
        """Definitions, and a fitness that treats a compiled function as it would one in Python.

        It is given lone numbers as Python's own `int` and `float`, and may return its numbers in lists or arrays.
        """
        numbers = {
            field.name: f"{field.number_type}({f'x.{field.name}' if field.name else 'x'})"
            for field in self.fields
            if field.number_type and "n" not in field.arguments
        }
        call = f"{function}({_changed('x', numbers) if numbers else 'x'})"
        if (count := self.objectives + self.constraints) == 1:
            return [], f"lambda x: {call}" if numbers else function
        require = f"\n    ga.require(values[{self.objectives}:] <= 0)" if self.constraints else ""
        objectives = ", ".join(f"values[{number}]" for number in range(self.objectives))
        return [_UNPACKED.format(call=call, count=count, require=require, objectives=objectives)], "unpacked"

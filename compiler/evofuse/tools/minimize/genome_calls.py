"""What the call that makes a genome says of it. `minimize` chooses an algorithm from this, before any compiling."""

import ast
from dataclasses import dataclass

import numpy as np

_ARGUMENTS = ("n", "low", "high", "dtype")
FEW_VALUES = 32  # An integer with no more values than this is often a label, such as a colour or a machine.


@dataclass(frozen=True)
class GenomeCall:
    """One field of a genome. `name` is empty unless that is a record."""

    name: str
    node: ast.Call

    is_numeric = False
    is_order = False
    has_fixed_size = True

    @property
    def arguments(self) -> dict[str, ast.expr]:
        named = {str(keyword.arg): keyword.value for keyword in self.node.keywords}
        return dict(zip(_ARGUMENTS, self.node.args, strict=False)) | named

    @property
    def has_bits(self) -> bool:
        return False

    @property
    def is_quantity(self) -> bool:
        return False

    @property
    def number_type(self) -> str | None:
        """The type in which a Python function gets a gene, if it is alone."""
        return None


class _Mlp(GenomeCall):
    is_numeric = True


class _Real(GenomeCall):
    is_numeric = is_quantity = True
    number_type = "float"


class _Integer(GenomeCall):
    is_numeric = True
    number_type = "int"

    @property
    def is_quantity(self) -> bool:
        try:
            low, high = (ast.literal_eval(self.arguments[side]) for side in ("low", "high"))
            return bool(np.max(np.subtract(high, low, dtype=float)) >= FEW_VALUES)
        except (KeyError, TypeError, ValueError):  # Left to the compiler, which says what is wrong.
            return False


class _Binary(GenomeCall):
    has_bits = True


class _Permutation(GenomeCall):
    is_order = True


class _Choice(GenomeCall):
    @property
    def number_type(self) -> str | None:
        if (values := self.arguments.get("values")) is None or "inf" in ast.unparse(values):
            return None
        numbers = [node.value for node in ast.walk(values) if isinstance(node, ast.Constant)]
        return "int" if all(type(number) is int for number in numbers) else None


class _List(GenomeCall):
    has_fixed_size = False

    @property
    def has_bits(self) -> bool:
        return any(item.has_bits for given in self.arguments.values() for item in fields_of(given))


_CALLS: dict[str, type[GenomeCall]] = {
    "ga.real": _Real,
    "ga.integer": _Integer,
    "ga.binary": _Binary,
    "ga.permutation": _Permutation,
    "ga.choice": _Choice,
    "ga.list": _List,
    "nn.mlp": _Mlp,
}


def fields_of(node: ast.expr, name: str = "") -> list[GenomeCall]:
    if not isinstance(node, ast.Call):
        return []
    if (function := ast.unparse(node.func)) == "ga.record":
        return [field for keyword in node.keywords for field in fields_of(keyword.value, str(keyword.arg))]
    return [_CALLS.get(function, GenomeCall)(name, node)]

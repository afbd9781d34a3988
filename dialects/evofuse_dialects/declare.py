"""How an op is declared: one class, with a docstring, its arguments and its check.

The same declaration gives the MLIR definition, the signature in the language and the row in the reference.
"""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

from evofuse_dialects.attributes import from_attribute, to_attribute
from evofuse_dialects.constraints import ANY, F64, Constraint
from evofuse_dialects.mlir import ext, ir

T = TypeVar("T")

REQUIRED: Any = object()
SEGMENTS = "operandSegmentSizes"
# IRDL gives all the values of a variadic group one type, so a mixed group travels as one tuple, made by this op.
PACK = "builtin.unrealized_conversion_cast"

_spelt = functools.cache(str)  # Printing a type is slow.


class InvalidOp(Exception):
    """An op's arguments do not suit one another. `argument` names the one to point at."""

    def __init__(self, message: str, argument: str | None = None, help: str | None = None) -> None:
        super().__init__(message)
        self.argument = argument
        self.help = help


class Argument(Generic[T]):
    """A named part of an op. A `hidden` one is filled in by the compiler, not by the user."""

    constraint: Any

    def __init__(self, default: Any = REQUIRED, *, hidden: bool = False) -> None:
        self.default = default
        self.hidden = hidden

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, op: "Op", owner: type) -> T:
        return self if op is None else self.read(op)

    def read(self, op: "Op") -> T:
        raise NotImplementedError

    def check(self, op: "Op") -> None:
        """Raises InvalidOp if what the op holds here is not what was declared."""


class OperandGroup(Argument[T]):
    """Values whose types are `of` a constraint. The op stores into the memory of one that is `written`."""

    def __init__(
        self, default: Any = REQUIRED, *, of: Constraint = ANY, written: bool = False, hidden: bool = False
    ) -> None:
        super().__init__(default, hidden=hidden)
        self.of = of
        self.written = written

    def values(self, op: "Op") -> list[ir.Value]:
        values = op.segment(self)
        return list(values[0].owner.operands) if values and isinstance(values[0].type, ir.TupleType) else values

    def check(self, op: "Op") -> None:
        for value in self.values(op):
            if not self.of.allows(value.type):
                raise InvalidOp(f"operand `{self.name}` must be {self.of}, but is {value.type}", self.name)


class Operand(OperandGroup[ir.Value]):
    """One value. With a default of None it may be absent."""

    @property
    def constraint(self) -> Any:
        return ext.Operand[Any] | None if self.default is None else ext.Operand[Any]

    def read(self, op: "Op") -> ir.Value:
        return next(iter(op.segment(self)), None)


class Operands(OperandGroup[list[ir.Value]]):
    constraint = Sequence[ext.Operand[Any]]

    def read(self, op: "Op") -> list[ir.Value]:
        return self.values(op)


class Number(Operand):
    """A float64 that may change during the run, and must stay within its range."""

    def __init__(self, default: Any = REQUIRED, *, low: float = -math.inf, high: float = math.inf) -> None:
        super().__init__(default, of=F64)
        self.low = low
        self.high = high


class Static(Argument[T]):
    """A plain Python value, fixed when compiling."""

    constraint = Any

    def read(self, op: "Op") -> T:
        return from_attribute(op.attributes[self.name])


class Count(Static[int]):
    """A whole number that decides a shape."""

    def __init__(self, default: Any = REQUIRED, *, low: int = 1, high: int = 2**30) -> None:
        super().__init__(default)
        self.low = low
        self.high = high

    def check(self, op: "Op") -> None:
        count = self.read(op)
        if not (self.low <= count <= self.high if isinstance(count, int) else count is self.default):
            raise InvalidOp(f"`{self.name}` must be from {self.low} to {self.high}, but is {count}", self.name)


class Flag(Static[bool]):
    """True or False."""


class Word(Static[str]):
    """A string; one of `choices`, if there are any."""

    def __init__(self, default: Any = REQUIRED, *, choices: Sequence[str] = ()) -> None:
        super().__init__(default)
        self.choices = tuple(choices)

    def check(self, op: "Op") -> None:
        if (word := self.read(op)) not in (*self.choices, self.default) and self.choices:
            raise InvalidOp(f"`{self.name}` must be one of {', '.join(self.choices)}, but is {word}", self.name)


class Body(Argument[ir.Block]):
    """A region of one block."""

    constraint = ext.Region

    def read(self, op: "Op") -> ir.Block:
        return op.regions[op.bodies.index(self)].blocks[0]


class Op(ext.Operation):
    """The base of every op. `returns` says whether it has results.

    `gives` are their types: a tuple with a constraint for each, or one constraint for any number of them.
    """

    returns = True
    sequential = False  # Whether it is a step of a simulation, whose parts follow one another within an individual.
    if TYPE_CHECKING:  # `ext` would take an annotation for a field.
        gives: ClassVar[Constraint | tuple[Constraint, ...]]
        arguments: ClassVar[dict[str, Argument[Any]]]
        operand_groups: ClassVar[Sequence[OperandGroup[Any]]]
        varying_groups: ClassVar[list[OperandGroup[Any]]]
        bodies: ClassVar[list[Body]]
    gives = ANY

    def __init_subclass__(cls, **options: Any) -> None:
        own = {name: value for name, value in vars(cls).items() if isinstance(value, Argument)}
        inherited = {name: value for name, value in getattr(cls, "arguments", {}).items() if name not in own}
        cls.arguments = own | inherited
        cls.operand_groups = [value for value in cls.arguments.values() if isinstance(value, OperandGroup)]
        cls.bodies = [value for value in cls.arguments.values() if isinstance(value, Body)]
        cls.varying_groups = [group for group in cls.operand_groups if group.constraint != ext.Operand[Any]]
        # `ext` reads an op's fields from its annotations, and takes any value beside one for its own.
        fields = {name: value.constraint for name, value in cls.arguments.items()} if "name" in options else {}
        if "name" in options and cls.returns:
            fields["values"] = Sequence[ext.Result[Any]]
        for name in own:
            delattr(cls, name)
        cls.__annotations__ = fields
        super().__init_subclass__(**options)
        for name, argument in cls.arguments.items():
            setattr(cls, name, argument)

    @classmethod
    def _generate_init_method(cls, fields: Any) -> None:
        """Ops are made by `build`, so the time that `ext` would spend on a constructor for each is saved."""

    @classmethod
    def build(cls, types: Sequence[ir.Type] = (), /, **given: Any) -> Self:
        """Makes the op at the current insertion point. Its bodies have no block yet."""
        values = {name: given.get(name, argument.default) for name, argument in cls.arguments.items()}
        groups = [_as_group(values[group.name]) for group in cls.operand_groups]
        attributes = {
            name: to_attribute(values[name]) for name, argument in cls.arguments.items() if isinstance(argument, Static)
        }
        if len(cls.varying_groups) > 1:
            attributes[SEGMENTS] = ir.DenseI32ArrayAttr.get([len(group) for group in groups])
        operands = [value for group in groups for value in group]
        mixed = len(set(types)) > 1
        results = [ir.TupleType.get_tuple(list(types))] if mixed else list(types)
        op = ir.Operation.create(cls.OPERATION_NAME, results, operands, attributes, regions=len(cls.bodies))
        if mixed:
            ir.Operation.create(PACK, list(types), [op.result])
        return op.opview

    @property
    def given(self) -> list[ir.Value]:
        """The results."""
        if len(self.results) == 1 and isinstance(self.result.type, ir.TupleType):
            return [value for use in self.result.uses for value in use.owner.results]
        return list(self.results)

    @property
    def written_memory(self) -> list[ir.Value]:
        """The memrefs that the op stores into."""
        return [value for group in self.operand_groups if group.written for value in group.values(self)]

    def remove(self, replacements: Sequence[ir.Value] | None = None) -> None:
        """Erases the op, after putting `replacements` in place of its results."""
        for result, value in zip(self.given, replacements or (), strict=False):
            result.replace_all_uses_with(value)
        unpacks = [use.owner for result in self.results if isinstance(result.type, ir.TupleType) for use in result.uses]
        packs = {value.owner for value in self.operands if isinstance(value.type, ir.TupleType)}
        for op in (*unpacks, self):
            op.erase()
        for op in packs:
            if not any(op.result.uses):
                op.erase()

    def segment(self, wanted: OperandGroup[Any]) -> list[ir.Value]:
        if not self.varying_groups:
            return [self.operands[self.operand_groups.index(wanted)]]
        operands = list(self.operands)
        if len(self.varying_groups) > 1:
            sizes = list(self.attributes[SEGMENTS])
        else:
            spare = len(operands) - len(self.operand_groups) + 1
            sizes = [spare if group in self.varying_groups else 1 for group in self.operand_groups]
        position = self.operand_groups.index(wanted)
        start = sum(sizes[:position])
        return operands[start : start + sizes[position]]

    def check(self) -> None:
        """Raises InvalidOp if the arguments do not suit one another."""

    def check_types(self) -> None:
        for argument in self.arguments.values():
            argument.check(self)
        types = [result.type for result in self.results]
        if len(types) == 1 and isinstance(types[0], ir.TupleType):
            types = [types[0].get_type(number) for number in range(types[0].num_types)]
        wanted = self.gives if isinstance(self.gives, tuple) else (self.gives,) * len(types)
        if len(types) != len(wanted):
            raise InvalidOp(f"has {len(types)} results, not {len(wanted)}")
        for number, (constraint, kind) in enumerate(zip(wanted, types, strict=True)):
            if not constraint.allows(kind):
                raise InvalidOp(f"result {number} must be {constraint}, but is {kind}")

    @staticmethod
    def verify_invariants(op: ir.Operation) -> bool:
        try:
            op.opview.check_types()
            op.opview.check()
        except InvalidOp as fault:
            op.location.emit_error(f"'{op.name}' op {fault}")
            return False
        return True


def require_types(what: str, values: Sequence[ir.Value], types: Sequence[ir.Type | str]) -> None:
    found, wanted = (", ".join(map(_spelt, kinds)) for kinds in ([value.type for value in values], types))
    if found != wanted:
        raise InvalidOp(f"{what} must be ({wanted}), not ({found})")


def _as_group(value: Any) -> list[ir.Value]:
    if value is None:
        return []
    values = list(value) if isinstance(value, list | tuple) else [value]
    types = [item.type for item in values]
    return (
        [ir.Operation.create(PACK, [ir.TupleType.get_tuple(types)], values).result] if len(set(types)) > 1 else values
    )


def users(value: ir.Value) -> list[ir.OpView]:
    """The op of each use of a value, seen through packing."""
    owners = [use.owner for use in value.uses]
    return [user for op in owners for user in (users(op.result) if op.name == PACK else [op])]

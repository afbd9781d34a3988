"""Lists that grow while compiling, since no array can hold their items: the weights of a network's layers, say."""

from dataclasses import dataclass

from evofuse.frontend.tracing.errors import NotConstant
from evofuse.frontend.tracing.values import UnrolledList, Value
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError


@dataclass(frozen=True)
class IsUnrolled:
    """A fact about the list that is made at some place."""


class Items(tuple[Value, ...]):
    """What such a list holds at one moment."""

    owner: UnrolledList

    def now(self) -> list[Value]:
        """For a loop over them, which sees an item that has been replaced since."""
        if len(self.owner.items) != len(self):
            raise UserError("this list is resized while a loop goes through it", help="go through a copy, as in `a[:]`")
        return self.owner.items


def items_now(value: Value) -> Value:
    """Any other value stays as it is."""
    if not isinstance(value, UnrolledList):
        return value
    items = Items(value.items)
    items.owner = value
    return items


def itself(value: Value) -> Value:
    """The list, for another to hold."""
    return value.owner if isinstance(value, Items) else value


def changed(items: Items, counters: tuple[ir.Value, ...]) -> list[Value]:
    """The items, for a change. It must be in no branch, and the loops with these `counters` are unrolled for it."""
    if ir.InsertionPoint.current.block != items.owner.home:
        message = "a list whose items differ in shape or kind can only grow in loops of known length, and in no branch"
        raise NotConstant(message, counters, "give its items one shape")
    return items.owner.items

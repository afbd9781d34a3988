"""The kinds of fault that tracing finds, and telling several at once."""

from collections.abc import Iterable, Iterator, Sequence

from evofuse.builder.control import CONTROL_FLOW, COUNTED_LOOPS, LOOPS, check
from evofuse.builder.linalg import FILL, GENERIC, REDUCE, STRIDED_VIEW, only_reads
from evofuse.builder.ops import ancestors, defining_op, descendants
from evofuse.builder.scalar import Like, lift
from evofuse_dialects.mlir import ir
from evofuse_runtime.errors import UserError, UserErrors

_ADVICE = "it can depend on numbers, params and data, but not on genes, random draws, `generation` or a `while` loop"


class CascadingError(UserError):
    """A fault that only follows from one that was already reported."""

    def __init__(self) -> None:
        super().__init__("")


class Refusal(UserError):
    """An `assert` or a `raise` that is certain to fail. What follows it was not written for this case."""


class Tentative(UserError):
    """A fault that may go away if the code around it is traced in another way."""


class NotConstant(Tentative):
    """`sources` are all the values that this one depends on.

    `globals` are the params and data among them, and `places` name the loops and the arrays that lead to them.
    With `until_argument`, the search for them ends at the first that is the argument of a block.
    """

    def __init__(
        self, message: str, values: Iterable[ir.Value], help: str | None = _ADVICE, until_argument: bool = False
    ) -> None:
        super().__init__(message, help=help)
        self.globals: set[str] = set()
        self.places: set[str] = set()
        self.sources: set[ir.Value] = set()
        self.evolves = False  # It depends on genes, on random draws, or on what the generations carry.
        self._pending = list(values)
        self._seen: set[ir.OpView] = set()
        self._around: set[ir.OpView] = set()
        while self._pending:
            if (value := self._pending.pop()) not in self.sources:
                self.sources.add(value)
                self._follow(value)
                if until_argument and isinstance(value, ir.BlockArgument):
                    break

    def _follow(self, value: ir.Value) -> None:
        if (op := defining_op(value)) is None:
            self.evolves |= value.owner.owner.name not in (*COUNTED_LOOPS, GENERIC, REDUCE, FILL)
        elif op.name == "memref.get_global":
            self.globals.add(op.attributes["name"].value)
        else:
            self.evolves |= op.name.startswith(("ga.", "rng."))
            if op.name == "kernel.local":
                self.places.add(place_name(op.location))
            # What is in memory depends on whatever may have put it there.
            users = [use.owner for use in value.uses] if isinstance(value.type, ir.MemRefType) else []
            writers = {user for user in users if not only_reads(user, value)}
            for source in {op, *writers} - self._seen:
                self._seen.add(source)
                self._pending += [operand for inner in (source, *descendants(source)) for operand in inner.operands]
                self._pending += source.results if source.name in ("kernel.view", STRIDED_VIEW) else []
            for around in (around for writer in writers for around in self._unseen_ancestors(writer)):
                if around.name in LOOPS:
                    self.places.add(place_name(around.location))
                elif around.name == "scf.if":
                    self._pending += around.operands

    def _unseen_ancestors(self, op: ir.OpView) -> Iterator[ir.OpView]:
        for around in ancestors(op):
            if around in self._around:
                return
            self._around.add(around)
            yield around


def place_name(location: ir.Location) -> str:
    return f"code at {location}"


def is_always_reached() -> bool:
    owner = ir.InsertionPoint.current.block.owner
    return not any(op.name.startswith(CONTROL_FLOW) for op in (owner, *ancestors(owner)))


def require(holds: Like, message: str, value: Like = 0, advice: str = "") -> None:
    """Like `check`, but a fault that is certain, and in no branch or loop, is reported while compiling."""
    if lift(holds).constant is False and lift(value).is_constant and is_always_reached():
        raise UserError(message.replace("{}", f"{lift(value).constant:.15g}"), help=advice or None)
    check(holds, message, value, advice)


def separately(error: UserError) -> Sequence[UserError]:
    """The faults that an error has to tell."""
    return error.errors if isinstance(error, UserErrors) else [] if isinstance(error, CascadingError) else [error]


def together(errors: Iterable[UserError], most: int = 20) -> UserError:
    """One error that tells the first fault of each place, in the order of the source."""
    first: dict[tuple[str, int, int], UserError] = {}
    for fault in (fault for error in errors for fault in separately(error)):
        first.setdefault((fault.span.file, fault.span.line, fault.span.column) if fault.span else ("", 0, 0), fault)
    faults = [fault for _, fault in sorted(first.items())][:most]
    return UserErrors(faults) if len(faults) > 1 else faults[0] if faults else CascadingError()

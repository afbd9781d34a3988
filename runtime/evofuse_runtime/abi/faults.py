"""Why compiled code has stopped. Whoever acts on a fault goes by its code, never by its message."""

from enum import StrEnum

from evofuse_runtime.errors import UserError


class FaultCode(StrEnum):
    CHECK = "check"  # The pipeline did something wrong, and the run ends.
    CAPACITY = "capacity"  # A genome has outgrown its row. Code with more capacity can do the generation again.
    AWAITS_MIGRANTS = "awaits_migrants"  # An island needs the others' migrants. The value is the migration's site.


# Release 0.1.0 stored no codes. These messages of its sites stood for them.
CODES_OF_OLD_MESSAGES = {
    "a network has outgrown its room for {} nodes and connections": FaultCode.CAPACITY,
    "this island waits for migrants from the others": FaultCode.AWAITS_MIGRANTS,
}


class KernelFault(UserError):
    """A check in compiled code has failed, with this `value`."""

    code = FaultCode.CHECK
    value = 0.0

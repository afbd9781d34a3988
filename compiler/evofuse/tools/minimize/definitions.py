"""What the parts of lifting ask of the pipeline that is being written."""

import ast
import types
from typing import Protocol

from evofuse.tools.minimize.foreign import Foreign
from evofuse.tools.minimize.outside import Outside

Known = dict[str, Outside | Foreign]  # For each variable, the fixed object that it is, or its type.


class Definitions(Protocol):
    mentioned: set[str]

    def watch(self, outside: Outside) -> None: ...

    def imported(self, module: str, member: str) -> ast.Name: ...

    def name_of(self, outside: Outside) -> str: ...

    def function(self, function: types.FunctionType, known: Known) -> tuple[str, Foreign]: ...

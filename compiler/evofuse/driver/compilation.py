"""One compile, as the driver sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from evofuse.frontend.program import Graph
from evofuse.frontend.syntax.nodes import Source
from evofuse.lowering.core.graph import Lowering
from evofuse.targets.target import Build


@dataclass(kw_only=True)
class Compilation(Build):
    """A build, with what the frontend was given and made of it. No target needs those."""

    source: Source
    settings: Mapping[str, Any]
    graph: Graph = field(init=False)
    lowering: Lowering = field(init=False)

"""How to compile."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """None of these changes a result. `cpu` names a level of instructions; without it, this machine's is used."""

    target: str = "cpu"
    cpu: str | None = None
    fuse: bool = True

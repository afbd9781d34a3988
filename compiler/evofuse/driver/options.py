"""How to compile."""

from dataclasses import dataclass

from evofuse_runtime.errors import WrongSetting

TARGETS = ("cpu", "cuda")


@dataclass(frozen=True)
class Options:
    """None of these changes a result. `cpu` names a level of instructions; without it, this machine's is used."""

    target: str = "cpu"
    cpu: str | None = None
    fuse: bool = True
    capacity_factor: int = 1  # The factor on the capacity of NEAT networks.
    single_island_of: int = 0  # If not 0, the code is for one island of this many, on a cluster.
    rescore: bool = False  # In place of what follows the loop, the code scores the carried populations again.
    one_block: bool = False  # On a GPU, one block runs the generations if it can, so that many runs can share the GPU.
    triple: str | None = None  # Of the machine that `cpu` is for, where that is known, as on a cluster.

    def __post_init__(self) -> None:
        if self.target not in TARGETS:
            raise WrongSetting(
                f"there is no target {self.target!r}",
                help=f"use {' or '.join(TARGETS)}; from Python, set a param of this name with `params={{...}}`",
            )

"""The processors that code can be made for."""

import re
from dataclasses import dataclass

import llvmlite.binding as llvm

from evofuse.analysis.costs import Lanes
from evofuse.passes.tile_products import Tiling
from evofuse.targets.llvm import target_machine
from evofuse_runtime.devices.processor import host_features
from evofuse_runtime.errors import UserError, suggest

AVX512 = Lanes(16, 512, gather=7, scatter=12, record=4, transpose=0.6, nests=True, has_mask_registers=True)
AVX2 = Lanes(8, 256, gather=7, scatter=12, record=4, transpose=0.7, nests=True)
NEON = Lanes(8, 128, gather=5, scatter=6, record=3, transpose=0.9)

_V3 = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_V4 = (*_V3, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
_LEVELS = {"x86-64-v3": ("x86_64", _V3), "x86-64-v4": ("x86_64", _V4), "armv8-a": ("aarch64", ())}


@dataclass(frozen=True)
class Processor:
    """`features` are those that the code may use, which the runtime checks before it runs any."""

    triple: str
    name: str
    features: tuple[str, ...]

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def lanes(self) -> Lanes:
        return NEON if not self.is_x86 else AVX512 if "avx512f" in self.features else AVX2

    @property
    def tiling(self) -> Tiling:
        """A tile fills 16 of AVX-512's 32 registers, 12 of AVX2's 16, and 24 of Arm's 32."""
        return Tiling(tile_rows=8, tile_bytes=128) if self.lanes is AVX512 else Tiling(tile_rows=6, tile_bytes=64)

    @property
    def machine(self) -> llvm.TargetMachine:
        base = self.name if self.is_x86 else "generic"
        return target_machine(self.triple, base, "")


def best_level(triple: str, features: frozenset[str]) -> str:
    fitting = [level for level, (kind, needs) in _LEVELS.items() if _kind(triple) == kind and features >= set(needs)]
    if not fitting:
        raise UserError(
            f"this processor ({_kind(triple)}) is not supported", help="evofuse needs AVX2 and FMA, or 64-bit Arm"
        )
    return fitting[-1]


def processor(name: str | None, triple: str | None = None) -> Processor:
    """The named level of instructions or, without a name, the best that this machine has.

    Without a `triple`, a level of this machine's kind is for its system, and any other for Linux.
    """
    host = llvm.get_process_triple()
    if name in (None, "native"):
        level = best_level(host, host_features())
        return Processor(host, level, _LEVELS[level][1])
    if name not in _LEVELS:
        raise UserError(
            f"there is no processor `{name}`", help=suggest(name, _LEVELS) or f"use one of {', '.join(_LEVELS)}"
        )
    kind, needs = _LEVELS[name]
    return Processor(triple or (host if _kind(host) == kind else f"{kind}-unknown-linux-gnu"), name, needs)


def _kind(triple: str) -> str:
    return re.sub("^arm64$", "aarch64", triple.split("-")[0])

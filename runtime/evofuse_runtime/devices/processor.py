"""What this machine's processor can do."""

import functools
import os
from collections.abc import Sequence
from contextlib import suppress

import llvmlite.binding as llvm

from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.manifest import Manifest
from evofuse_runtime.devices import cgroups
from evofuse_runtime.errors import UserError


@functools.cache
def host_features() -> frozenset[str]:
    return frozenset(name for name, present in llvm.get_host_cpu_features().items() if present)


def host_kind() -> tuple[str, frozenset[str]]:
    return llvm.get_process_triple(), host_features()


_core_limits = functools.cache(cgroups.core_limits)  # Reading them would show in the time of a tiny run.


def core_count() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_core_limits()])


@functools.cache
def _platform(triple: str | None = None) -> str:
    parts = llvm.get_triple_parts(triple or llvm.get_process_triple())
    return f"{parts.Arch} {parts.OS}"


def require_fitting(described: Manifest, name: str) -> None:
    if _platform(described.triple) != _platform():
        raise UserError(
            f"{name} was compiled for {_platform(described.triple)}, but this machine is {_platform()}",
            help="compile it on this machine, or name this machine's processor with `--cpu`",
        )
    if not host_features().issuperset(described.features):
        missing = ", ".join(sorted(set(described.features) - host_features()))
        raise UserError(
            f"{name} was compiled for {described.cpu}, but this processor lacks {missing}",
            help="compile it on this machine, or with `--cpu x86-64-v3`",
        )


def first_fitting(builds: Sequence[Artifact]) -> Artifact:
    for build in builds[:-1]:
        with suppress(UserError):
            require_fitting(build.manifest, "this program")
            return build
    return builds[-1]

"""What this machine's processor can do."""

import functools

import llvmlite.binding as llvm


@functools.cache
def host_features() -> frozenset[str]:
    return frozenset(name for name, present in llvm.get_host_cpu_features().items() if present)

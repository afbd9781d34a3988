"""Refusing a run that cannot fit, before it starts."""

import mmap

import numpy as np

from evofuse_runtime.abi.manifest import Manifest, fields
from evofuse_runtime.devices import cgroups
from evofuse_runtime.errors import UserError

ALWAYS_FITS = 64 << 20
USABLE_SHARE = 0.9


def readable_size(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB", "TiB"):
        if size < 1024 or unit == "TiB":
            break
        size /= 1024
    return f"{size:,.1f} {unit}"


def _available() -> int:
    import psutil

    return int(min([psutil.virtual_memory().available, *cgroups.memory_limits()]) * USABLE_SHARE)


def too_large(needed: int, available: int | None) -> UserError:
    limit = "this process may have" if available is None else f"the {readable_size(available)} available"
    return UserError(
        f"this run needs {readable_size(needed)} of memory, more than {limit}",
        help="use fewer individuals, fewer genes or `dtype=float32`; large arrays in functions count once per thread",
    )


def small_zeros(size: int) -> np.ndarray:
    """Bytes that begin at a page. The heap hands the last run's pages to the next, which spares it their faults."""
    block = np.zeros(size + mmap.PAGESIZE, np.uint8)
    return block[-block.ctypes.data % mmap.PAGESIZE :][:size]


def reserve(size: int, described: Manifest) -> mmap.mmap:
    """Zeros, if there is room for them and for the copy of the population that a checkpoint or a result takes."""
    if size > ALWAYS_FITS and (needed := size + _copy_size(described)) > (available := _available()):
        raise too_large(needed, available)
    try:
        return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
    except OSError:
        raise too_large(size, None) from None


def _copy_size(described: Manifest) -> int:
    if (last := described.last) is None:
        return 0
    slots = [described.buffers[name] for name in {field.buffer for field in fields(last.genome)}]
    return sum(slot.length * np.dtype(slot.dtype).itemsize for slot in slots) * last.count // last.capacity

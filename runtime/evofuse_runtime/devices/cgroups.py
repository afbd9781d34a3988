"""The limits that a container, Slurm or systemd has set on this process, or on any control group above it.

`loky.cpu_count` reads only the topmost group, and importing it takes longer than a small run.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIPS, MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _groups(controller: str) -> Iterator[Path]:
    """A container may see its own group as the top, in which case the deeper folders do not exist."""
    with suppress(OSError):
        for line in MEMBERSHIPS.read_text(errors="surrogateescape").splitlines():
            _, controllers, name = line.split(":", 2)
            # Version 2 has one tree, and names no controller.
            if not controllers or controller in controllers.split(","):
                top, own = MOUNT / controller if controllers else MOUNT, Path(name.lstrip("/"))
                yield from (top / group for group in (own, *own.parents))


def _limits(controller: str, *versions: tuple[str, ...]) -> Iterator[list[int]]:
    """The numbers in each version's files, for each group that has a limit. No limit is written `max` or -1."""
    for group in _groups(controller):
        for files in versions:
            with suppress(OSError, ValueError):
                numbers = [int(word) for file in files for word in (group / file).read_bytes().split()]
                if min(numbers) > 0:
                    yield numbers


def core_limits() -> list[int]:
    quotas = _limits("cpu", ("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))
    return [math.ceil(quota / period) for quota, period in quotas]


def memory_limits() -> list[int]:
    return [size for (size,) in _limits("memory", ("memory.max",), ("memory.limit_in_bytes",))]

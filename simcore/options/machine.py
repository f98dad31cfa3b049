"""The cores and the memory that this process may use: the machine's, or less inside a container.

Linux gives a container's limits in the files of its control groups, of version 1 or 2.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_ROOT = Path("/")


def usable_cores() -> int:
    """Return the number of cores."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cores, *_cpu_quotas()])


@cache
def usable_memory(root: Path = _ROOT) -> int:
    """Return the bytes of memory."""
    import psutil

    limits = _read_limits(root, "memory", ["memory.max"], ["memory.limit_in_bytes"])
    return min([int(psutil.virtual_memory().total), *(limit for (limit,) in limits)])


@cache
def _cpu_quotas(root: Path = _ROOT) -> list[int]:
    """Return the control groups' quotas, in cores rounded up."""
    limits = _read_limits(root, "cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return [-(-quota // period) for quota, period in limits if quota > 0]


def _read_limits(root: Path, controller: str, files_of_v2: list[str], files_of_v1: list[str]) -> Iterator[list[int]]:
    """Yield the numbers in these files, for this process's control group and for each one above it."""
    groups = {_ROOT}
    with suppress(OSError):
        for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
            _, controllers, group = line.split(":", 2)
            if {"", controller} & set(controllers.split(",")):
                groups |= {Path(group), *Path(group).parents}
    for path in groups:
        for mount, files in (("cgroup", files_of_v2), (f"cgroup/{controller}", files_of_v1)):
            with suppress(OSError, ValueError):  # no such group, or the limit "max"
                folder = root / "sys/fs" / mount / path.relative_to("/")
                yield [int(word) for file in files for word in (folder / file).read_text().split()]

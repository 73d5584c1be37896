"""Refusing a job that cannot fit in memory, before any of it is allocated."""

import functools
import os
from pathlib import Path

import array_api_compat

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@functools.cache
def machine_bytes() -> int:
    """The memory that this process may use: the host's, or less in a container or a batch job."""
    import psutil

    return min([int(psutil.virtual_memory().total), *_cgroup_limits()])


def _cgroup_limits() -> list[int]:
    """The limits on this process's Linux control group and on those above it, in version 1 or 2."""
    files = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, name = line.split(":", 2)
        if controllers in ("", "memory"):
            group, file = Path(name.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
            files += [_CGROUPS / controllers / folder / file for folder in (group, *group.parents)]
    limits = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(limit) for limit in limits if limit.isdigit()]  # "max" is no limit


def available_bytes(beside: object = None) -> int:
    """The memory of the device that holds the array `beside`; by default, the machine's."""
    if array_api_compat.is_torch_array(beside) and beside.is_cuda:
        import torch

        return int(torch.cuda.get_device_properties(beside.device).total_memory)
    return machine_bytes()


def format_bytes(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"


def require_memory(needed_bytes: float, job: str, cure: str, *, beside: object = None) -> None:
    """Raise a ValueError with the size and the `cure` unless `job` fits on the device of `beside`."""
    if needed_bytes > 1e8 and needed_bytes > (available := available_bytes(beside)):
        raise ValueError(
            f"{job} needs about {format_bytes(min(needed_bytes, 1e300))}, and this machine has "
            f"{format_bytes(available)}; {cure}"
        )

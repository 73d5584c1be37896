"""Refusing a job that cannot fit in memory, before any of it is allocated."""

import functools


@functools.cache
def machine_bytes() -> int:
    import psutil

    return int(psutil.virtual_memory().total)


def format_bytes(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} PB"


def require_memory(needed_bytes: float, job: str, cure: str) -> None:
    """Raise a ValueError with the size and the `cure` if `job` needs more memory than the machine has."""
    if needed_bytes > 1e8 and needed_bytes > machine_bytes():
        raise ValueError(
            f"{job} needs about {format_bytes(min(needed_bytes, 1e300))}, and this machine has "
            f"{format_bytes(machine_bytes())}; {cure}"
        )

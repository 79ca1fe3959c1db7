"""Whether a job fits in memory."""

from microsvm.errors import DataError
from microsvm.runtime.cgroups import memory_limits

# Smaller needs are not worth the time that it takes to ask.
ALWAYS_FITS = 100_000_000


def require_memory(size: int, purpose: str) -> None:
    if size > ALWAYS_FITS and size > (free := free_memory()):
        raise DataError(
            f"{purpose} needs about {size / 1e9:.1f} GB more memory, and {max(free, 0) / 1e9:.1f} GB is free. "
            "Ask for more memory, or use fewer samples or genes."
        )


def free_memory() -> int:
    """The least that the machine, `ulimit -v` and the job's cgroup leave for this process."""
    import psutil

    process = psutil.Process()
    use = process.memory_info()
    room = [psutil.virtual_memory().available, *(limit - use.rss for limit in memory_limits())]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(cap - use.vms)
    return min(room)

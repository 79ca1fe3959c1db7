"""The limits of Linux's control groups, v1 and v2. A limit on any ancestor binds this process too."""

import math
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

PROCESS = Path("/proc/self")


def core_limits() -> Iterator[int]:
    for group in _groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            match [word for name in names for word in _text(group / name).split()]:
                case [quota, period] if quota.isdecimal() and period.isdecimal() and int(period):  # not "max" or -1
                    yield max(1, math.ceil(int(quota) / int(period)))


def memory_limits() -> Iterator[int]:
    """In bytes. Above `memory.high` a job is not killed, but slowed almost to a halt."""
    for group in _groups("memory"):
        texts = [_text(group / name).strip() for name in ("memory.max", "memory.high", "memory.limit_in_bytes")]
        # v1 also tells the limit of the ancestors that a container cannot see.
        texts += re.findall(r"hierarchical_memory_limit (\d+)", _text(group / "memory.stat"))
        yield from (int(text) for text in texts if text.isdecimal())


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of its ancestors."""
    for controllers, name in re.findall(r"^\d+:([^:\n]*):(.*)$", _text(PROCESS / "cgroup"), re.MULTILINE):
        if controllers and controller not in controllers.split(","):
            continue
        group = PurePosixPath(name)
        for top, folder in _mounts(controller if controllers else None):
            if group.is_relative_to(top) and ".." not in (below := group.relative_to(top)).parts:
                yield from (folder / part for part in (below, *below.parents))


def _mounts(controller: str | None) -> Iterator[tuple[str, Path]]:
    """For each mount of a v1 controller, or of v2: the group at its top, and its folder. A container sees a branch."""
    pattern = r"^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S* (\S+)$"
    for top, folder, kind, options in re.findall(pattern, _text(PROCESS / "mountinfo"), re.MULTILINE):
        if controller in options.split(",") if controller else kind == "cgroup2":
            yield _unescaped(top), Path(_unescaped(folder))


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path)


def _text(file: Path) -> str:
    """Empty for a file that is absent or closed to us."""
    try:
        return file.read_text(errors="surrogateescape")
    except OSError:
        return ""

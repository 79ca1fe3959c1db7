"""Timing a whole process, and the peak memory of it and its workers."""

import contextlib
import subprocess
import time

import psutil

RUNS = 3
SECONDS_FOR_ONE_RUN = 8


def wall_time(command: list, scale: float = 1) -> float:
    """The best of a few runs; a long one is run once. A peer's printed seconds count `scale` times."""
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-600:]}")
        times.append(seconds + (float(done.stdout.split()[-1]) * (scale - 1) if scale != 1 else 0))
        if seconds > SECONDS_FOR_ONE_RUN:
            break
    return min(times)


def peak_megabytes(command: list) -> float:
    """Proportional set size, so that pages which workers share count once. It slows the run."""
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(member.memory_full_info().pss for member in [process, *process.children(True)]))
        time.sleep(0.03)
    return peak / 1e6

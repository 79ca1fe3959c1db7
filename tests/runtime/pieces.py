"""Work for the tests' workers, which import this module and so should find it light."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np

from microsvm.errors import DataError


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def process_id(shared, item):
    return os.getpid()


def slow_process_id(seconds, item):
    time.sleep(seconds)
    return os.getpid()


def row_sum(matrix, row):
    return matrix[row].sum()


def gated_row_sum(shared, row):
    """All but the first wait for the gate, and say so."""
    matrix, gate = shared
    if row:
        gate.with_name("waiting").touch()
        wait_until(gate.exists)
    return matrix[row].sum()


def layouts(arrays, item):
    return [(array.flags.aligned, array.flags.writeable, array.flags.f_contiguous, array.sum()) for array in arrays]


def awkward_arrays():
    matrix = np.random.default_rng(0).normal(size=(70, 90))
    return [np.ones(5001, dtype=np.uint8), matrix, np.asfortranarray(matrix), np.ones(4099, dtype=bool), matrix + 1]


def with_another_process(shared, item):
    """Two of these cannot run in one process."""
    folder, function, argument = shared
    Path(folder, f"{os.getpid()}.pid").touch()
    wait_until(lambda: len(list(Path(folder).glob("*.pid"))) > 1)
    return function(argument, item)


def blas_threads(shared, item):
    from threadpoolctl import threadpool_info

    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def die(parent, item):
    if os.getpid() != parent:
        os.kill(os.getpid(), signal.SIGKILL)


def die_while_answering(shared, item):
    if item:
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGKILL)).start()
        time.sleep(0.1)
    return bytes(item * 10_000_000)


def fail_the_first_last(shared, item):
    time.sleep(0.1 * (item == 0))
    raise DataError(f"item {item}")

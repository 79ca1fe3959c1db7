"""Cutting work into blocks, and running those on threads."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

# A new thread starts with the default, so work that is already on one starts no more.
THREADS: ContextVar[int] = ContextVar("threads", default=1)


def blocks(length: int, size: int) -> list[slice]:
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def in_threads[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For blocks of array work that release the interpreter lock."""
    if THREADS.get() == 1 or len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(THREADS.get()) as pool:
        return list(pool.map(function, items))


def pipelined[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but a second thread works on one item, in order, while this one makes the next."""
    if THREADS.get() == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(1) as pool:
        pending = []
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 1:
                yield pending.pop(0).result()
        yield from (future.result() for future in pending)


BLAS_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_blas_is_single = False
_blas_users, _blas_limit, _blas_lock = 0, ExitStack(), threading.Lock()


def start_blas_single() -> None:
    """For a process of our own, before NumPy is loaded. It saves looking for the libraries later."""
    global _blas_is_single
    os.environ.update(dict.fromkeys(BLAS_THREAD_VARIABLES, "1"))
    _blas_is_single = "numpy" not in sys.modules


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Work is spread over the cores by microsvm itself. Threads inside BLAS would overrun that and alter rounding.

    The limit is the whole process's, so it is lifted only when the last thread that asked for it has left.
    """
    global _blas_users
    with _blas_lock:
        if not _blas_users and not _blas_is_single:
            _blas_limit.enter_context(_blas_libraries().limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


@cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be limited)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

"""Running independent pieces of work in this process, on local workers or on a dask cluster.

Pieces are cut without regard to the number of workers and come back in order, and BLAS runs on one
thread, so results do not depend on where they ran.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from microsvm.runtime.processes import on_processes
from microsvm.runtime.threads import THREADS, blocks, one_blas_thread

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Result = TypeVar("Result")

# (label, total) -> a context that gives the function to call after each piece
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]

SECONDS_WORTH_WORKERS = 0.25
SECONDS_PER_BATCH = 0.05
BATCHES_ON_A_CLUSTER = 400


def _no_progress(label: str, total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


# What shows the progress of a run's work; the command line sets it for a terminal.
PROGRESS: ContextVar[Progress] = ContextVar("progress", default=_no_progress)


class Workers:
    """Where the pieces of a job run: on up to `jobs` local processes, or on the cluster of a dask `client`."""

    def __init__(self, jobs: int = 1, *, client: Any = None, progress: Progress = _no_progress) -> None:
        self.jobs = jobs
        self.client = client
        self.progress = progress
        self._scattered: dict[int, tuple[Any, Any]] = {}

    def map(
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        label: str,
        *,
        heavy: bool = False,
    ) -> Iterator[Result]:
        """`function(shared, item)` for each item, in order. `shared` reaches each worker once.

        Workers start only if the first item shows that they would pay. Where that trial would
        leave them idle for much of the job, `heavy` skips it.
        """
        with self.progress(label, len(items)) as advance:
            for result in self._results(function, shared, items, heavy):
                advance()
                yield result

    def _results(self, function: Any, shared: Any, items: Sequence[Any], heavy: bool) -> Iterator[Any]:
        if self.client is not None:
            yield from self._on_cluster(function, shared, items)
        elif self.jobs == 1 or len(items) < 2:
            yield from (function(shared, item) for item in items)
        elif heavy and len(items) <= 16 * self.jobs:
            yield from self._on_processes(function, shared, items, 1)
        else:
            start = time.perf_counter()
            first = function(shared, items[0])
            seconds = time.perf_counter() - start
            yield first
            if len(items) == 2 or seconds * (len(items) - 1) < SECONDS_WORTH_WORKERS:
                yield from (function(shared, item) for item in items[1:])
            else:
                yield from self._on_processes(function, shared, items[1:], int(SECONDS_PER_BATCH / seconds) + 1)

    def _on_processes(self, function: Any, shared: Any, items: Sequence[Any], size: int) -> Iterator[Any]:
        batches = [items[part] for part in blocks(len(items), size)]
        for results in on_processes(partial(_run_locally, function, shared, batches), len(batches), self.jobs):
            yield from results

    def _on_cluster(self, function: Any, shared: Any, items: Sequence[Any]) -> Iterator[Any]:
        import joblib

        if id(shared) not in self._scattered:
            [remote] = self.client.scatter([shared], broadcast=True, hash=False)
            self._scattered[id(shared)] = shared, remote  # holding `shared` keeps its id in use
        remote = self._scattered[id(shared)][1]
        size = len(items) // BATCHES_ON_A_CLUSTER + 1
        tasks = (
            joblib.delayed(_run_remotely)(function, [remote], _Batch(items[part])) for part in blocks(len(items), size)
        )
        with joblib.parallel_config(backend="dask", client=self.client) as config:
            # While a cluster has one worker, joblib would run the tasks here instead.
            config["backend"].effective_n_jobs = lambda _: BATCHES_ON_A_CLUSTER
            parallel = joblib.Parallel(n_jobs=-1, batch_size=1, pre_dispatch="all", return_as="generator")
            for results in parallel(tasks):
                yield from results


class _Batch:
    """Keeps dask from searching the items for tasks, and joblib from scattering them to one worker."""

    __slots__ = ("items",)

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items


def _run_locally(function: Any, shared: Any, batches: list[Sequence[Any]], number: int) -> list[Any]:
    THREADS.set(1)
    return [function(shared, item) for item in batches[number]]


def _run_remotely(function: Any, shared: list[Any], batch: _Batch) -> list[Any]:
    """`shared` comes in a list, or joblib would scatter the reference to it as if that were the data."""
    with one_blas_thread():
        return [function(shared[0], item) for item in batch.items]

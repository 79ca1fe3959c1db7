"""Running independent pieces of work in this process, on local workers or on a dask cluster.

Pieces are cut without regard to the number of workers and come back in order, and BLAS runs on one
thread, so results do not depend on where they ran.
"""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

from microsvm.runtime.processes import can_fork, on_processes
from microsvm.runtime.threads import THREADS, blocks

# (label, total) -> a context that gives the function to call after each piece
Progress = Callable[[str, int], AbstractContextManager[Callable[[], None]]]


class Start(NamedTuple):
    """When a way of starting workers pays."""

    seconds_left: float
    rounds_without_trial: int  # of heavy items, one for each worker. In a longer job a trial is a small loss.


FORK = Start(0.25, 16)
SPAWN = Start(1.5, 4)  # a new process takes over a second to load scikit-learn

SECONDS_PER_BATCH = 0.05
BATCHES_ON_A_CLUSTER = 400


def _no_progress(label: str, total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


# What shows the progress of a run's work; the command line sets it for a terminal.
PROGRESS: ContextVar[Progress] = ContextVar("progress", default=_no_progress)


class Workers:
    """Where the pieces of a job run: on up to `jobs` local processes, or on the `client` from `cluster_client`."""

    def __init__(self, jobs: int = 1, *, client: Any = None, progress: Progress = _no_progress) -> None:
        self.jobs = jobs
        self.client = client
        self.progress = progress

    def map[Shared, Item, Result](
        self,
        function: Callable[[Shared, Item], Result],
        shared: Shared,
        items: Sequence[Item],
        label: str,
        *,
        heavy: bool = False,
    ) -> Iterator[Result]:
        """`function(shared, item)` for each item, in order. `shared` reaches each worker once.

        Workers start only if the first items show that they would pay. Where that trial would
        leave them idle for much of the job, `heavy` skips it.
        """
        with self.progress(label, len(items)) as advance:
            for result in self._results(function, shared, items, heavy):
                advance()
                yield result

    def _results(self, function: Any, shared: Any, items: Sequence[Any], heavy: bool) -> Iterator[Any]:
        if self.client is not None:
            yield from _in_batches(self.client.run, function, shared, items, len(items) // BATCHES_ON_A_CLUSTER + 1)
            return
        if self.jobs == 1 or len(items) < 2 or os.name != "posix":
            yield from (function(shared, item) for item in items)
            return
        worth, done, seconds, size = FORK if can_fork() else SPAWN, 0, 0.0, 1
        if not heavy or len(items) > worth.rounds_without_trial * self.jobs:
            for done, item in enumerate(items, 1):
                start = time.perf_counter()
                result = function(shared, item)
                seconds += time.perf_counter() - start
                yield result
                if (left := len(items) - done) > 1 and left * seconds / done >= worth.seconds_left:
                    size = int(SECONDS_PER_BATCH * done / seconds) + 1
                    break
        if done < len(items):
            yield from _in_batches(partial(on_processes, processes=self.jobs), function, shared, items[done:], size)


def _in_batches(run: Any, function: Any, shared: Any, items: Sequence[Any], size: int) -> Iterator[Any]:
    batches = [items[part] for part in blocks(len(items), size)]
    with closing(run(partial(_run_batch, function, shared, batches), len(batches))) as answers:
        for results in answers:
            yield from results


def _run_batch(function: Any, shared: Any, batches: list[Sequence[Any]], number: int) -> list[Any]:
    token = THREADS.set(1)
    try:
        return [function(shared, item) for item in batches[number]]
    finally:
        THREADS.reset(token)

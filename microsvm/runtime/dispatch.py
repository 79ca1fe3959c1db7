"""Running a task's pieces on a dask cluster whose workers come and go.

The scheduler unpickles whatever it is asked to run, so it is shown only the standard library's functions, and needs
no microsvm. Workers look ours up by name.
"""

import asyncio
import logging
import operator
import pkgutil
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from itertools import takewhile
from typing import Any

from dask.task_spec import Task
from distributed import KilledWorker

from microsvm.errors import PlacedError
from microsvm.runtime import remote
from microsvm.runtime.link import Link
from microsvm.runtime.parcels import result_in
from microsvm.wording import count

log = logging.getLogger(__name__)

# Work that is lost this often, with no piece finished in between, is itself what kills the workers.
MOST_LOSSES = 4
# How dask says that scattered data has gone, that a piece's workers died, or that one died during a transfer.
LOSSES = (CancelledError, KilledWorker, OSError, KeyError)
GATHERED_AT_ONCE = 32


class Dispatcher:
    def __init__(self, link: Link) -> None:
        self._link, self._client = link, link.client
        log.info("Using a dask cluster with %s.", count(link.call(self._sound_workers), "worker"))

    def run(self, task: Callable[[int], Any], pieces: int) -> Iterator[Any]:
        """`task(0)` to `task(pieces - 1)`, in order. If the cluster loses the task's data, that is sent again."""
        futures: dict[int, Any] = dict.fromkeys(range(pieces))  # dask cancels a piece when we let go of its future
        parcel, data, losses = remote.sealed(task), None, 0
        while futures:
            try:
                if data is None:
                    data = self._link.call(self._submit, parcel, futures)
                answers = self._link.call(self._next_answers, futures)
            except PlacedError:
                raise
            except Exception as error:
                data, losses = None, losses + 1
                if not isinstance(error, LOSSES) or losses == MOST_LOSSES:
                    self._link.call(self._check_workers)
                    raise self._failure(error) from error
                log.info("The cluster lost some of the work, so it is sent again.")
                self._link.call(self._sound_workers)
            else:
                losses = 0
                yield from map(result_in, answers)

    async def _submit(self, parcel: Any, futures: dict[int, Any]) -> Any:
        """Send the parcel and the unfinished pieces. The cluster keeps the parcel while we hold the result."""
        name = f"microsvm-{uuid.uuid4().hex}"
        # No broadcast: workers fetch it from each other anyway, and dask's never ends if one of them dies meanwhile.
        # dask groups keys by their first part, and queues pieces only if their data's group is small.
        [data] = (await self._client.scatter({(f"{name}-data", 0): parcel})).values()
        # It also queues them only beyond two for each thread. Those before would all go to the worker with the data.
        threads = await self._client.nthreads()
        seats = sorted((seat, address) for address in threads for seat in range(2 * threads[address]))
        numbers = [number for number, future in futures.items() if future is None or future.status != "finished"]
        run = Task(None, pkgutil.resolve_name, f"{remote.__name__}:run")
        for place, number in enumerate(numbers):
            where = {"workers": seats[place][1], "allow_other_workers": True} if place < len(seats) else {}
            futures[number] = self._client.submit(
                operator.call, run, remote.SOFTWARE, data, number, key=(name, number), priority=-number, **where
            )
        return data

    async def _next_answers(self, futures: dict[int, Any]) -> list[bytes]:
        """The first piece's, and those that are ready behind it."""
        first, *others = futures
        ready = takewhile(lambda number: futures[number].status == "finished", others[: GATHERED_AT_ONCE - 1])
        numbers = [first, *ready]
        answers = await self._client.gather([futures[number] for number in numbers])
        for number in numbers:
            del futures[number]
        return answers

    async def _sound_workers(self) -> int:
        """How many there are, once there is one."""
        while not (workers := await self._client.nthreads()):
            await asyncio.sleep(0.2)
        await self._check_workers()
        return len(workers)

    async def _check_workers(self) -> None:
        """First by the one name that every version has."""
        ours = remote.SOFTWARE
        for address, found in (await self._look_up("microsvm:__version__")).items():
            if found != ours["microsvm"]:
                theirs = f"no microsvm ({found})" if isinstance(found, Exception) else f"microsvm {found}"
                raise _mismatch(address, theirs, f"microsvm {ours['microsvm']}")
        for address, found in (await self._look_up(f"{remote.__name__}:SOFTWARE")).items():
            if isinstance(found, Exception):
                raise _mismatch(address, f"a microsvm that cannot do this work ({found})", "one that can")
            for name in ours:
                if found.get(name) != ours[name]:
                    raise _mismatch(address, f"{name} {found.get(name)}", ours[name])

    async def _look_up(self, name: str) -> dict[str, Any]:
        """A value, or the reason for its absence, on each worker. Other errors are of workers that are leaving."""
        answers = await self._client.run(pkgutil.resolve_name, name, on_error="return")
        kinds = (str, dict, ImportError, AttributeError, SyntaxError)
        return {address: answer for address, answer in sorted(answers.items()) if isinstance(answer, kinds)}

    def _failure(self, error: Exception) -> PlacedError:
        cluster = f"the dask cluster at {self._link.name}"
        if isinstance(error, LOSSES):
            return PlacedError(
                f"{cluster} lost the same work {MOST_LOSSES} times, most likely because its workers ran out of memory. "
                "See their logs, and give each more."
            )
        reason = " ".join(str(error).split())
        return PlacedError(
            f"{cluster} could not run the work ({type(error).__name__}: {reason}). See its logs, and check that its "
            "scheduler and workers have the versions of Python and dask that are here."
        )


def _mismatch(address: str, theirs: str, ours: str) -> PlacedError:
    return PlacedError(
        f"the dask worker at {address} has {theirs}, and this machine has {ours}. Results depend on the version: "
        "install the same on every worker, and restart them."
    )

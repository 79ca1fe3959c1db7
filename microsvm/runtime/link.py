"""A connection to a dask scheduler, on which no call outlasts the scheduler.

dask's own calls wait for ever on a scheduler that is frozen, from the first handshake on. So its client runs here on
an event loop of our own, where any call can be given up.
"""

import asyncio
import logging
import math
import warnings
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from typing import Any, Self

import dask.config
from dask.utils import parse_timedelta
from distributed import Client
from distributed.utils import LoopRunner
from distributed.versions import VersionMismatchWarning

from microsvm.errors import PlacedError

# Not remarks that a summary keeps: results must not depend on where they ran.
log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
CLOSE_SECONDS = 1
TICK_SECONDS = 0.25
TICKS_BETWEEN_PINGS = 4


class Link(ExitStack):
    """`name` is the scheduler as the user gave it."""

    def __init__(self, address: str, name: str) -> None:
        super().__init__()
        self.name, self._address = name, address
        self.client: Any = None
        self._patience: float = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        self._runner = LoopRunner()
        self._had_workers = True

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            # These log the tracebacks of failures that we report.
            names = [name for name in logging.root.manager.loggerDict if name.startswith(("distributed", "tornado"))]
            for logger in map(logging.getLogger, names):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL + 1)
            self._runner.start()
            stack.callback(self._runner.stop)
            stack.callback(self._runner.run_sync, self._close)
            with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):  # ours is the check
                self._runner.run_sync(self._connect)
            self.push(stack.pop_all())
        return self

    def call(self, function: Callable[..., Awaitable[Any]], *arguments: Any) -> Any:
        """The result of a coroutine that uses `client`, for as long as the scheduler lives."""
        return self._runner.run_sync(self._watched, function, *arguments)

    async def _connect(self) -> None:
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: None)  # for the calls given up
        seconds = min(CONNECT_SECONDS, self._patience)
        try:
            self.client = Client(self._address, timeout=seconds, asynchronous=True, set_as_default=False)
            await asyncio.wait_for(self.client, seconds)
        except Exception as error:
            reason = str(error) or f"no answer in {seconds:g} seconds"
            raise PlacedError(
                f"cannot reach the dask scheduler at {self.name} ({reason}). Check that it is running and that this "
                "machine can connect to it."
            ) from error

    async def _close(self) -> None:
        if self.client is not None:
            with suppress(Exception):
                await asyncio.wait_for(self.client.close(), CLOSE_SECONDS)
            self.client.status = "closed"  # or it would try again when it is collected

    async def _watched(self, function: Callable[..., Awaitable[Any]], *arguments: Any) -> Any:
        work, watch = asyncio.ensure_future(function(*arguments)), asyncio.ensure_future(self._watch())
        try:
            await asyncio.wait([work, watch], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                await watch
            if work.exception():
                await self._ping()  # a scheduler that has gone is the cause of whatever else failed
            return work.result()
        finally:
            work.cancel()
            watch.cancel()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(TICKS_BETWEEN_PINGS * TICK_SECONDS)
            has_workers = bool(await self._ping())
            if self._had_workers and not has_workers:
                log.warning("The scheduler has no workers. Waiting for one to start; Ctrl-C gives up.")
            self._had_workers = has_workers

    async def _ping(self) -> dict[str, int]:
        """Time is counted in ticks, so that a pause of this process is not held against the scheduler."""
        lost = PlacedError(f"lost the dask scheduler at {self.name}. See its log, start it again, and rerun.")
        if self.client.status != "running":
            raise lost
        ping = asyncio.ensure_future(self.client.nthreads())
        try:
            for _ in range(math.ceil(self._patience / TICK_SECONDS)):
                await asyncio.wait([ping], timeout=TICK_SECONDS)
                if self.client.status != "running" or (ping.done() and ping.exception()):
                    raise lost
                if ping.done():
                    return ping.result()
        finally:
            ping.cancel()
        raise PlacedError(
            f"the dask scheduler at {self.name} has not answered for {self._patience:g} seconds. Restart it. "
            "If it is only slow, set DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT to a longer time, such as 300s."
        )

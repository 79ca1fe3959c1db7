"""The way to a dask cluster."""

import logging
import os
import re
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from microsvm.errors import PlacedError, UsageError
from microsvm.runtime.extras import import_extra
from microsvm.wording import count

# Not remarks that a summary keeps: results must not depend on where they ran.
log = logging.getLogger(__name__)

CONNECT_SECONDS = 10


@contextmanager
def cluster_client(scheduler: str) -> Iterator[Any]:
    distributed = import_extra("distributed", "cluster", "--scheduler")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    is_file = os.path.isfile(scheduler)
    if not is_file and not re.fullmatch(r"\w+://.+|.+:\d+", scheduler):
        raise UsageError(
            f"--scheduler {scheduler} is neither an address, such as tcp://node1:8786, nor a file that exists."
        )
    try:
        address = _address_in(scheduler) if is_file else scheduler
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise PlacedError(
            f"cannot reach the dask scheduler at {scheduler} ({error}). Check that it is running and that this "
            "machine can connect to it."
        ) from error
    try:
        if not client.nthreads():
            log.warning("The scheduler has no workers yet. Waiting for one to start; Ctrl-C gives up.")
            client.wait_for_workers(1)
        log.info("Using a dask cluster with %s.", count(len(client.nthreads()), "worker"))
        yield client
    except (CancelledError, distributed.KilledWorker, distributed.comm.CommClosedError) as error:
        raise PlacedError(
            f"the dask cluster at {scheduler} lost its scheduler or its workers. See their logs."
        ) from error
    finally:
        client.close()


def _address_in(path: str) -> str:
    import json

    with open(path) as file:
        return str(json.load(file)["address"])

"""The way to a dask cluster."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from microsvm.errors import PlacedError, UsageError
from microsvm.runtime.extras import import_extra


@contextmanager
def cluster_client(scheduler: str) -> Iterator[Any]:
    """The `client` for `Workers`, once the cluster has a worker."""
    import_extra("distributed", "cluster", "--scheduler")
    from microsvm.runtime.dispatch import Dispatcher
    from microsvm.runtime.link import Link

    with Link(_address_of(scheduler), scheduler) as link:
        yield Dispatcher(link)


def _address_of(scheduler: str) -> str:
    if os.path.isfile(scheduler):
        try:
            with open(scheduler) as file:
                return str(json.load(file)["address"])
        except (ValueError, KeyError, TypeError) as error:
            raise PlacedError(
                f"{scheduler} holds no address. Give the file that dask scheduler --scheduler-file writes."
            ) from error
    if not re.fullmatch(r"\w+://.+|.+:\d+", scheduler):
        raise UsageError(
            f"--scheduler {scheduler} is neither an address, such as tcp://node1:8786, nor a file that exists."
        )
    return scheduler

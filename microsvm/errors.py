"""The failures that microsvm expects. Libraries raise them; the command line turns them into exit codes."""

from collections.abc import Iterator
from contextlib import contextmanager


class DataError(ValueError):
    """The input cannot be used as it is. The message names the place and the remedy."""


class PlacedError(DataError):
    """A data error that already names its file, or concerns none."""


class UsageError(ValueError):
    """The options make no sense, whatever the input."""


class WorkerDied(Exception):
    """A local worker process ended before its work did."""


class ReaderLeft(Exception):
    """The other end of an output pipe was closed, as `| head` does."""


@contextmanager
def blame(source: str) -> Iterator[None]:
    """Put a file's name in front of the data errors of code that sees no paths."""
    try:
        yield
    except PlacedError:
        raise
    except DataError as error:
        raise PlacedError(f"{source}: {error}") from error

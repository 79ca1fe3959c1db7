"""The failures that microsvm expects. Libraries raise them; the command line turns them into exit codes."""

from collections.abc import Iterator, Sequence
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


def some(names: Sequence[str], most: int = 5) -> str:
    """The first few of a list of names, for a message."""
    shown = ", ".join(f"'{name[:60]}'" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def count(number: int, noun: str) -> str:
    """'1 gene', '7,129 genes', '2 classes'."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"

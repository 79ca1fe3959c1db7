"""Remarks go to the logger `microsvm`. Warnings are also kept for the summary and the report of the run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_kept: ContextVar[list[str] | None] = ContextVar("warnings", default=None)
_is_silent = ContextVar("silence", default=False)


class _Remarks:
    _logger = logging.getLogger("microsvm")

    def info(self, message: str, *arguments: object) -> None:
        if not _is_silent.get():
            self._logger.info(message, *arguments)

    def warning(self, message: str, *arguments: object) -> None:
        text, kept = message % arguments if arguments else message, _kept.get()
        if not _is_silent.get() and (kept is None or text not in kept):
            self._logger.warning("%s", text)
            if kept is not None:
                kept.append(text)


log = _Remarks()


@contextmanager
def silence() -> Iterator[None]:
    """For work that repeats, on a part of the samples, what has been remarked on already."""
    token = _is_silent.set(True)
    try:
        yield
    finally:
        _is_silent.reset(token)


@contextmanager
def keeping_warnings() -> Iterator[list[str]]:
    token = _kept.set(kept := [])  # type: ignore[var-annotated]
    try:
        yield kept
    finally:
        _kept.reset(token)

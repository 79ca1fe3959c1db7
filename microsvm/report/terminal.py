"""Summaries and progress, on standard error. Escape codes go only to a terminal."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from microsvm.report.findings import Block, Drawing, Grid
from microsvm.runtime.workers import PROGRESS
from microsvm.wording import printable

if TYPE_CHECKING:
    from rich.console import Console

LOG_WIDTH = 400
SECONDS_BEFORE_BAR = 0.5


def _console(*, plain: bool = False) -> Console:
    from rich.console import Console

    if not plain and sys.stderr.isatty():
        return Console(stderr=True, markup=False, emoji=False, highlight=False)
    return Console(
        stderr=True,
        markup=False,
        emoji=False,
        highlight=False,
        force_terminal=False,
        force_jupyter=False,
        color_system=None,
        width=LOG_WIDTH,
    )


class _Messages(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "Warning: " * (record.levelno >= logging.WARNING) + printable(record.getMessage())


def use_terminal(*, quiet: bool) -> None:
    """Print the remarks and the progress of this process's runs."""
    handler, logger = logging.StreamHandler(), logging.getLogger("microsvm")
    handler.setFormatter(_Messages())
    logger.addHandler(handler)
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    if not quiet and sys.stderr.isatty():
        PROGRESS.set(progress_bar)


def show(blocks: Sequence[Block]) -> None:
    if blocks:
        sys.stderr.write(as_text(blocks, _console()))


def as_text(blocks: Sequence[Block], console: Console | None = None) -> str:
    from rich.table import Table

    console = console or _console(plain=True)
    with console.capture() as capture:
        for block in blocks:
            if isinstance(block, Grid) and block.is_detail:
                continue
            console.print()
            if isinstance(block, Drawing):
                console.print("\n".join(block.lines), soft_wrap=True)
            elif isinstance(block, Grid):
                if block.title:
                    console.print(block.title, style="bold")
                table = Table(box=None, show_header=bool(block.header), pad_edge=False, padding=(0, 1))
                for place, heading in enumerate(block.header or ["", ""]):
                    table.add_column(heading, justify="right" if place and block.header else "left", overflow="fold")
                for row in block.rows:
                    table.add_row(*row)
                console.print(table)
            else:
                console.print(block)
    return "".join(line.rstrip(" ") + "\n" for line in capture.get().splitlines())


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    from rich.progress import MofNCompleteColumn, Progress

    # It has no thread of its own, since workers are forked while it is up.
    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=_console(),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = progress.add_task(label, total=total)
    due = time.monotonic() + SECONDS_BEFORE_BAR

    def advance() -> None:
        nonlocal due
        progress.advance(task)
        if time.monotonic() > due:
            progress.start()
            progress.refresh()
            due = time.monotonic() + 0.1

    try:
        yield advance
    finally:
        if progress.live.is_started:
            progress.stop()

"""Local worker processes that can be stopped, or die, at any moment.

The standard pools and joblib's share one pipe for results, and wait for ever if a worker dies while it writes
there. Here each worker has a pipe of its own, so its death is the end of that pipe.
"""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from multiprocessing.connection import wait
from typing import Any, TypeVar

from microsvm.errors import WorkerDied

Result = TypeVar("Result")

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}


def on_processes(task: Callable[[int], Result], count: int, processes: int) -> Iterator[Result]:
    """`task(0)` to `task(count - 1)`, in order."""
    # A forked worker shares the parent's matrix and imports; a fresh one would repeat both.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with ExitStack() as stack:
        pipes = []
        with _signals_held():
            for _ in range(min(processes, count)):
                ours, theirs = context.Pipe()
                worker = context.Process(target=_serve, args=(task, theirs), daemon=True)
                worker.start()
                theirs.close()
                pipes.append(stack.enter_context(ours))
                stack.callback(worker.join)
                stack.callback(worker.kill)
        yield from _in_order(pipes, count)


def _in_order(pipes: list[Any], count: int) -> Iterator[Any]:
    waiting = iter(range(count))
    finished: dict[int, Any] = {}

    def hand_out(pipe: Any) -> None:
        for number in islice(waiting, 1):
            with suppress(ConnectionError):  # reading will report it
                pipe.send(number)

    for pipe in pipes:
        hand_out(pipe)
    for wanted in range(count):
        while wanted not in finished:
            ready: list[Any] = wait(pipes)
            for pipe in ready:
                try:
                    number, result, error = pipe.recv()
                except (EOFError, OSError) as cause:
                    raise WorkerDied from cause
                hand_out(pipe)
                finished[number] = result, error
        result, error = finished.pop(wanted)
        if error:
            raise error
        yield result


@contextmanager
def _signals_held() -> Iterator[None]:
    """Delay a stop while workers start, so that none is caught before it has set its own handlers."""
    if sys.platform != "linux":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def stoppable() -> Iterator[None]:
    """For library code that may never return to Python, where no handler of ours would run. It must write no file."""
    ours = [number for number in STOP_SIGNALS if callable(signal.getsignal(number))]
    is_command = signal.SIGTERM in ours and threading.current_thread() is threading.main_thread()
    with ExitStack() as stack:
        for number in ours * is_command:
            stack.callback(signal.signal, number, signal.signal(number, signal.SIG_DFL))
        yield


def _serve(task: Callable[[int], Any], pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform == "linux":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        while True:
            number = pipe.recv()
            try:
                pipe.send((number, task(number), None))
            except Exception as error:
                error.add_note(traceback.format_exc())
                pipe.send((number, None, error))


def _exit_with_parent() -> None:
    """A parent that was killed outright cannot stop its workers."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

"""Local worker processes that can be stopped, or die, at any moment.

The standard pools and joblib's share one pipe for results, and wait for ever if a worker dies while it writes
there. Here each worker has a pipe of its own, so its death is the end of that pipe.

Workers take the numbers of their pieces from a pipe of tickets, so none waits for a parent that is at work itself.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection, wait
from typing import Any

from microsvm.errors import WorkerDied
from microsvm.runtime.parcels import answer_to, read_parcel, result_in, write_parcel
from microsvm.runtime.threads import start_blas_single

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}
TICKET_BYTES = 4
TICKETS_AHEAD = 1024  # they fit in the smallest pipe


def can_fork() -> bool:
    """A forked worker shares the parent's imports, and is ready at once. macOS's libraries do not survive a fork."""
    return sys.platform == "linux"


def on_processes[Result](task: Callable[[int], Result], count: int, processes: int) -> Iterator[Result]:
    """`task(0)` to `task(count - 1)`, in order.

    A spawned worker takes a second or more to start. So this process then counts as one of the `processes`, and a
    job that ends before the others are ready has lost nothing.
    """
    processes = min(processes, count)
    with ExitStack() as stack:
        tickets, office = os.pipe()
        stack.callback(os.close, tickets)
        stack.callback(os.close, office)
        os.set_blocking(tickets, False)
        if can_fork():
            start, own_task = partial(_fork, task), None
        else:
            parcel = stack.enter_context(tempfile.TemporaryFile())
            write_parcel((task, _libraries_in_use()), parcel)
            start, own_task, processes = partial(_spawn, parcel.fileno()), task, processes - 1
        pipes = []
        with _signals_held():
            for _ in range(processes):
                ours, theirs = multiprocessing.Pipe(duplex=False)
                pipes.append(stack.enter_context(ours))
                with theirs:
                    start(tickets, theirs, stack)
        yield from _in_order(pipes, count, tickets, office, own_task)


def _in_order(pipes: list[Any], count: int, tickets: int, office: int, own_task: Any) -> Iterator[Any]:
    answers: dict[int, bytes] = {}
    issued = 0
    for wanted in range(count):
        numbers = range(issued, issued := min(count, wanted + TICKETS_AHEAD))
        os.write(office, b"".join(number.to_bytes(TICKET_BYTES) for number in numbers))
        while wanted not in answers:
            if own_task and not wait(pipes, 0) and (number := _take(tickets)) is not None:
                answers[number] = answer_to(own_task, number)
                continue
            ready: list[Any] = wait(pipes)
            for pipe in ready:
                try:
                    answers.update([pipe.recv()])
                except (EOFError, OSError) as cause:
                    raise WorkerDied from cause
        yield result_in(answers.pop(wanted))


def _take(tickets: int) -> int | None:
    try:
        ticket = os.read(tickets, TICKET_BYTES)
    except BlockingIOError:
        return None
    if not ticket:
        raise EOFError
    return int.from_bytes(ticket)


def _fork(task: Callable[[int], Any], tickets: int, pipe: Any, stack: ExitStack) -> None:
    worker = multiprocessing.get_context("fork").Process(target=_serve_forked, args=(task, tickets, pipe), daemon=True)
    worker.start()
    stack.callback(worker.join)
    stack.callback(worker.kill)


def _spawn(parcel: int, tickets: int, pipe: Any, stack: ExitStack) -> None:
    """Not by multiprocessing, whose workers would run the user's script again."""
    files = (parcel, tickets, pipe.fileno())
    worker = subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import _serve_spawned; _serve_spawned{files}"],
        stdin=subprocess.PIPE,
        pass_fds=files,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )
    stack.enter_context(worker)
    stack.callback(worker.kill)


def _libraries_in_use() -> list[str]:
    """Those that are slow to load, and loaded only where they are used."""
    return [name for name in list(sys.modules) if name.count(".") == 1 and name.startswith(("scipy.", "sklearn."))]


@contextmanager
def _signals_held() -> Iterator[None]:
    """Delay a stop while workers start, so that none is caught before it has set its own handlers."""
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


def _serve_forked(task: Callable[[int], Any], tickets: int, pipe: Any) -> None:
    parent: Any = multiprocessing.parent_process()
    _become_worker(parent.sentinel)
    _serve(task, tickets, pipe)


def _serve_spawned(parcel: int, tickets: int, pipe: int) -> None:
    _become_worker(sys.stdin.fileno())
    start_blas_single()
    task, libraries = read_parcel(parcel)
    for name in libraries:  # before a ticket is taken, or the job would wait for them
        with suppress(ImportError):
            import_module(name)
    _serve(task, tickets, Connection(pipe, readable=False))


def _become_worker(lifeline: int) -> None:
    """A parent that was killed outright cannot stop its workers, but its end of the `lifeline` closes."""

    def exit_with_parent() -> None:
        wait([lifeline])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _serve(task: Callable[[int], Any], tickets: int, pipe: Any) -> None:
    def send(number: int, answer: bytes) -> None:
        try:
            pipe.send((number, answer))
        except Exception:  # the parent must not wait for this answer
            os._exit(1)

    sender = ThreadPoolExecutor(1)
    with suppress(EOFError):
        while wait([tickets]):
            if (number := _take(tickets)) is not None:
                sender.submit(send, number, answer_to(task, number))

"""The same bytes from one core, two cores and a real dask cluster on loopback."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import joblib
import pytest
from distributed import Client
from helpers import CHIARETTI, GOLUB, MICROSVM, run

from microsvm.errors import DataError, WorkerDied
from microsvm.runtime.cores import SCHEDULER_VARIABLES, granted_cores
from microsvm.runtime.workers import Workers

pytestmark = pytest.mark.usefixtures("here")

DASK = Path(sys.executable).with_name("dask")
JOBS = [
    ["loocv", *GOLUB, "--select", "rfe", "--folds", 4, "--permutations", 6, "--summary", "summary.json"],
    ["permtest", *CHIARETTI, "--permutations", 20_000, "--summary", "summary.json"],
]


def outputs(job, *options):
    return run(*job, *options).stdout, Path("summary.json").read_text()


def start(stack, *arguments):
    process = subprocess.Popen(list(map(str, arguments)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    stack.callback(process.communicate)
    stack.callback(process.kill)
    return process


def test_one_core_two_cores_and_a_cluster_agree_even_when_a_worker_dies():
    expected = [outputs(job, "-j", 1) for job in JOBS]
    assert [outputs(job, "-j", 2) for job in JOBS] == expected
    with ExitStack() as stack:
        start(
            stack,
            DASK,
            "scheduler",
            "--host",
            "127.0.0.1",
            "--port",
            0,
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            "dask.json",
        )
        client = stack.enter_context(Client(scheduler_file="dask.json", timeout=60))
        early = start(stack, MICROSVM, *JOBS[0], "--scheduler", "dask.json")
        assert any("Waiting for one" in line for line in early.stderr)
        worker = [
            DASK,
            "worker",
            client.scheduler.address,
            "--host",
            "127.0.0.1",
            "--nthreads",
            1,
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--local-directory",
            ".",
        ]
        workers = [start(stack, *worker)]
        assert (early.stdout.read(), early.wait(), Path("summary.json").read_text()) == (
            expected[0][0],
            0,
            expected[0][1],
        )
        workers.append(start(stack, *worker))
        client.wait_for_workers(2, timeout=60)
        assert outputs(JOBS[0], "--scheduler", client.scheduler.address) == expected[0]

        running = start(stack, MICROSVM, *JOBS[1], "--scheduler", "dask.json", "-o", "out.tsv")
        while not all(client.processing().values()):
            assert running.poll() is None
            time.sleep(0.01)
        workers[0].kill()
        assert running.wait(timeout=100) == 0
        assert (Path("out.tsv").read_text(), Path("summary.json").read_text()) == expected[1]


def test_a_scheduler_that_cannot_be_reached_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        assert (
            f"cannot reach the dask scheduler at {address}"
            in run("permtest", *GOLUB, "--scheduler", address, code=1).stderr
        )
    assert "nor a file that exists" in run("permtest", *GOLUB, "--scheduler", "absent.json", code=2).stderr


@pytest.mark.parametrize("variable", SCHEDULER_VARIABLES)
def test_jobs_default_to_the_schedulers_count_within_the_machines(variable, monkeypatch):
    for name in SCHEDULER_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    for text, cores in (("1", 1), ("9999", joblib.cpu_count()), ("many", joblib.cpu_count())):
        monkeypatch.setenv(variable, text)
        assert granted_cores() == cores


def process_id(shared, item):
    return os.getpid()


def test_small_jobs_start_no_workers_and_heavy_ones_do():
    assert set(Workers(2).map(process_id, None, range(3), "")) == {os.getpid()}
    assert os.getpid() not in set(Workers(2).map(process_id, None, range(3), "", heavy=True))


def die_while_answering(shared, item):
    if item:
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGKILL)).start()
        time.sleep(0.1)
    return bytes(item * 10_000_000)


def test_a_worker_that_dies_halfway_through_an_answer_is_noticed():
    with pytest.raises(WorkerDied):
        for _ in Workers(2).map(die_while_answering, None, range(3), "", heavy=True):
            time.sleep(0.6)


def fail_the_first_last(shared, item):
    time.sleep(0.1 * (item == 0))
    raise DataError(f"item {item}")


def test_workers_report_the_error_that_one_core_would():
    with pytest.raises(DataError, match="item 0"):
        list(Workers(2).map(fail_the_first_last, None, range(3), "", heavy=True))

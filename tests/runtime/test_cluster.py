"""The same bytes from a dask cluster, and what each of its faults does. Every wait is bounded, and generously."""

import os
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pieces
import pytest
from distributed import KilledWorker
from helpers import CHIARETTI, GOLUB, MICROSVM, ROOT, run
from loopback import Cluster

from microsvm.errors import DataError
from microsvm.runtime import remote
from microsvm.runtime.cluster import cluster_client
from microsvm.runtime.dispatch import MOST_LOSSES, Dispatcher
from microsvm.runtime.workers import Workers
from microsvm.version import __version__

pytestmark = pytest.mark.usefixtures("here")

PATIENCE = "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"
MATRIX = np.random.default_rng(0).normal(size=(12, 1000))
SUMS = [row.sum() for row in MATRIX]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture
def doomed(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


@contextmanager
def on(cluster):
    with cluster_client(cluster.address) as client:
        yield Workers(client=client)


@contextmanager
def halfway(cluster):
    """A job that is held after it has begun, and the function that lets it finish."""
    gate = Path("gate").resolve()

    def finish():
        gate.touch()
        return [first.result(timeout=120), *pool.submit(list, results).result(timeout=120)]

    pool = ThreadPoolExecutor(1)
    with on(cluster) as workers:
        results = workers.map(pieces.gated_row_sum, (MATRIX, gate), range(len(MATRIX)), "")
        try:
            first = pool.submit(next, results)  # not awaited: a worker may take a held piece before the first
            pieces.wait_until(gate.with_name("waiting").exists)
            yield finish
        finally:
            gate.touch()
            pool.shutdown(wait=False)


def command(cluster, *arguments, **environment):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return cluster.start(MICROSVM, *arguments, "--scheduler", cluster.file, env=os.environ | environment, **pipes)


def endless_command(cluster, **environment):
    """Once it is under way on a worker."""
    cluster.add_worker()
    running = command(cluster, "permtest", *GOLUB, "--permutations", 500_000, "-o", "out.tsv", **environment)
    cluster.wait_until(lambda client: any(client.processing().values()) or running.poll() is not None)
    return running


def only_error(running):
    """The last line of a command that failed cleanly."""
    messages = running.communicate(timeout=120)[1]
    assert running.returncode == 1, messages
    assert "Traceback" not in messages
    assert messages.count("Error") == 1, messages
    assert not Path("out.tsv").exists()
    return messages.splitlines()[-1]


def altered_microsvm(file, old, new):
    shutil.copytree(ROOT / "microsvm", "other/microsvm")
    path = Path("other/microsvm", file)
    path.write_text(path.read_text().replace(old, new))
    return Path("other").resolve()


def test_a_command_waits_for_the_first_worker(cluster):
    cluster.keep_workers(0)
    job = ["permtest", *GOLUB, "--permutations", 300]
    early = command(cluster, *job)
    assert any("Waiting for one" in line for line in early.stderr)
    cluster.add_worker(threads=2)
    assert early.communicate(timeout=120)[0] == run(*job, "-j", 1).stdout


@pytest.mark.parametrize(
    "job",
    [
        ["loocv", *GOLUB, "--select", "rfe", "--folds", 4, "--permutations", 6],
        ["permtest", *CHIARETTI, "--permutations", 3000],
    ],
    ids=lambda job: job[0],
)
def test_one_core_two_cores_and_a_scheduler_without_microsvm_agree(job, cluster):
    def outputs(*options):
        return run(*job, *options, "--summary", "summary.json").stdout, Path("summary.json").read_text()

    cluster.keep_workers(2)
    assert outputs("-j", 1) == outputs("-j", 2) == outputs("--scheduler", cluster.address)


def test_arrays_reach_every_worker_as_they_are_here(cluster):
    cluster.keep_workers(2)
    arrays = pieces.awkward_arrays()
    with on(cluster) as workers:
        found = list(workers.map(pieces.with_another_process, (Path.cwd(), pieces.layouts, arrays), range(30), ""))
    assert found == [pieces.layouts(arrays, 0)] * 30


@pytest.mark.parametrize("count", [2, 30])
def test_every_job_is_spread_over_the_workers(count, cluster):
    cluster.keep_workers(2)
    with on(cluster) as workers:
        for job in range(6):
            (folder := Path(str(job)).resolve()).mkdir()
            shared = folder, pieces.process_id, None
            assert len(set(workers.map(pieces.with_another_process, shared, range(count), ""))) == 2


def test_workers_see_what_was_added_to_the_shared_data_between_jobs(cluster):
    cluster.keep_workers(2)
    rows = [MATRIX[0]]
    with on(cluster) as workers:
        assert list(workers.map(pieces.row_sum, rows, [0], "")) == SUMS[:1]
        rows.append(MATRIX[1])
        assert list(workers.map(pieces.row_sum, rows, [0, 1], "")) == SUMS[:2]


def test_workers_keep_blas_to_one_thread(cluster):
    cluster.keep_workers(2)
    with on(cluster) as workers:
        assert list(workers.map(pieces.blas_threads, None, range(20), "")) == [{1}] * 20


def test_a_cluster_reports_the_error_that_one_core_would(cluster):
    cluster.keep_workers(2)
    with on(cluster) as workers, pytest.raises(DataError, match="item 0"):
        list(workers.map(pieces.fail_the_first_last, None, range(9), ""))


@pytest.mark.parametrize("name", ["microsvm's source", "numpy", "scipy", "scikit-learn"])
def test_workers_with_other_code_or_libraries_are_refused(name, cluster, monkeypatch):
    cluster.keep_workers(2)
    theirs = remote.SOFTWARE[name]
    monkeypatch.setitem(remote.SOFTWARE, name, "99")
    with pytest.raises(DataError, match=f"has {name} {theirs}, and this machine has 99"), on(cluster):
        pass


def test_a_run_outlives_a_worker(cluster):
    cluster.keep_workers(2)
    with halfway(cluster) as finish:
        cluster.wait_until(lambda client: all(client.processing().values()))
        cluster.kill_workers(list(cluster.workers)[:1])
        assert finish() == SUMS


def test_data_is_sent_again_when_its_last_copy_is_lost(cluster, caplog):
    cluster.keep_workers(1)
    with halfway(cluster) as finish, caplog.at_level("INFO", "microsvm"):
        cluster.kill_workers(cluster.workers)
        cluster.add_worker()
        assert finish() == SUMS
    assert "sent again" in caplog.text


def test_work_that_is_lost_again_and_again_is_given_up(cluster, monkeypatch):
    attempts = []

    async def killed(self, futures):
        attempts.append(len(futures))
        raise KilledWorker("piece", None, 3)

    cluster.keep_workers(1)
    monkeypatch.setattr(Dispatcher, "_next_answers", killed)
    with on(cluster) as workers, pytest.raises(DataError, match="ran out of memory"):
        list(workers.map(pieces.row_sum, MATRIX, range(3), ""))
    assert attempts == [3] * MOST_LOSSES


def test_a_worker_of_another_version_is_named(cluster):
    cluster.keep_workers(1)
    address = cluster.add_worker(altered_microsvm("version.py", __version__, "0.0.9"))
    try:
        error = only_error(command(cluster, "permtest", *GOLUB, "-o", "out.tsv"))
    finally:
        cluster.kill_workers([address])
    assert f"worker at {address} has microsvm 0.0.9, and this machine has microsvm {__version__}" in error


@pytest.mark.parametrize("fault", ["microsvm's source", "no microsvm"])
def test_a_late_worker_is_checked_too(fault, cluster):
    cluster.keep_workers(1)
    path = cluster.without_microsvm if fault == "no microsvm" else altered_microsvm("wording.py", "= 5", "= 6")
    with halfway(cluster) as finish:
        address = cluster.add_worker(path)
        try:
            cluster.wait_until(
                lambda client: client.run_on_scheduler(
                    lambda dask_scheduler: any(task.state == "erred" for task in dask_scheduler.tasks.values())
                )
            )
            with pytest.raises(DataError, match=f"worker at {address} has {fault}"):
                finish()
        finally:
            cluster.kill_workers([address])


def test_a_killed_scheduler_ends_the_command(doomed):
    running = endless_command(doomed)
    doomed.scheduler.kill()
    assert f"lost the dask scheduler at {doomed.file}" in only_error(running)


def test_a_scheduler_that_freezes_ends_the_command(doomed):
    running = endless_command(doomed, **{PATIENCE: "4s"})
    doomed.scheduler.send_signal(signal.SIGSTOP)
    assert "has not answered for 4 seconds" in only_error(running)


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_scheduler_that_cannot_be_reached_is_named(is_frozen):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if is_frozen:  # the kernel accepts for it, and nothing is said
            silent.listen()
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        done = run("permtest", *GOLUB, "--scheduler", address, code=1, env=os.environ | {PATIENCE: "1s"})
    assert done.stderr.splitlines()[-1].startswith(f"Error: cannot reach the dask scheduler at {address}")


def test_a_scheduler_is_an_address_or_a_file():
    assert "nor a file that exists" in run("permtest", *GOLUB, "--scheduler", "absent.json", code=2).stderr


@pytest.mark.parametrize("text", ["", "[]", "{}"])
def test_a_scheduler_file_without_an_address_is_named(text):
    Path("dask.json").write_text(text)
    with pytest.raises(DataError, match=r"dask\.json holds no address"), cluster_client("dask.json"):
        pass

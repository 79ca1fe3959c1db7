"""Local workers, forked as on Linux and spawned as on macOS."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pieces
import psutil
import pytest
from helpers import make_data, recipe_for, study_of
from threadpoolctl import threadpool_limits

from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.validation.cross_validation import cross_validate
from microsvm.engine.validation.folds import FoldPlan
from microsvm.errors import DataError, WorkerDied
from microsvm.runtime import processes, workers
from microsvm.runtime.threads import one_blas_thread
from microsvm.runtime.workers import Workers

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def spawning(monkeypatch):
    for module in (processes, workers):
        monkeypatch.setattr(module, "can_fork", lambda: False)
    monkeypatch.setattr(processes, "_libraries_in_use", lambda: ["scipy.absent"])  # the real ones take seconds


@pytest.fixture(params=["fork", "spawn"])
def either_way(request):
    if request.param == "spawn":
        request.getfixturevalue("spawning")


def on_two_processes(function, shared):
    return list(Workers(2).map(pieces.with_another_process, (Path.cwd(), function, shared), range(2), "", heavy=True))


def test_small_jobs_start_no_workers_and_heavy_ones_do():
    assert set(Workers(2).map(pieces.process_id, None, range(3), "")) == {os.getpid()}
    assert os.getpid() not in set(Workers(2).map(pieces.process_id, None, range(3), "", heavy=True))


@pytest.mark.parametrize(
    ("can_fork", "seconds", "starts"),
    [(True, [0.1] * 8, True), (False, [0.1] * 8, False), (False, [1] * 8, True), (False, [0, 0] + [1] * 6, True)],
)
def test_workers_start_when_the_work_that_is_left_pays_for_them(can_fork, seconds, starts, monkeypatch):
    spent, started = [], []

    def on_processes(task, count, processes):
        started.append(count)
        yield from map(task, range(count))

    monkeypatch.setattr(workers, "can_fork", lambda: can_fork)
    monkeypatch.setattr(workers, "on_processes", on_processes)
    monkeypatch.setattr(time, "perf_counter", lambda: sum(spent))
    assert list(Workers(2).map(lambda _, item: spent.append(item) or item, None, seconds, "")) == seconds
    assert bool(started) == starts


@pytest.mark.usefixtures("either_way")
def test_more_pieces_than_tickets_come_back_in_order():
    count = 3 * processes.TICKETS_AHEAD
    assert list(processes.on_processes(str, count, 3)) == list(map(str, range(count)))


@pytest.mark.usefixtures("spawning")
def test_a_job_does_not_wait_for_spawned_workers(monkeypatch):
    Path("sitecustomize.py").write_text("import time; time.sleep(600)")
    monkeypatch.syspath_prepend(Path.cwd())
    assert set(Workers(2).map(pieces.process_id, None, range(3), "", heavy=True)) == {os.getpid()}


@pytest.mark.usefixtures("spawning")
def test_spawned_workers_get_arrays_as_they_are_here():
    arrays = pieces.awkward_arrays()
    assert on_two_processes(pieces.layouts, arrays) == [pieces.layouts(arrays, 0)] * 2


@pytest.mark.usefixtures("spawning")
def test_spawned_workers_give_the_scores_of_one_core():
    class BothAtWork(Workers):
        def map(self, function, shared, items, label, *, heavy=False):
            return super().map(pieces.with_another_process, (Path.cwd(), function, shared), items, label, heavy=True)

    X, y = make_data(genes=600)
    study, recipe = study_of(X, y), recipe_for(X, select="t", genes=20)
    folds = FoldPlan(4).make(study.labels, study.samples.patients, recipe.seed)
    alone, together = (
        cross_validate(FeatureCache(study, recipe), study.labels, recipe, folds, where)
        for where in (Workers(), BothAtWork(2))
    )
    assert len(list(Path.cwd().glob("*.pid"))) == 2
    assert together.scores[0].by_class.tobytes() == alone.scores[0].by_class.tobytes()


@pytest.mark.usefixtures("spawning")
def test_spawned_workers_keep_blas_to_one_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    assert on_two_processes(pieces.blas_threads, np.ones(1)) == [{1}, {1}]


def test_blas_stays_on_one_thread_until_its_last_user_leaves():
    with one_blas_thread():  # loads the libraries
        pass
    with threadpool_limits(2, "blas"), ExitStack() as first, ExitStack() as second:
        first.enter_context(one_blas_thread())
        second.enter_context(one_blas_thread())
        first.close()
        assert pieces.blas_threads(None, 0) == {1}
        second.close()
        assert 2 in pieces.blas_threads(None, 0)


def test_spawned_workers_neither_rerun_the_users_script_nor_outlive_it():
    Path("script.py").write_text(
        "import os, pieces\n"
        "from microsvm.runtime import processes, workers\n"
        "processes.can_fork = lambda: False\n"
        "print('script', flush=True)\n"
        "shared = ('.', pieces.process_id, None)\n"
        "for _ in workers.Workers(2).map(pieces.with_another_process, shared, range(2), '', heavy=True):\n"
        "    os._exit(0)\n"
    )
    path = os.pathsep.join(sys.path)
    # The output ends only when the worker, which shares it, has gone.
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, timeout=90, env=os.environ | {"PYTHONPATH": path}
    )
    assert (done.stdout, done.stderr) == ("script\n", "")


@pytest.mark.usefixtures("either_way")
def test_a_worker_that_dies_is_noticed():
    with pytest.raises(WorkerDied):
        on_two_processes(pieces.die, os.getpid())


def test_a_worker_that_dies_halfway_through_an_answer_is_noticed():
    with pytest.raises(WorkerDied):
        for _ in Workers(2).map(pieces.die_while_answering, None, range(3), "", heavy=True):
            time.sleep(0.6)


@pytest.mark.usefixtures("either_way")
def test_workers_report_the_error_that_one_core_would():
    with pytest.raises(DataError, match="item 0"):
        on_two_processes(pieces.fail_the_first_last, None)


@pytest.mark.usefixtures("either_way")
def test_a_job_that_is_given_up_leaves_no_worker():
    before = set(psutil.Process().children())
    results = Workers(3).map(pieces.slow_process_id, 0.01, range(12), "", heavy=True)
    next(results)
    assert set(psutil.Process().children()) - before
    results.close()
    assert not set(psutil.Process().children()) - before

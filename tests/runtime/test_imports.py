"""Imports that overlap on two threads can deadlock. That is rare, so these tests look for the overlap's cause."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, make_data, run, write_study

pytestmark = pytest.mark.usefixtures("here")

WATCHER = """
import sys, threading

def watch(event, arguments):
    if event == "import":
        on_main = threading.current_thread() is threading.main_thread()
        with open("main_thread" if on_main else "other_threads", "a") as record:
            print(arguments[0], file=record)

sys.addaudithook(watch)
"""

FIRST_PIECE = """
import sys
from microsvm.runtime import remote

remote.run(remote.SOFTWARE, remote.sealed(abs), 0)
print(*sys.modules)
"""


@pytest.mark.parametrize("command", [["train", "-o", "model"], ["loocv"], ["qc"]], ids=lambda command: command[0])
def test_a_command_imports_on_its_main_thread_alone(here, command):
    X, y = make_data(samples=40, genes=6000)
    X[np.random.default_rng(0).random(X.shape) < 0.01] = np.nan
    (here / "sitecustomize.py").write_text(WATCHER)
    run(*command, *write_study(X, y), "-j", 2, env=os.environ | {"PYTHONPATH": str(here)})
    assert "sklearn.svm" in (here / "main_thread").read_text().split()
    assert not (here / "other_threads").exists(), (here / "other_threads").read_text()


def test_a_dask_worker_has_all_the_engines_scipy_before_its_first_piece():
    source = "".join(file.read_text() for file in (ROOT / "microsvm/engine").rglob("*.py"))
    used = set(re.findall(r"(?:from|import) (scipy[.\w]+)", source))
    loaded = subprocess.run([sys.executable, "-c", FIRST_PIECE], capture_output=True, text=True, check=True).stdout
    assert "scipy.special" in used
    assert used <= set(loaded.split())

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import make_data, run, write_study

from microsvm.report.figures.canvas import shorten_all

pytestmark = pytest.mark.usefixtures("here")

SIGNATURES = {"png": b"\x89PNG", "svg": b"<?xml", "pdf": b"%PDF"}


def hostile_study(classes):
    X, y = make_data(24, 30, classes)
    names = ["<script>alert(1)</script>", "$x_{$", *(f"s{number}" for number in range(22))]
    genes = ["$\\frac{$", *(f"g{number}" for number in range(29))]
    return write_study(X, np.where(y == "A", "<b>$a_{$", y), samples=names, genes=genes)


@pytest.mark.parametrize(
    ("command", "classes", "kind", "figures"),
    [
        (
            "loocv --classifier wv --genes 6 --permutations 5 --learning-curve curve --reject-between -0.2 0.1",
            2,
            "svg",
            8,
        ),
        ("loocv --classifier knn", 3, "png", 5),
        ("permtest --permutations 50", 3, "pdf", 3),
        ("select --genes 6", 2, "png", 2),
        ("svmtree", 2, "svg", 2),
        ("compare --classifiers wv,knn", 2, "pdf", 2),
        ("train --classifier wv -o model", 3, "png", 1),
        ("normalize", 2, "png", 1),
    ],
)
def test_a_report_is_self_contained_and_names_stay_text(command, classes, kind, figures):
    name, *options = command.split()
    study = hostile_study(classes)[: 1 if name == "normalize" else 3]
    done = run(name, *study, *options, "--plot", f"plot.{kind}", "--report", "report.html")
    page = Path("report.html").read_text()
    assert Path(f"plot.{kind}").read_bytes().startswith(SIGNATURES[kind])
    assert "Warning" not in done.stderr
    assert page.count("<img") == figures
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert "<script" not in page
    assert "<b>$" not in page
    assert f"microsvm {name} study.tsv" in page


def test_long_names_stay_distinct_when_shortened():
    names = [f"TCGA-AB-{number:04}-01A-11R-A123-07_replicate" for number in range(12)]
    short = shorten_all(names, 20)
    assert len(set(short)) == 12
    assert max(map(len, short)) <= 20


def test_plots_have_the_same_bytes_each_time_and_need_no_home_or_display():
    matrix = hostile_study(2)[0]
    environment = {"PATH": os.environ["PATH"], "HOME": "/proc/none"}
    run("normalize", matrix, "--plot", "first.svg")
    assert (
        run("normalize", matrix, "-q", "--plot", "second.svg", env=environment, stdin=subprocess.DEVNULL).stderr == ""
    )
    assert Path("first.svg").read_bytes() == Path("second.svg").read_bytes()

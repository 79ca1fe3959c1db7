"""Each command is a function, with the same results and the same guards."""

import io
import json
import logging
import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from helpers import GOLUB, SAMPLES, frames, make_data, run

import microsvm
from microsvm.runtime.threads import THREADS

pytestmark = pytest.mark.usefixtures("here")

TRAINING, NEW = (pd.read_csv(SAMPLES / f"golub_{part}.csv", index_col=0) for part in ("train", "test"))
SHEET = pd.read_csv(SAMPLES / "golub_samples.csv", index_col=0)
CLASSES = SHEET["class"]


def assert_same_table(frame, done):
    written = pd.read_csv(io.StringIO(done.stdout), sep="\t")
    ours = pd.read_csv(io.StringIO(frame.to_csv(index=False)))
    pd.testing.assert_frame_equal(ours, written, rtol=1e-5, check_dtype=False)


@pytest.mark.parametrize(
    ("command", "options", "keywords"),
    [
        ("select", "--method t --genes 20", {"method": "t", "genes": 20}),
        ("permtest", "--permutations 100 --positive ALL", {"permutations": 100, "positive": "ALL"}),
        ("loocv", "--folds 4 -C 1 --reject-between -0.2 0.1", {"folds": 4, "C": 1, "reject_between": (-0.2, 0.1)}),
        ("compare", "--classifiers wv,knn -k 3", {"classifiers": ["wv", "knn"], "neighbours": 3}),
        ("svmtree", "--max-depth 2", {"max_depth": 2}),
    ],
)
def test_a_commands_table_is_its_functions(command, options, keywords):
    done = run(command, SAMPLES / "golub_train.csv", "-l", SAMPLES / "golub_samples.csv", *options.split())
    assert_same_table(getattr(microsvm, command)(TRAINING, CLASSES, **keywords).table, done)


def test_normalize_returns_genes_by_samples():
    assert_same_table(microsvm.normalize(TRAINING).table.reset_index(), run("normalize", GOLUB[0]))


def test_inspect_returns_its_table():
    assert dict(microsvm.inspect(GOLUB[2]).table.to_numpy())["samples"] == 26


def test_the_summary_is_the_json():
    result = microsvm.loocv(GOLUB[0], GOLUB[2], classifier="wv", summary="summary.json")
    assert result.summary == json.loads(Path("summary.json").read_text())


def test_a_model_from_python_works_in_the_shell():
    model = microsvm.train(TRAINING, CLASSES, genes=30)
    model.save("model")
    assert_same_table(model.predict(NEW).table, run("predict", "model", SAMPLES / "golub_test.csv"))


def test_a_model_from_the_shell_works_in_python(golub_model):
    assert_same_table(
        microsvm.load_model(golub_model).predict(NEW).table, run("predict", golub_model, SAMPLES / "golub_test.csv")
    )


@pytest.mark.parametrize(
    "labels",
    [
        SHEET,
        SHEET.reset_index(),
        CLASSES[::-1].rename(None),
        CLASSES.to_dict(),
        list(CLASSES[TRAINING.columns]),
        CLASSES[TRAINING.columns].to_numpy(),
        CLASSES.astype("category"),
    ],
    ids=["table", "names in a column", "series", "mapping", "list", "array", "categories"],
)
def test_labels_in_any_usual_form(labels):
    assert list(microsvm.read_study(TRAINING, labels).y) == list(CLASSES[TRAINING.columns])


def test_a_frame_of_samples_by_genes_is_told_by_the_labels():
    assert microsvm.read_study(TRAINING.T, CLASSES).X.shape == (26, 3051)


def test_a_frame_is_left_as_it_was():
    frame = TRAINING.copy()
    table = microsvm.normalize(frame, normalize="none").table
    table.iloc[0] = 0
    microsvm.loocv(frame, CLASSES, normalize="gene-z", folds=3)
    assert frame.equals(TRAINING)


def test_a_selected_table_is_refused_for_its_own_samples():
    with pytest.raises(microsvm.DataError, match="selected on 26"):
        microsvm.loocv(TRAINING, CLASSES, gene_list=microsvm.select(TRAINING, CLASSES, genes=10).table.head(5))


def test_a_gene_list_may_be_a_list():
    assert len(microsvm.train(TRAINING, CLASSES, gene_list=list(TRAINING.index[:7])).genes) == 7


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"fold": 3}, TypeError),
        ({"folds": 1}, microsvm.UsageError),
        ({"kernel": "rbf"}, microsvm.UsageError),
        ({"genes": 2.5}, microsvm.UsageError),
    ],
)
def test_bad_options_are_refused(options, error):
    with pytest.raises(error, match=next(iter(options))):
        microsvm.loocv(TRAINING, CLASSES, **options)


def test_further_tables_and_figures():
    result = microsvm.loocv(TRAINING, CLASSES, classifier="wv", sample_stability=True)
    assert len(result.tables["sample_stability"]) == 26
    assert result.figures["scores"].axes


def test_calls_leave_no_state_behind():
    def state():
        logger = logging.getLogger("microsvm")
        limits = [library["num_threads"] for library in threadpoolctl.threadpool_info()]
        return list(logger.handlers), logger.level, limits, THREADS.get(), threading.active_count(), dict(os.environ)

    microsvm.loocv(TRAINING, CLASSES, folds=3)
    with threadpoolctl.threadpool_limits(2):
        before = state()
        summaries = [microsvm.loocv(TRAINING, CLASSES, folds=3, jobs=2, degree=3).summary for _ in range(2)]
        assert state() == before
    assert summaries[0] == summaries[1]


def test_files_need_no_pandas_until_a_table_is_asked_for():
    code = (
        f"import sys, microsvm; microsvm.select({str(GOLUB[0])!r}, {str(GOLUB[2])!r}); print('pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_matrix_that_only_codes_the_classes_is_refused():
    codes = np.arange(40) % 2
    with pytest.raises(microsvm.DataError, match="only codes the classes"):
        microsvm.loocv(pd.DataFrame([codes, 1 - codes], ["g1", "g2"]).add_prefix("s"), list("AB" * 20))


def test_a_series_with_a_row_counter_names_numbered_samples():
    X, y = make_data()
    matrix, labels = frames(X, y)[0].set_axis(range(30), axis=1), pd.Series(y)
    calls = microsvm.loocv(matrix.iloc[:, :5:-1], labels, classifier="wv").table
    assert list(calls.truth) == list(y[:5:-1])


def test_further_levels_of_an_index_describe_the_genes():
    matrix, sheet = frames(*make_data())
    matrix.index = pd.MultiIndex.from_arrays([matrix.index, [f"S{n}" for n in range(60)]], names=["probe", "symbol"])
    [row] = microsvm.select(matrix, sheet, genes=1).table.itertuples()
    assert row.symbol == f"S{int(row.gene[1:])}"


@pytest.mark.parametrize("command", ["train", "select", "permtest", "svmtree"])
def test_a_result_can_be_pickled(command):
    result = getattr(microsvm, command)(*frames(*make_data()))
    assert pickle.loads(pickle.dumps(result)).summary.keys() == result.summary.keys()


def test_a_panel_that_is_brighter_in_one_class_is_remarked_on():
    X, y = make_data(40, 80, shift=0)
    study = frames(X / 2 + np.linspace(5, 12, 80) + 0.6 * (y == "B")[:, None], y)
    assert "brightness,gene-z" in microsvm.loocv(*study, folds=5).summary["warnings"][0]
    assert microsvm.loocv(*study, folds=5, normalize="brightness,gene-z").summary["accuracy"] < 0.7

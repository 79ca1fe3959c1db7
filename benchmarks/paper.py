"""The numbers that go into a paper: probabilities, operating points, intervals and covariates."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC
from trials import cohort, each, heading, mean_of, noise, row, study

import microsvm

WHOLE = ["alon_colon", "gcm_filtered190", "pomeroy_multiclass", "pomeroy_outcome", "shipp_dlbcl_fl", "shipp_outcome"]
SPLIT = ["golub", "gordon", "vantveer"]


def _whole(name):
    return study(f"{name}_train", f"{name}_test") if name in SPLIT else study(name)


def _log_losses(name):
    """Both learn from the same ranks, on the same five folds."""
    matrix, labels = _whole(name)
    X, y = (
        SimpleImputer(keep_empty_features=True).fit_transform(
            microsvm.RankNormalizer().fit_transform(matrix.T.to_numpy())
        ),
        labels.to_numpy(),
    )
    rotated, losses = np.linalg.qr(X.T, mode="r").T, np.zeros(2)  # the same inner products, in fewer columns
    for inside, outside in StratifiedKFold(5, shuffle=True, random_state=0).split(X, y):
        ours = microsvm.SVMClassifier().fit(matrix.T.iloc[inside], y[inside]).predict_proba(matrix.T.iloc[outside])
        peer = CalibratedClassifierCV(SVC(kernel="linear"), cv=3)
        theirs = peer.fit(rotated[inside], y[inside]).predict_proba(rotated[outside])
        losses += [log_loss(y[outside], p, labels=np.unique(y), normalize=False) for p in (ours, theirs)]
    return losses / len(y)


def log_losses():
    heading("Held-out log loss", "Study", "microsvm", "Calibrated SVC")
    losses = each(_log_losses, names := WHOLE + SPLIT)
    for name, pair in [*zip(names, losses, strict=True), ("Mean", np.mean(losses, axis=0))]:
        row(name, *(f"{loss:.3f}" for loss in pair))


def _is_sure(table):
    return (table.call != "no-call") & (table.confidence >= 0.9)


def _as_stranger(matrix, labels, name):
    model = microsvm.train(matrix.loc[:, labels != name], labels[labels != name], jobs=1)
    return _is_sure(model.predict(matrix.loc[:, labels == name], jobs=1).table).sum()


def unseen_classes():
    heading(
        "Calls at 0.9", "Study", "Samples", "With the sample's class left out", "Right, in loocv", "Wrong, in loocv"
    )
    yeoh, sheet = cohort("all_lineage/yeoh")
    for name, (matrix, labels) in {"GCM": study("gcm_filtered190"), "Yeoh's subtypes": (yeoh, sheet.subtype)}.items():
        calls = microsvm.loocv(matrix, labels).table
        strangers = sum(each(partial(_as_stranger, matrix, labels), labels.unique()))
        right = calls.correct[_is_sure(calls)]
        row(name, len(labels), strangers, int(right.sum()), int(len(right) - right.sum()))


def _operating_points(name):
    matrix, labels = _whole(name)
    figures = []
    for positive in sorted(set(labels)):
        for options in ({}, {"genes": 50}):
            found = microsvm.loocv(matrix, labels, sensitivity=0.9, positive=positive, folds=10, jobs=1, **options)
            figures.append([found.summary["by_class"][positive][rate] for rate in ("sensitivity", "specificity")])
    return np.reshape(figures, (2, 4)).mean(axis=0)


def operating_point():
    heading(
        "--sensitivity 0.9, for each class in turn",
        "Study",
        "Sensitivity",
        "Specificity",
        "With 50 genes",
        "Specificity",
    )
    figures = each(
        _operating_points, names := [name for name in WHOLE + SPLIT if "multi" not in name and "gcm" not in name]
    )
    for name, cells in [*zip(names, figures, strict=True), ("Mean", np.mean(figures, axis=0))]:
        row(name, *cells)


def _covered(sizes, shift, vials, is_test, seed):
    """The truth is the performance of the model of the whole study on 4,000 new patients."""

    def draw(sizes, vials, seed):
        matrix, labels = noise(sizes, 30, seed, shift, 6)
        again = np.random.default_rng(seed + 1).normal(size=(30, vials * len(labels)))
        matrix = pd.DataFrame(0.9 * np.repeat(matrix, vials, axis=1) + 0.44 * again, matrix.index).add_prefix("s")
        return matrix, pd.DataFrame(
            {"class": labels.repeat(vials).array, "patient": labels.index.repeat(vials)}, list(matrix)
        )

    model = microsvm.train(*draw(sizes, vials, 10 * seed), jobs=1)
    true = model.predict(
        *draw([4000 * size // sum(sizes) for size in sizes], 1, 10 * seed + 2), groups="none", jobs=1
    ).summary
    found = (model.predict if is_test else microsvm.loocv)(*draw(sizes, vials, 10 * seed + 4 * is_test), jobs=1).summary
    pairs = [(true, found, key) for key in ("auc", "balanced_accuracy")]
    pairs += [
        (true["by_class"]["A"], found["by_class"]["A"], key) for key in ("sensitivity", "specificity", "ppv", "npv")
    ]
    return [
        np.nan
        if None in (one[key], other[key])
        else other[f"{key}_interval"][0] <= one[key] <= other[f"{key}_interval"][1]
        for one, other, key in pairs
    ]


def intervals():
    heading(
        "Coverage of 95% intervals, 100 runs each",
        "Design",
        "AUC",
        "Balanced",
        "Sensitivity",
        "Specificity",
        "PPV",
        "NPV",
    )
    for is_test in (True, False):
        for sizes, shift, vials in (((30, 30), 0.6, 1), ((15, 45), 1.2, 1), ((20, 20), 0.8, 3)):
            name = (
                f"{'Test set' if is_test else 'loocv'}, {sizes[0]} and {sizes[1]}, shift {shift}"
                + ", 3 vials each" * (vials > 1)
            )
            row(name, *mean_of(partial(_covered, sizes, shift, vials, is_test), range(100)))


def _gain(shift, seed):
    matrix, labels = noise((40, 40), 1000, seed, shift, 20)
    marker = np.random.default_rng([seed, 1]).normal(size=80) + norm.ppf(0.8) * 2**0.5 * (labels == "A")
    sheet = pd.DataFrame({"class": labels, "marker": marker})
    summary = microsvm.compare(matrix, sheet, label_column="class", covariates="marker", folds=10, jobs=1).summary
    return summary["classifiers"]["clinical"]["auc"], summary["auc_gain"], summary["auc_gain_interval"][0] > 0


def covariates():
    heading("Genes beside a covariate, 60 runs each", "Genes", "Clinical AUC", "Gain", "Runs that claim one")
    for name, shift in (("Noise", 0), ("20 of 1,000 shifted", 1.0)):
        area, gain, claims = mean_of(partial(_gain, shift), range(60))
        row(name, f"{area:.3f}", f"{gain:+.3f}", claims)


PARTS = [log_losses, unseen_classes, operating_point, intervals, covariates]

"""Running the real command, making small studies, and plain references to compare with."""

import io
import re
import shutil
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import norm, rankdata
from sklearn.svm import SVC

from microsvm.engine.arrays import codes_of
from microsvm.engine.fitting import training_set
from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.preprocessing.scale import scale_of
from microsvm.engine.recipe import Recipe
from microsvm.engine.study import Genes, Samples, Study
from microsvm.engine.training import train_model
from microsvm.engine.trust.calls import Thresholds
from microsvm.engine.validation.cross_validation import cross_validate
from microsvm.engine.validation.folds import FoldPlan
from microsvm.runtime.workers import Workers

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_data"
MICROSVM = str(Path(sys.executable).with_name("microsvm"))
GOLUB = [SAMPLES / "golub_train.gct", "-l", SAMPLES / "golub_train.cls"]
CHIARETTI = [SAMPLES / "chiaretti_train.csv", "-l", SAMPLES / "chiaretti_samples.csv"]


def run(*arguments, code=0, **settings):
    done = subprocess.run([MICROSVM, *map(str, arguments)], capture_output=True, text=True, timeout=120, **settings)
    assert done.returncode == code, done.stderr
    assert not re.search(r"Traceback|unexpected|\wWarning", done.stderr), done.stderr  # a warning is a library's
    assert "\x1b" not in done.stderr
    return done


def table(source):
    """From a finished command's output, or from a path."""
    text = source.stdout if hasattr(source, "stdout") else Path(source).read_text()
    return pd.read_csv(io.StringIO(text), sep="\t", keep_default_na=False)


def in_r(package, script):
    if not shutil.which("Rscript"):
        pytest.skip(f"needs Rscript with the {package} package")
    done = subprocess.run(
        ["Rscript", "-e", f"suppressMessages(library({package})); {script}"], capture_output=True, text=True
    )
    if "there is no package called" in done.stderr:
        pytest.skip(f"needs R's {package} package")
    assert done.returncode == 0, done.stderr


def shared_study(shared, name):
    return [shared / "data" / f"{name}.gct.gz", "-l", shared / "data" / f"{name}.cls"]


def make_data(samples=30, genes=60, classes=2, shift=1.5, seed=0):
    """Samples x genes, with three genes raised in each class."""
    X = np.random.default_rng(seed).normal(size=(samples, genes))
    codes = np.arange(samples) % classes
    for code in range(classes):
        X[codes == code, 3 * code : 3 * code + 3] += shift
    return X, np.array(list("ABCDEFGHIJKLMN"))[codes]


def write_study(X, y, stem="study", samples=None, genes=None, **columns):
    """Write a TSV and a sample sheet in the current folder; returns the arguments that name them."""
    samples = samples or [f"s{number}" for number in range(len(X))]
    genes = genes or [f"g{number:04}" for number in range(X.shape[1])]
    pd.DataFrame(X.T, pd.Index(genes, name="gene"), samples).to_csv(f"{stem}.tsv", sep="\t")
    pd.DataFrame({"sample": samples, "class": y, **columns}).to_csv(f"{stem}.csv", index=False)
    return [f"{stem}.tsv", "-l", f"{stem}.csv"]


def study_of(X, y, groups=None):
    genes, samples = ([f"{number:06}" for number in range(size)] for size in X.shape[::-1])
    study = Study(X.T, Genes.of(genes), Samples.of(samples)).labelled(list(map(str, y)))
    return (study if groups is None else study.with_patients(codes_of(groups))).arranged().with_copies_joined()


def predictor_of(study, recipe):
    return train_model(study, recipe, Workers()).model.predictor


def recipe_for(X, normalize=None, **options):
    return Recipe.of({"normalize": normalize, **options}).settled(scale_of(X.T))


def training_of(X, y, groups=None, **options):
    study, recipe = study_of(X, y, groups), recipe_for(X, **{"normalize": "none", **options})
    return study, training_set(FeatureCache(study, recipe), np.arange(len(X)), study.labels)[1], recipe


def validate(X, y, plan=FoldPlan(), groups=None, **options):  # noqa: B008
    study, recipe = study_of(X, y, groups), recipe_for(X, **options)
    folds = plan.make(study.labels, study.samples.patients, recipe.seed)
    result = cross_validate(FeatureCache(study, recipe), study.labels, recipe, folds, Workers())
    return study, result, result.outcome(study, Thresholds())


def plain_ranks(X):
    ranks = rankdata(X, axis=1, nan_policy="omit")
    return norm.ppf((ranks - 0.5) / np.isfinite(X).sum(axis=1, keepdims=True))


def plain_svc(X, kernel="linear", C=10, class_weight=None, tol=1e-9):
    """A function that fits an SVC on some rows of X, and one that centres and scales samples as documented."""
    mean = X.mean(axis=0)
    scale = np.sqrt(((X - mean) ** 2).sum(axis=1).mean())
    scaled = (X - mean) / scale

    def fit(rows, positive):
        gamma = 1 / pdist(scaled).mean() ** 2 if kernel == "gaussian" else 1
        name = "rbf" if kernel == "gaussian" else kernel
        return SVC(kernel=name, C=C, degree=2, coef0=1, gamma=gamma, class_weight=class_weight, tol=tol).fit(
            scaled[rows], positive[rows]
        )

    return fit, lambda new: (new - mean) / scale


def plain_scores(X, y, new, multiclass="ova", **options):
    """Samples x classes, from one SVC on the genes for each two-class problem."""
    fit, scaled = plain_svc(X, **options)
    classes = np.unique(y)
    scores = np.zeros((len(new), len(classes)))
    if multiclass == "ova" and len(classes) > 2:
        for column, name in enumerate(classes):
            scores[:, column] = fit(slice(None), y == name).decision_function(scaled(new))
        return scores
    for low, high in combinations(range(len(classes)), 2):
        decision = fit(np.isin(y, classes[[low, high]]), y == classes[high]).decision_function(scaled(new))
        scores[:, high] += decision
        scores[:, low] -= decision
    return scores


def frames(X, y, **columns):
    """As the Python functions take them."""
    samples = [f"s{number}" for number in range(len(X))]
    matrix = pd.DataFrame(X.T, [f"g{number:04}" for number in range(X.shape[1])], samples)
    return matrix, pd.DataFrame({"class": y, **columns}, samples)

"""Measure how honest the estimates are, on noise, in simulation and on real studies: evidence.py STUDIES"""

import os
import sys
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import kstest

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers import make_data, recipe_for, study_of, training_of, validate

from microsvm import read_study
from microsvm.engine.folds import FoldPlan
from microsvm.engine.metrics import estimates
from microsvm.engine.parallel import Workers
from microsvm.engine.permutation import permutation_test
from microsvm.engine.training import train
from microsvm.engine.validation import shuffled_accuracies

STUDIES = Path(sys.argv[1])


def read(name):
    study = read_study(STUDIES / f"{name}.gct.gz", STUDIES / f"{name}.cls")
    return study.X, study.y


def each(function, items):
    return np.array(Parallel(n_jobs=-1)(delayed(function)(item) for item in items))


def heading(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def noise(sizes, genes, seed):
    return np.random.default_rng(seed).normal(size=(sum(sizes), genes)), np.repeat(["A", "B"], sizes)


def model_of(X, y, **options):
    return train(study_of(X, y), recipe_for(X, **options), Workers()).model


def on_noise():
    heading(
        "Noise",
        "Options of `loocv`",
        "Samples x genes",
        "Sets",
        "Balanced accuracy",
        "AUC",
        "Confidence 0.9 or more",
    )
    for title, sizes, genes, sets, plan, options in (
        ("defaults", (10, 10), 22_283, 100, FoldPlan(), {}),
        ("`--no-rebalance`", (10, 10), 22_283, 100, FoldPlan(rebalance=False), {}),
        ("`--select s2n --genes 50`", (10, 10), 22_283, 100, FoldPlan(), {"genes": 50}),
        (
            "`--class-weight balanced -C 1e-8`",
            (20, 59),
            100,
            40,
            FoldPlan(),
            {"class_weight": "balanced", "C": 1e-8},
        ),
        ("`--folds 5`", (12, 9), 22_283, 100, FoldPlan(5), {}),
        ("`--select rfe --genes cv`", (15, 15), 1000, 20, FoldPlan(), {"select": "rfe", "genes": "cv"}),
        ("`--classifier svmtree --folds 10`", (30, 30), 2000, 40, FoldPlan(10), {"classifier": "svmtree"}),
    ):

        def one(seed, sizes=sizes, genes=genes, plan=plan, options=options):
            figures = estimates(validate(*noise(sizes, genes, seed), plan, **options)[2])
            return figures["balanced_accuracy"], figures["auc"], figures["confident"]["fraction"]

        accuracy, auc, confident = each(one, range(sets)).mean(axis=0)
        row(title, f"{' + '.join(map(str, sizes))} x {genes:,}", sets, accuracy, f"{auc:.2f}", confident)


def confidence():
    heading(
        "Confidence, by leave-one-out with the defaults",
        "Study",
        "Accuracy",
        "Calls at 0.9 or more",
        "Right, of those",
    )
    pooled = []
    for path in sorted(STUDIES.glob("*.cls")):
        outcome = validate(*read(path.stem))[2]
        sure = outcome.confidence >= 0.9
        pooled += zip(outcome.correct[0], sure[0], strict=True)
        row(
            f"`{path.stem}`",
            outcome.correct.mean(),
            sure.mean(),
            outcome.correct[sure].mean() if sure.any() else "-",
        )
    right, sure = np.array(pooled).T
    row(f"All {len(right)} calls", right.mean(), sure.mean(), right[sure].mean())


def nesting():
    heading("The shortcut in `loocv` against full nesting", "Study", "Accuracy", "Mean confidence", "Fully nested")
    for name in (
        "golub_train",
        "shipp_dlbcl_fl",
        "alon_colon",
        "pomeroy_multiclass",
        "pomeroy_outcome",
        "shipp_outcome",
    ):
        study, result, outcome = validate(*read(name))

        def nested(sample, study=study, result=result):
            inside = result.folds[0].training(sample)
            model = model_of(study.values.T[inside], study.labels[inside])
            return model.calibration(model.predict(study.values[:, [sample]]).scores.lead)[0]

        row(
            f"`{name}`",
            outcome.correct.mean(),
            outcome.confidence.mean(),
            each(nested, range(len(study.labels))).mean(),
        )


def outliers():
    heading("Samples marked as outliers", "Model", "New samples", "Marked")
    for training, new in (
        ("golub_train", "golub_test"),
        ("gordon_train", "gordon_test"),
        ("vantveer_train", "vantveer_test"),
        ("golub_train", "pomeroy_multiclass"),
        ("pomeroy_multiclass", "golub_test"),
        ("pomeroy_multiclass", "golub_train"),
        ("pomeroy_outcome", "golub_test"),
    ):
        marked = model_of(*read(training)).predict(read(new)[0].T).outlier
        row(f"`{training}`", f"`{new}`", f"{marked.sum()} of {len(marked)}")


def overlap():
    heading(
        "Overlap, on classes of 20 and 190",
        "Classifier",
        "Sensitivity, rare class",
        "Specificity",
        "Balanced accuracy",
    )
    for title, options in (
        *((f"tree, `--overlap {share}`", {"classifier": "svmtree", "overlap": share}) for share in (0, 0.1, 0.25, 1)),
        ("one polynomial SVM", {"kernel": "poly"}),
        ("one linear SVM", {}),
    ):

        def one(seed, options=options):
            rng, (X, y) = np.random.default_rng([seed, 1]), noise((20, 190), 1000, seed)
            X += 0.3 * rng.normal(size=(210, 10)) @ rng.normal(size=(10, 1000))
            X[:20, :50] += 1.2
            rare = estimates(validate(X, y, FoldPlan(10), **options)[2])["by_class"]["A"]
            return rare["sensitivity"], rare["specificity"]

        rates = each(one, range(10)).mean(axis=0)
        row(title, *rates, rates.mean())


def error_rates():
    heading("Error rates", "Claim", "Sets", "Measured")

    def covers(seed, shift):
        (X, y), (new, truth) = (make_data(size, 50, shift=shift, seed=seed + size * 1000) for size in (60, 4000))
        figures = estimates(validate(X, y, FoldPlan(10))[2])
        accuracy = np.mean(model_of(X, y).predict(new.T).scores.predicted == (truth == "B"))
        return [figures[key][0] <= accuracy <= figures[key][1] for key in ("accuracy_interval", "binomial_interval")]

    for shift, title in ((0, "noise"), (0.8, "a weak signal"), (1.5, "a strong signal")):
        rates = "{:.1%}; {:.1%}".format(*each(partial(covers, shift=shift), range(300)).mean(axis=0))
        row(f"The 95% interval of 10 folds holds the true accuracy, on {title} (60 x 50): ours; binomial", 300, rates)

    def p_value(seed):
        X, y = noise((13, 17), 500, seed)
        (study, _, outcome), recipe = validate(X, y, FoldPlan(5), seed=seed), recipe_for(X, seed=seed)
        null = shuffled_accuracies(study.cohort(recipe), study.labels, recipe, FoldPlan(5), 99, Workers())
        return (1 + np.count_nonzero(null >= estimates(outcome)["balanced_accuracy"] - 1e-9)) / 100

    p_values = each(p_value, range(200))
    row(
        "`loocv --permutations` on noise: p <= 0.05; mean p",
        200,
        f"{np.mean(p_values <= 0.05):.1%}; {p_values.mean():.2f}",
    )

    def gene_tests(X, y, seed):
        _, training, recipe = training_of(X, y, select="t", seed=seed)
        return permutation_test(training, recipe, 2000)

    def null_genes(seed):
        tests = gene_tests(*noise((15, 15), 500, seed), seed)
        return tests.maxt.min(), tests.p_value[0, 0]

    smallest, first = each(null_genes, range(1000)).T
    row("`permtest` on noise: any `maxt` < 0.05", 1000, np.mean(smallest < 0.05))
    row(
        "`permtest` on noise: `p_value` is uniform (Kolmogorov-Smirnov p)",
        1000,
        f"{kstest(first, 'uniform').pvalue:.2f}",
    )
    X, y = read("shipp_dlbcl_fl")

    def false_share(seed, X=X[y == "DLBCL"]):
        rng, X = np.random.default_rng(seed), X.copy()
        half, raised = rng.permutation(58) < 29, rng.random(7129) < 0.1
        X[np.ix_(half, raised)] += 1.2 * X[:, raised].std(axis=0)
        return np.mean(~raised[gene_tests(X, half, seed).significant[0]])

    row(
        "False share of `significant`, with 10% of genes raised in half the DLBCL samples",
        100,
        each(false_share, range(100)).mean(),
    )

    def near_copies(seed):
        (X, y), patients = noise((10, 10), 2000, seed), np.repeat(np.arange(20), 3)
        X = X[patients] + np.random.default_rng([seed, 1]).normal(0, 0.1, (60, 2000))
        return [validate(X, y[patients], groups=groups)[2].correct.mean() for groups in (None, list(patients))]

    row(
        "Accuracy on noise with three near-copies of each patient: without; with `--groups`",
        60,
        "{:.1%}; {:.1%}".format(*each(near_copies, range(60)).mean(axis=0)),
    )


if __name__ == "__main__":
    for part in (on_noise, error_rates, confidence, nesting, outliers, overlap):
        part()

"""Noise, error rates, confidence and rare classes."""

from functools import partial

import numpy as np
import pandas as pd
from trials import STUDIES, cohort, each, frames, heading, mean_of, noise, row, study

from microsvm import loocv, permtest, train

RARE_STUDIES = {
    "Golub": ("golub_train", "golub_test"),
    "Gordon": ("gordon_train", "gordon_test"),
    "van 't Veer": ("vantveer_train", "vantveer_test"),
    "Alon": ("alon_colon",),
    "Shipp": ("shipp_dlbcl_fl",),
}


def on_noise():
    heading(
        "Noise", "Options of `loocv`", "Samples x genes", "Sets", "Balanced accuracy", "AUC", "Confidence 0.9 or more"
    )
    for title, sizes, genes, sets, options in (
        ("defaults", (10, 10), 22_283, 100, {}),
        ("defaults", (70, 20), 2000, 100, {}),
        ("`--no-rebalance`", (10, 10), 22_283, 100, {"no_rebalance": True}),
        ("`--select s2n --genes 50`", (10, 10), 22_283, 100, {"genes": 50}),
        ("`--class-weight balanced`", (70, 20), 2000, 100, {"class_weight": "balanced"}),
        ("`--class-weight balanced -C 1e-8`", (20, 59), 100, 40, {"class_weight": "balanced", "C": 1e-8}),
        ("`--folds 5`", (12, 9), 22_283, 100, {"folds": 5}),
        ("`--select rfe --genes cv`", (15, 15), 1000, 20, {"select": "rfe", "genes": "cv"}),
        ("`--classifier svmtree --folds 10`", (30, 30), 2000, 40, {"classifier": "svmtree", "folds": 10}),
    ):

        def one(seed, sizes=sizes, genes=genes, options=options):
            figures = loocv(*noise(sizes, genes, seed), jobs=1, **options).summary
            return figures["balanced_accuracy"], figures["auc"], figures["confident"]["fraction"]

        accuracy, auc, confident = mean_of(one, range(sets))
        row(title, f"{' + '.join(map(str, sizes))} x {genes:,}", sets, accuracy, f"{auc:.2f}", confident)


def rare_draw(data, seed, **options):
    """Train on 5 of the smaller class and three quarters of the larger: balanced accuracy, and that at this ratio."""
    matrix, labels = data
    rng, (common, rare) = np.random.default_rng(seed), labels.value_counts().index
    sizes = {rare: 5, common: int(0.75 * (labels == common).sum())}
    inside = [name for label, size in sizes.items() for name in rng.permutation(labels.index[labels == label])[:size]]
    model = train(matrix[inside], labels, jobs=1, **options)
    rates = model.predict(matrix.drop(columns=inside), labels, jobs=1).summary["by_class"]
    hits = [rates[label]["sensitivity"] for label in sizes]
    return np.mean(hits), np.average(hits, weights=list(sizes.values()))


def rare_classes():
    recipes = {
        "default": {},
        "`--class-weight balanced`": {"class_weight": "balanced"},
        "SVM tree": {"classifier": "svmtree"},
    }
    heading("Five training samples of the smaller class: balanced accuracy (accuracy at that ratio)", "Study", *recipes)
    results = {}
    for name, parts in RARE_STUDIES.items():
        data = study(*parts)
        results[name] = [mean_of(partial(rare_draw, data, **options), range(25)) for options in recipes.values()]
    for name, cells in (results | {"Mean": np.mean(list(results.values()), axis=0)}).items():
        row(name, *("{:.1%} ({:.1%})".format(*cell) for cell in cells))


def gene_tests():
    heading(
        "False discoveries of `permtest`",
        "Data",
        "Sets",
        "Any `maxt` < 0.05 of a null gene",
        "False share of `significant`",
        "Planted genes found",
    )

    def one(seed, sizes, spread=1, brightness=1, planted=0):
        rng, first = np.random.default_rng(seed), np.arange(sum(sizes)) < sizes[0]
        logs = rng.normal(8, 1.5, 2000) + rng.normal(0, 0.4, (len(first), 2000)) * np.where(first, spread, 1)[:, None]
        logs[first, :planted] += 0.55
        values = logs if brightness == 1 else 2**logs * np.where(first, brightness, 1)[:, None]
        genes = permtest(*frames(values, np.where(first, "A", "B")), jobs=1).table
        is_null, found = genes.gene >= f"g{planted:06}", genes.significant
        return (genes.maxt[is_null] < 0.05).any(), (found & is_null).sum() / max(1, found.sum()), found[~is_null].mean()

    for title, settings in (
        ("15 + 15", {"sizes": (15, 15)}),
        ("8 + 42, the small class with 3 times the spread", {"sizes": (8, 42), "spread": 3}),
        ("10 + 10, one class with 3 times the spread", {"sizes": (10, 10), "spread": 3}),
        ("20 + 20, one class 1.5 times as bright", {"sizes": (20, 20), "brightness": 1.5}),
        ("20 + 20, a tenth of the genes raised", {"sizes": (20, 20), "planted": 200}),
        ("The same, and one class 1.5 times as bright", {"sizes": (20, 20), "planted": 200, "brightness": 1.5}),
    ):
        row(title, 200, *mean_of(partial(one, **settings), range(200)))


def chance():
    heading("Other error rates", "Claim", "Sets", "Measured")

    def p_value(seed):
        return loocv(*noise((13, 17), 500, seed), folds=5, permutations=99, seed=seed, jobs=1).summary["p_value"]

    p_values = np.array(each(p_value, range(200)))
    row(
        "`loocv --permutations` on noise: p <= 0.05; mean p",
        200,
        f"{np.mean(p_values <= 0.05):.1%}; {p_values.mean():.2f}",
    )

    def near_copies(seed):
        (matrix, labels), patients = noise((10, 10), 2000, seed), np.repeat(np.arange(20), 3)
        X = matrix.to_numpy().T[patients] + np.random.default_rng([seed, 1]).normal(0, 0.1, (60, 2000))
        data = frames(X, labels.to_numpy()[patients])
        return [loocv(*data, groups=groups, jobs=1).summary["accuracy"] for groups in (None, "none")]

    row(
        "Accuracy on noise with three near-copies of each patient: by default; with `--groups none`",
        60,
        "{:.1%}; {:.1%}".format(*mean_of(near_copies, range(60))),
    )


def confidence():
    heading(
        "Confidence, by leave-one-out",
        "Study",
        "Accuracy",
        "Calls at 0.9 or more",
        "Right, of those",
        "Confidence less accuracy, in the worst class with 15 calls",
    )
    matrix, sheet = cohort("all_lineage/chiaretti")
    tables = dict(
        zip(
            [f"`{name}`" for name in STUDIES],
            each(lambda name: loocv(*study(name), jobs=1).table, STUDIES),
            strict=True,
        )
    )
    tables["All of these"] = pd.concat(tables.values()).assign(predicted="")
    tables["Chiaretti's `mdr`"] = loocv(matrix, sheet.mdr).table
    tables["Noise, 70 + 20, in 40 sets"] = pd.concat(
        each(lambda seed: loocv(*noise((70, 20), 500, seed), jobs=1).table, range(40))
    )
    for name, calls in tables.items():
        gaps = (calls.confidence - calls.correct).groupby(calls.predicted.to_numpy()).agg(["mean", "size"])
        worst = max(gaps["mean"][gaps["size"] >= 15], key=abs, default=None)
        sure = calls.confidence >= 0.9
        row(
            name,
            calls.correct.mean(),
            sure.mean(),
            calls.correct[sure].mean(),
            "-" if worst is None else f"{worst:+.2f}",
        )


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
        matrix, labels = study(name)

        def nested(sample, matrix=matrix, labels=labels):
            return (
                train(matrix.drop(columns=sample), labels, jobs=1).predict(matrix[[sample]], jobs=1).table.confidence[0]
            )

        calls = loocv(matrix, labels).table
        row(f"`{name}`", calls.correct.mean(), calls.confidence.mean(), mean_of(nested, labels.index))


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
        marked = train(*study(training)).predict(study(new)[0]).table.flag == "outlier"
        row(f"`{training}`", f"`{new}`", f"{marked.sum()} of {len(marked)}")


PARTS = (on_noise, rare_classes, gene_tests, chance, confidence, nesting, outliers)

"""The SVM tree: rare classes, overlap, curved boundaries, and its end nodes as subgroups."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from honesty import RARE_STUDIES, rare_draw
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, balanced_accuracy_score
from trials import cohort, each, frames, heading, mean_of, noise, row, study

from microsvm import RankNormalizer, SVMClassifier, SVMTreeClassifier, loocv, svmtree
from microsvm.engine.classifiers.svmtree import Grower
from microsvm.engine.classifiers.tree_nodes import SvmTree
from microsvm.engine.fitting import fit
from microsvm.engine.preprocessing.features import FeatureCache
from microsvm.engine.preprocessing.scale import scale_of
from microsvm.engine.recipe import Recipe
from microsvm.engine.study import Genes, Samples, Study
from microsvm.engine.validation.folds import FoldPlan

TREE = {"classifier": "svmtree"}
OTHER_COHORTS = ("breast_er/expo", "breast_er/west", "breast_er/gse31448", "bladder_stage/gse1827")


def twenty_against_190(seed):
    """Ten shared factors, and 50 of the 1,000 genes raised in the rare class."""
    rng, X = np.random.default_rng([seed, 1]), np.random.default_rng(seed).normal(size=(210, 1000))
    X += 0.3 * rng.normal(size=(210, 10)) @ rng.normal(size=(10, 1000))
    X[:20, :50] += 1.2
    return frames(X, np.repeat(["rare", "common"], (20, 190)))


def tree_rare_classes():
    recipes = {"Default SVM": {}, "SVM tree": TREE, "SVM tree, `-C 10`": TREE | {"C": 10}}
    heading("Five training samples of the smaller class: balanced accuracy", "Study", *recipes)
    others = {name: (matrix, sheet["class"]) for name in OTHER_COHORTS for matrix, sheet in [cohort(name)]}
    for studies in ({name: study(*parts) for name, parts in RARE_STUDIES.items()}, others):
        results = {
            name: [mean_of(partial(rare_draw, data, **options), range(25))[0] for options in recipes.values()]
            for name, data in studies.items()
        }
        for name, cells in (results | {"Mean": np.mean(list(results.values()), axis=0)}).items():
            row(name, *cells)

    def rates(seed, options):
        by_class = loocv(*twenty_against_190(seed), folds=10, jobs=1, **options).summary["by_class"]
        return by_class["rare"]["sensitivity"], by_class["common"]["sensitivity"]

    heading("Classes of 20 and 190, by 10 folds on 10 sets", "Classifier", "Rare class found", "Common class found")
    for title, options in recipes.items():
        row(title, *mean_of(partial(rates, options=options), range(10)))


def _by_overlap(data):
    """Balanced accuracy with five samples of the smaller class, and by 10 folds: a row each, with a column a tree."""
    matrix, names = data
    whole = Study(matrix.to_numpy(), Genes.of(list(matrix.index)), Samples.of(list(matrix))).labelled(list(names))
    # Balanced, so that the end nodes' own SVMs get the same thresholds as the root's.
    recipe = Recipe.of(TREE | {"class_weight": "balanced"}).settled(scale_of(whole.values))
    cache, labels = FeatureCache(whole, recipe), whole.labels

    def calls(inside, outside):
        result = {False: [], True: []}
        for overlap in (0, 0.25):
            fitted = fit(cache, inside, labels[inside], recipe.changed(overlap=overlap))
            grower, root = Grower(fitted.training, fitted.recipe), fitted.classifier.root
            local = root.grafted({node.name: grower.with_own_svm(node)[0].node for node in root.ends})
            for is_local, node in ((False, root), (True, local)):
                tree = SvmTree(node, fitted.training.labels, is_cooperative=True)
                result[is_local].append(replace(fitted, classifier=tree).score(outside, 2).predicted)
        return np.array(result[True] + result[False])

    def draw(seed):
        rng, (rare, common) = np.random.default_rng(seed), np.argsort(np.bincount(labels))
        sizes = {rare: 5, common: int(0.75 * np.sum(labels == common))}
        inside = np.sort(np.concatenate([rng.permutation(np.flatnonzero(labels == c))[:n] for c, n in sizes.items()]))
        outside = np.setdiff1d(np.arange(len(labels)), inside)
        return [balanced_accuracy_score(labels[outside], column) for column in calls(inside, outside)]

    def by_folds(folds):
        tested = np.concatenate([outside for _, outside in folds.splits()])
        predicted = np.hstack([calls(*split) for split in folds.splits()])
        return [balanced_accuracy_score(labels[tested], column) for column in predicted]

    repeats = FoldPlan(10, 5).make(labels, cache.groups, 0)
    return np.mean([draw(seed) for seed in range(25)], axis=0), np.mean([by_folds(part) for part in repeats], axis=0)


def tree_overlap():
    results = np.array(each(lambda parts: _by_overlap(study(*parts)), RARE_STUDIES.values()))
    columns = "Own SVMs, no overlap", "Own SVMs, overlap 0.25", "The tree, no overlap", "The tree, overlap 0.25"
    for title, table in zip(("Five of the smaller class", "Whole studies"), results.swapaxes(0, 1), strict=True):
        heading(f"Overlap. {title}: balanced accuracy", "Study", *columns)
        for name, cells in zip([*RARE_STUDIES, "Mean"], [*table, table.mean(axis=0)], strict=True):
            row(name, *cells)


def tree_shapes():
    shapes = {
        "4 x 4 checkerboard": (800, lambda X: X.astype(int).sum(axis=1) % 2),
        "Ring": (400, lambda X: np.hypot(*(X - 2).T) < 1.4),
    }

    def one(seed, size, rule):
        X, new = (np.random.default_rng([seed, part]).uniform(0, 4, (n, 2)) for part, n in enumerate((size, 2000)))
        models = SVMTreeClassifier(kernel="linear"), SVMTreeClassifier(kernel="linear", overlap=0), SVMClassifier()
        return [model.fit(X, rule(X)).score(new, rule(new)) for model in models]

    heading("Linear nodes in two genes, on 10 sets", "Shape", "Samples", "Tree (lowest)", "No overlap", "One SVM")
    for name, (size, rule) in shapes.items():
        tree, *others = np.transpose(each(partial(one, size=size, rule=rule), range(10)))
        row(name, size, f"{tree.mean():.1%} ({tree.min():.1%})", *np.mean(others, axis=1))


def _ends(model):
    return [node for node in model.summary["nodes"] if node["kind"] != "partition"]


def tree_noise():
    def one(seed, sizes, genes, factors, options):
        (matrix, labels), rng = noise(sizes, genes, seed), np.random.default_rng([seed, 1])
        matrix += 0.3 * rng.normal(size=(genes, factors)) @ rng.normal(size=(factors, sum(sizes)))
        ends = _ends(svmtree(matrix, labels, jobs=1, **options))
        stable = any(node["verdict"] == "stable" for node in ends)
        return len(ends) == 2, stable, np.mean([node["stability"] for node in ends])

    heading("Trees of noise, on 20 sets", "Data", "Two end nodes", "Any node stable", "Mean stability")
    for title, sizes, genes, factors, options in (
        ("30 + 30 x 2,000", (30, 30), 2000, 0, {}),
        ("20 + 100 x 2,000", (20, 100), 2000, 0, {}),
        ("30 + 30 x 2,000, with 10 shared factors", (30, 30), 2000, 10, {}),
        ("30 + 30 x 2,000, with one strong factor", (30, 30), 2000, 1, {}),
        ("30 + 30 x 2,000, `--genes 50`", (30, 30), 2000, 0, {"genes": 50}),
        ("50 + 50 x 20", (50, 50), 20, 0, {}),
    ):
        two, stable, stability = mean_of(
            partial(one, sizes=sizes, genes=genes, factors=factors, options=options), range(20)
        )
        row(title, two, stable, f"{stability:.2f}")


def tree_subgroups():
    def planted(seed, sizes, shift):
        """All but the last are subgroups of class A, and each has 40 genes of its own raised."""
        X, subgroup = np.random.default_rng(seed).normal(size=(sum(sizes), 1000)), np.repeat(range(len(sizes)), sizes)
        X += shift * (np.arange(1000) // 40 == subgroup[:, None])
        model = svmtree(*frames(X, np.where(subgroup < len(sizes) - 1, "A", "B")), jobs=1)
        stable, markers = [], []
        for node in _ends(model):
            main = np.bincount(subgroup[model.table.leaf == node["name"]]).argmax()
            stable.append(node["verdict"] == "stable")
            markers += [int(marker["gene"][1:]) // 40 == main for marker in node["markers"]]
        return adjusted_rand_score(subgroup, model.table.leaf), np.mean(stable), np.mean(markers)

    heading("Planted subgroups, on 10 sets", "Sizes", "Shift", "Adjusted Rand index", "Nodes stable", "Markers right")
    for sizes, shift in (
        ((20, 20, 20, 30), 1.5),
        ((40, 15, 8, 30), 1.5),
        ((20, 20, 20, 30), 1),
        ((20, 20, 20, 30), 0.7),
    ):
        index, *shares = mean_of(partial(planted, sizes=sizes, shift=shift), range(10))
        row(", ".join(map(str, sizes)), f"{shift} SD", f"{index:.2f}", *shares)

    matrix, sheet = cohort("all_lineage/yeoh")
    is_b = (sheet["class"] == "B").to_numpy()
    table, subtypes = svmtree(matrix, sheet["class"]).table[is_b], sheet.subtype[is_b].to_numpy()
    counts = pd.crosstab(table.leaf.to_numpy(), subtypes)
    heading("Yeoh's B-cell samples, given only B against T", "End node", "Stability", *counts)
    for name, cells in counts.iterrows():
        row(f"`{name}`", f"{table.stability[table.leaf == name].iloc[0]:.2f}", *cells)
    ranks = RankNormalizer().fit_transform(matrix.to_numpy().T[is_b])
    means = [KMeans(len(counts), n_init=10, random_state=seed).fit_predict(ranks) for seed in range(10)]
    heading("Agreement with the subtypes", "Method", "Clusters", "Adjusted Rand index")
    row("SVM tree", len(counts), f"{adjusted_rand_score(subtypes, table.leaf):.2f}")
    indices = [adjusted_rand_score(subtypes, clusters) for clusters in means]
    row("k-means, 10 seeds", len(counts), f"{np.mean(indices):.2f} ({min(indices):.2f} to {max(indices):.2f})")


def tree_scores():
    def one(data, options):
        result = loocv(*data, folds=10, jobs=1, **options)
        return result.summary["auc"], result.table.confidence.mean() - result.table.correct.mean()

    X = np.random.default_rng(0).uniform(0, 4, (800, 2))
    studies = {name: study(*parts) for name, parts in RARE_STUDIES.items()}
    studies["Checkerboard"] = frames(X, np.where(X.astype(int).sum(axis=1) % 2, "black", "white"))
    heading("Scores, by 10 folds", "Study", "AUC of the tree", "Of the default SVM", "Tree's confidence less accuracy")
    for name, data in studies.items():
        (auc, gap), (plain, _) = one(data, TREE), one(data, {})
        row(name, f"{auc:.3f}", f"{plain:.3f}", f"{gap:+.2f}")


PARTS = (tree_rare_classes, tree_overlap, tree_shapes, tree_noise, tree_subgroups, tree_scores)

"""Why a sample got its score: what each gene adds to that of a sample midway between the classes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.classifiers.base import Queries
from microsvm.engine.matching import Matching
from microsvm.engine.model import Predictor
from microsvm.engine.multiclass import contrast_matrix
from microsvm.engine.svm.kernels import distances_between
from microsvm.engine.transfer.portable import ClassSummary, Portable
from microsvm.engine.transfer.scoring import transferred_terms
from microsvm.engine.trust.calls import Calls

MOST_TRIED = 200  # genes, where each must be tried by itself

# For a sample's values, the class whose score is wanted and how many genes: each gene's contribution, and their total.
Sharer = Callable[[Floats, int, int], tuple[Floats, float]]


@dataclass(frozen=True)
class Reasons:
    """For one sample. The contributions, `others` and `baseline` add up to its score."""

    genes: Ints  # the leading ones, as places in `Explanation.rows`
    values: Floats
    contributions: Floats
    others: float
    baseline: float


@dataclass(frozen=True)
class Explanation:
    rows: Ints  # of the model's genes; under transfer, of its `transfer_genes`
    classes: ClassSummary | None  # on the scale of the values
    samples: list[Reasons]
    is_additive: bool  # else a contribution is what the score loses when that gene alone is set to the middle


def explain(
    model: Predictor,
    matching: Matching,
    values: Floats,
    transfer: str,
    batches: Ints | None,
    calls: Calls,
    positive: int,
    most: int,
) -> Explanation:
    """Of the `score` column: that of the positive class of two, and else of the predicted one."""
    classes: ClassSummary | None
    if transfer != "none" and model.portable:
        rows, classes, used, share = _transferred(model.portable, matching, values)
        is_additive = True
    else:
        rows, classes = model.used_rows(len(matching.ours)), model.classes
        used = model.selected_values(matching.in_our_rows(values), matching.ours < 0, batches)
        share, is_additive = _sharer(model)
    scores = calls.scores
    targets = np.full(len(scores.by_class), positive) if scores.by_class.shape[1] == 2 else scores.predicted

    def reasons() -> Iterator[Reasons]:
        for sample, target, score in zip(used.T, targets, calls.score(positive), strict=True):
            parts, total = share(sample, int(target), most)
            some = np.flatnonzero(parts)
            some = some[np.argpartition(-np.abs(parts[some]), most)[:most]] if len(some) > most else some
            leading = some[np.lexsort((some, -np.abs(parts[some])))]
            yield Reasons(leading, sample[leading], parts[leading], total - float(parts[leading].sum()), score - total)

    return Explanation(rows, classes, list(reasons()), is_additive)


def _transferred(model: Portable, matching: Matching, values: Floats) -> tuple[Ints, ClassSummary, Floats, Sharer]:
    terms = transferred_terms(model, matching, values)
    # A gene goes by the name of its brightest probe that the model reads.
    probes = model.used[np.argsort(-model.summary.profile[model.used], kind="stable")]
    probes = probes[matching.ours[probes] >= 0]
    rows = probes[np.unique(matching.ours[probes], return_index=True)[1]]
    weights = terms.weights if len(terms.weights) > 1 else np.vstack([-terms.weights, terms.weights])
    # The rule is blind to how much of the mean profile a platform keeps, so the values are shown with all of it.
    profile = terms.classes.profile
    return (
        rows,
        terms.classes,
        np.where(terms.missing, np.nan, profile[:, None] + terms.residuals),
        _linear(weights, profile),
    )


def _linear(weights: Floats, middle: Floats) -> Sharer:
    def share(sample: Floats, target: int, _: int) -> tuple[Floats, float]:
        parts = np.nan_to_num(weights[target] * (sample - middle))
        return parts, float(parts.sum())

    return share


def _sharer(model: Predictor) -> tuple[Sharer, bool]:
    classifier, count = model.classifier, len(model.class_sizes)
    middle = model.classes.profile if model.classes else model.fill
    if (weights := classifier.linear_weights()) is not None:
        return _linear((weights @ contrast_matrix(count, classifier.problem_scheme())).T, middle), True

    def share(sample: Floats, target: int, most: int) -> tuple[Floats, float]:
        is_seen = ~np.isnan(sample)
        sample = np.where(is_seen, sample, model.fill)
        if (parts := classifier.contributions(sample, target)) is not None:
            return parts * is_seen, float(parts @ is_seen)
        return _one_at_a_time(model, sample, is_seen, middle, target, max(most, MOST_TRIED))

    return share, classifier.contributions(model.fill, 0) is not None


def _one_at_a_time(
    model: Predictor, sample: Floats, is_seen: Mask, middle: Floats, target: int, most: int
) -> tuple[Floats, float]:
    promise = np.abs(sample - middle) * is_seen
    if model.importance is not None:
        promise *= model.importance
    elif model.classes:
        promise *= np.ptp(model.classes.means, axis=0)
    tried, ends = np.argsort(-promise, kind="stable")[:most], np.column_stack([sample, middle])
    tried = tried[is_seen[tried]]

    def scores_with(genes: Ints) -> Floats:
        """Of the sample, of the middle, and of the sample with each of these genes at the middle."""

        def values() -> Floats:
            variants = np.column_stack([ends, np.repeat(sample[:, None], len(genes), axis=1)])
            variants[genes, 2 + np.arange(len(genes))] = middle[genes]
            return variants

        def distances() -> Floats:
            assert model.profiles is not None
            both, theirs = distances_between(ends, model.profiles), model.profiles[genes]
            return np.vstack(
                [both, both[0] + (middle[genes, None] - theirs) ** 2 - (sample[genes, None] - theirs) ** 2]
            )

        return model.classifier.score(Queries(values, distances)).by_class[:, target]

    parts = np.zeros(len(sample))
    for genes in np.array_split(tried, max(1, -(-len(tried) // MOST_TRIED))):
        own, neutral, *changed = scores_with(genes)
        parts[genes] = np.round(own - np.array(changed), 12)
    return parts, float(own - neutral)

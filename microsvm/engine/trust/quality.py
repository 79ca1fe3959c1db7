"""A first look at the arrays: which are like no other, and what the samples mostly differ in."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask, codes_of
from microsvm.engine.moments import observed_moments
from microsvm.engine.preprocessing.ranks import Rank
from microsvm.engine.preprocessing.scale import scale_of
from microsvm.engine.preprocessing.sequencing import FAILED_BELOW
from microsvm.engine.preprocessing.steps import apply_steps
from microsvm.engine.recipe import FEWEST_GENES_FOR_RANKS
from microsvm.engine.study import Study
from microsvm.engine.trust.copies import exact_copies, near_copies
from microsvm.engine.trust.outliers import FEWEST_SAMPLES, Envelope, constant_samples, mostly_missing

COMPONENTS = 5


def _ranks(values: Floats, most: int) -> Floats:
    return apply_steps([Rank()], values[:: len(values) // most + 1])


def _unit_rows(ranks: Floats) -> Floats:
    rows = np.nan_to_num(ranks.T.astype(np.float32, order="C"), copy=False)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-30)


def _likeness(rows: Floats) -> Floats:
    """Each sample's mean correlation with its few nearest others, which may be those of a small class."""
    step = len(rows) // 400 + 1
    correlations = rows @ rows[::step].T
    np.fill_diagonal(correlations[::step], -1)
    count = max(1, min(5, len(rows) // 6))
    return np.partition(correlations, -count, axis=1)[:, -count:].mean(axis=1, dtype=float)


def _has_failed(likeness: Floats, genes: int) -> Mask:
    """Sound arrays of real studies keep 0.76 of the usual likeness, and 0.41 where genes have been centred."""
    usual = float(np.median(likeness))
    can_tell = genes >= FEWEST_GENES_FOR_RANKS and len(likeness) >= FEWEST_SAMPLES and usual > 5 / genes**0.5
    return (likeness < np.clip(usual, 0.38, 0.7) * usual) & can_tell


def _files(study: Study, column: str) -> list[Ints]:
    """Arrays are judged among those of their own file."""
    codes = codes_of(study.samples.annotations.get(column) or [""] * len(study.samples))
    codes = np.where(np.bincount(codes)[codes] < FEWEST_SAMPLES, -1, codes)
    return [np.flatnonzero(codes == code) for code in np.unique(codes)]


def failed_arrays(study: Study, file_column: str) -> Mask:
    """From a few of the genes, which is quick."""
    rows, failed = _unit_rows(_ranks(study.values, 1500)), np.zeros(len(study.samples), dtype=bool)
    for members in _files(study, file_column):
        failed[members] = _has_failed(_likeness(rows[members]), rows.shape[1])
    return failed | _has_few_reads(study, file_column)


def _has_few_reads(study: Study, file_column: str) -> Mask:
    few = np.zeros(len(study.samples), dtype=bool)
    if (study.scale or scale_of(study.values)).kind == "counts":
        depths = study.values.sum(axis=0, where=study.values > 0)
        for members in _files(study, file_column):
            few[members] = depths[members] < FAILED_BELOW * np.median(depths[members])
    return few


@dataclass(frozen=True)
class Quality:
    correlations: Floats  # of the samples' ranks
    likeness: Floats
    components: Floats  # samples x components
    shares: Floats  # of the variance
    flags: dict[str, Mask]

    @cached_property
    def nearest(self) -> Ints:
        return np.where(np.eye(len(self.likeness), dtype=bool), -2, self.correlations).argmax(axis=1)

    @property
    def is_flagged(self) -> Mask:
        return np.any(list(self.flags.values()), axis=0)


def assess(study: Study, file_column: str) -> Quality:
    values, ranks = study.values, _ranks(study.values, 12_000)
    some = ranks[:: len(ranks) // 4000 + 1]
    rows, likeness = _unit_rows(some), np.empty(len(study.samples))
    failed, outlier = mostly_missing(values) | constant_samples(values), np.zeros(len(likeness), dtype=bool)
    failed |= _has_few_reads(study, file_column)
    for members in _files(study, file_column):
        likeness[members] = _likeness(rows[members])
        failed[members] |= _has_failed(likeness[members], len(some))
        if len(sound := members[~failed[members]]) >= FEWEST_SAMPLES and len(ranks) >= FEWEST_GENES_FOR_RANKS:
            outlier[sound] = _is_foreign(ranks[:, sound], study.labels[sound], likeness[sound])
    flags = {"failed": failed, "outlier": outlier, "near-copy": _is_copy(study) & ~constant_samples(values)}
    return Quality((rows @ rows.T).astype(float), likeness, *_components(some, ~failed & ~outlier), flags)


def _is_foreign(ranks: Floats, labels: Ints, likeness: Floats) -> Mask:
    """Another tissue switches on genes that are off in all the others. It needs less of that if it is also far off."""
    envelope = Envelope.fit(ranks, labels, markers=True)
    markers = envelope.distances(ranks, left_out_of=len(labels)) if envelope else np.ones(len(labels))
    usual = np.full(len(labels), np.median(markers))
    for label in np.unique(labels):
        if np.count_nonzero(own := labels == label) >= 3:
            usual[own] = max(usual[own][0], np.median(markers[own]))
    distance = np.log(np.maximum(1 - likeness, 1e-6))
    distance -= np.median(distance)
    is_far = distance > max(3.2 * 1.48 * np.median(np.abs(distance)), np.log(1.6))
    return markers > np.where(is_far, 1.65, 2.1) * usual


def _is_copy(study: Study) -> Mask:
    """Two are copies whatever their classes. More may be a small class."""

    def sizes(codes: Ints) -> Ints:
        return np.bincount(codes)[codes]

    near = sizes(near_copies(study.values))
    if (near > 2).any() and study.classes:
        near = np.where(near > 2, sizes(near_copies(study.values, study.labels)), near)
    return (near > 1) | (sizes(exact_copies(study.values)) > 1)


def _components(ranks: Floats, is_sound: Mask) -> tuple[Floats, Floats]:
    """Those of the sound samples, since one failed array would take a component for itself."""
    from scipy.linalg import eigh

    sound = np.flatnonzero(is_sound | (np.count_nonzero(is_sound) < 3))
    centred = np.nan_to_num(ranks - observed_moments(ranks, sound).mean[:, None], copy=False)
    products = centred.T @ centred[:, sound]
    variances, axes = eigh(products[sound], subset_by_index=(max(len(sound) - COMPONENTS, 1), len(sound) - 1))
    variances, axes = np.maximum(variances[::-1], 1e-12), axes[:, ::-1]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    return products @ (axes * signs / np.sqrt(variances)), variances / (np.trace(products[sound]) + 1e-9)


def as_numbers(cells: Sequence[str]) -> Floats | None:
    """Of a column of measurements; `None` for one of categories, which few different numbers are too."""
    with suppress(ValueError):
        numbers = np.array([float(cell or "nan") for cell in cells])
        if len(np.unique(numbers[np.isfinite(numbers)])) > max(min(10, len(cells) // 3), 2):
            return np.where(np.isfinite(numbers), numbers, np.nan)
    return None


def associations(components: Floats, columns: Mapping[str, Floats | Sequence[str]]) -> dict[str, tuple[Floats, Floats]]:
    """For each column that can say anything, the adjusted share of each component that it explains, and its p-value."""
    from scipy.special import fdtrc

    found = {}
    for heading, column in columns.items():
        if isinstance(column, np.ndarray):
            is_known = ~np.isnan(column)
            design = np.column_stack([np.ones(len(column)), Rank().apply(column[:, None])])[is_known]
        else:
            is_known, codes = np.array(column) != "", codes_of([cell for cell in column if cell])
            if not 0 < codes.max(initial=0) < min(len(codes) / 2, 200):
                continue
            design = np.eye(codes.max() + 1)[codes]
        scores = components[is_known]
        if len(scores) < 4 or (rank := np.linalg.matrix_rank(design)) < 2:
            continue
        residual = ((scores - design @ np.linalg.lstsq(design, scores)[0]) ** 2).sum(axis=0) / (len(scores) - rank)
        total = scores.var(axis=0, ddof=1)
        ratio = (total * (len(scores) - 1) - residual * (len(scores) - rank)) / (rank - 1) / (residual + 1e-300)
        found[heading] = (
            np.clip(1 - (residual + 1e-12) / (total + 1e-12), 0, 1),
            fdtrc(rank - 1, len(scores) - rank, np.maximum(ratio, 0)),
        )
    return found

"""What is wrong with a study, or likely to mislead, once its files have been read."""

from collections import Counter

import numpy as np

from microsvm.engine.arrays import Mask, has_gaps
from microsvm.engine.permutation.shuffles import Shuffler
from microsvm.engine.preprocessing.brightness import brightness_matters
from microsvm.engine.study import Study
from microsvm.engine.trust.confounding import Confounding
from microsvm.engine.trust.outliers import constant_samples, mostly_missing
from microsvm.engine.trust.quality import failed_arrays
from microsvm.errors import DataError
from microsvm.formats.labels.batches import evident_batches
from microsvm.formats.labels.notes import describe_classes
from microsvm.formats.matrices.strays import as_annotations
from microsvm.formats.names import FILE_COLUMN
from microsvm.remarks import log
from microsvm.wording import count, some


def check_classes(labels: list[str]) -> None:
    sizes = Counter(labels)
    if len(sizes) < 2:
        raise DataError(
            f"there is only one class, {describe_classes(labels)}, and two are needed. Check the labels and --classes."
        )
    if len(sizes) == len(labels) > 2:
        raise DataError("every sample has a class of its own. Choose the column of classes with --label-column.")
    if single := sorted(name for name, size in sizes.items() if size == 1):
        log.warning(
            "Only one sample has the class %s. If that is a typing error, mend it; --classes leaves it out.",
            some(single),
        )


def require_two_of_each(study: Study) -> None:
    if single := [name for name, size in zip(study.classes, np.bincount(study.labels), strict=True) if size < 2]:
        raise DataError(
            f"the class {some(single)} has one sample, and a gene's score needs two. Leave it out with --classes."
        )


def check_samples(study: Study) -> None:
    def names(mask: Mask) -> str:
        return some(study.samples.named(mask))

    if has_gaps(study.values):
        if (empty := np.isnan(np.fmax.reduce(study.values, axis=0))).any():
            raise DataError(
                f"every value is missing for {names(empty)}. Take it out of the file, or leave its class blank."
            )
        if (sparse := mostly_missing(study.values)).any():
            log.warning("Most values are missing for %s. Check for a failed array.", names(sparse))
    if (flat := constant_samples(study.values)).any():
        log.warning("Every gene has the same value in %s. Check for a failed array.", names(flat))


def worst_confounding(study: Study, named: str | None = None, left_out: str | None = None) -> Confounding | None:
    """Among the evident batch columns and a `named` one. Batches within studies that are `left_out` count as those."""
    notes = {
        heading: cells
        for heading, cells in study.samples.annotations.items()
        if cells != study.label_names or heading == FILE_COLUMN
    }
    columns = [column for column in (named, *evident_batches(notes)) if column in notes]
    if left_out in notes:
        columns = [left_out if _lies_within(notes[column], notes[left_out]) else column for column in columns]
    found = [Confounding.of(column, notes[column], study.labels) for column in dict.fromkeys(columns)]
    return max(
        found,
        key=lambda one: (one.verdict != "none", one.overlap if one.verdict != "none" else one.accuracy),
        default=None,
    )


def _lies_within(inner: list[str], outer: list[str]) -> bool:
    pairs = {pair for pair in zip(inner, outer, strict=True) if pair[0]}
    return len(pairs) == len(dict(pairs))


def remark_on_batches(study: Study, column: str | None) -> None:
    if not column:
        return
    found = Confounding.of(column, study.samples.annotations[column], study.labels)
    if len(found.batches) > len(study.samples) / 2:
        raise DataError(
            f"most values of '{column}' have one sample, so they are no batches. Check --batch; for patients, use "
            "--groups."
        )
    log.info("Batches: adjusting for the %s of '%s'.", count(len(found.batches), "value"), column)
    if pure := [name for name, row in zip(found.batches, found.counts, strict=True) if np.count_nonzero(row) == 1]:
        log.warning("A batch of one class (%s) is adjusted by what the others show of that class.", some(pure))


def remark_on_brightness(study: Study) -> None:
    """A panel's genes may all rise in one class, so only the user can tell that from brighter samples."""
    if brightness_matters(study.values, study.labels):
        log.warning(
            "Nearly all the genes are higher in one class by the same amount, and the classifier will use that. If it "
            "is the samples' brightness or amount of RNA, give --normalize brightness,gene-z."
        )


def remark_on_failed_arrays(study: Study) -> None:
    if names := study.samples.named(
        failed_arrays(study, FILE_COLUMN) & ~constant_samples(study.values) & ~mostly_missing(study.values)
    ):
        log.warning(
            "%s like no other, and may have failed: %s. Run microsvm qc.",
            count(len(names), "array") + (" is" if len(names) == 1 else " are"),
            some(names),
        )


def join_copies(study: Study, *, near: bool) -> Study:
    joined = study.with_copies_joined(near=near)
    before, after = (np.bincount(part.samples.patients)[part.samples.patients] for part in (study, joined))
    if names := study.samples.named(after > before):
        log.warning(
            "Some samples are copies or near-copies of others, and are kept together as one patient: %s", some(names)
        )
    return joined


def without_coded_classes(study: Study) -> Study:
    """A row with one small whole number for each class is the labels themselves, whatever it is called."""
    classes = len(study.classes)
    some_samples = study.values[:, :: len(study.samples) // 6 + 1]
    rows = np.flatnonzero((np.isin(some_samples, np.arange(-1, classes + 1)) | np.isnan(some_samples)).all(axis=1))
    if Shuffler(study.labels, np.arange(len(study.labels))).count < 1000 * len(rows):  # low counts could, by chance
        return study
    by_class = [study.values[np.ix_(rows, study.labels == label)] for label in range(classes)]
    low, high = (np.array([extreme.reduce(part, axis=1) for part in by_class]) for extreme in (np.fmin, np.fmax))
    is_code = (low == high).all(axis=0) & (low.min(axis=0) < high.max(axis=0))
    is_full = np.count_nonzero(np.isnan(study.values[rows]), axis=1) < len(study.samples) / 4
    coded = rows[is_code & is_full].tolist()
    if len(coded) == len(study.genes):
        raise DataError("every row only codes the classes, so there is no gene to learn from. Give expression values.")
    return as_annotations(study, coded, [study.genes.ids[row] for row in coded])

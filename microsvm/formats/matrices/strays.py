"""Rows and columns of numbers that are not expression: a coded class, a survival time, a gene's length."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from microsvm.engine.arrays import Floats, Ints, Mask
from microsvm.engine.preprocessing.scale import RAW_ABOVE
from microsvm.engine.study import Study
from microsvm.formats.headings import Meaning, meaning_of
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.name_matching import sample_key
from microsvm.formats.names import heading_key
from microsvm.remarks import log
from microsvm.wording import some

FEWEST_TO_JUDGE = 8
_NOT_GENES = (Meaning.CLASS, Meaning.SAMPLE_NOTE, Meaning.SUMMARY, Meaning.SAMPLE_ID)
# A quick first look, which spares working out the meaning of each of thousands of symbols.
_SUSPECT = re.compile("(?i).*[ _.]|" + "|".join(meaning.value for meaning in _NOT_GENES))


def without_stray_samples(study: Study, expected: Expected) -> Study:
    """A column is set aside if it is headed like an annotation, and neither the labels nor its values say otherwise."""
    names = study.samples.names
    known = set(map(sample_key, expected.samples))
    meanings = {place: meaning_of(name) for place, name in enumerate(names) if not name[-1:].isdigit()}
    doubted = [place for place, meaning in meanings.items() if meaning and sample_key(names[place]) not in known]
    if not doubted or expected.sample_count == len(names):
        return study
    others = np.delete(study.values[:: len(study.genes) // 2000 + 1], doubted, axis=1)
    strays = [
        place
        for place in doubted
        if meanings[place] not in (Meaning.CLASS, Meaning.SAMPLE_NOTE)
        and (
            meanings[place] == Meaning.SUMMARY
            or not _is_like(study.values[:: len(study.genes) // 2000 + 1, place], others)
        )
    ]
    if not strays:
        return study
    left_out = [names[place] for place in strays]
    log.warning(
        "Read as gene annotations, not as samples: %s. For a sample, put its name in the sample sheet.",
        some(left_out, 12),
    )
    return study.with_samples(np.delete(np.arange(len(names)), strays)).with_layout(columns_left_out=left_out)


def without_stray_genes(study: Study, expected: Expected) -> Study:
    """Such a row becomes a sample annotation. A model's own genes are never in doubt."""
    ids, values = study.genes.ids, study.values
    asked = set(map(heading_key, expected.annotations + expected.annotation_columns))
    # Nearly every id has a digit in it or is a symbol, and needs no further look.
    words = [row for row, name in enumerate(ids) if not (name[-1:].isdigit() or name.endswith("_at")) or asked]
    is_capitals = bool(np.mean([name.isupper() for name in ids[:: len(ids) // 200 + 1]]) > 0.5)
    bulk = _Bulk(values)
    strays = set(bulk.unlike_rows().tolist())
    for row in words:
        name = ids[row]
        meaning = meaning_of(name) if _SUSPECT.match(name) else None
        if asked and heading_key(name) in asked:
            strays.add(row)
        elif meaning in _NOT_GENES:
            is_symbol = is_capitals and name.isupper() and name.isalnum() and meaning != Meaning.SUMMARY
            strays |= set() if bulk.could_be_gene(values[row], is_symbol) else {row}
    rows = [row for row in sorted(strays) if ids[row] not in expected.genes]
    return as_annotations(study, rows, {ids[row] for row in rows if heading_key(ids[row]) not in asked})


def as_annotations(study: Study, rows: list[int], unasked: Collection[str]) -> Study:
    if not rows:
        return study
    notes = {
        study.genes.ids[row]: [f"{value:.15g}" * bool(np.isfinite(value)) for value in study.values[row]]
        for row in rows
    }
    if unasked:
        log.warning("Read as sample annotations, not as genes: %s", some(sorted(unasked), 12))
    study = replace(study, samples=replace(study.samples, annotations=study.samples.annotations | notes))
    return study.with_genes(np.delete(np.arange(len(study.genes)), rows)).with_layout(rows_left_out=list(notes))


class _Bulk:
    """What the values of a matrix are like."""

    def __init__(self, values: Floats) -> None:
        self._values = values[:, :: values.shape[1] // 64 + 1]
        some = self._values[:: len(values) // 2000 + 1]
        cells = some[np.isfinite(some)]
        self._can_judge = len(some) >= 20 and some.shape[1] >= FEWEST_TO_JUDGE and len(cells) >= 100
        if self._can_judge:
            self._low, middle, upper, top, self._high = np.quantile(cells, [0.02, 0.5, 0.75, 0.9, 0.98])
            self._has_long_tail = self._high - middle > 5 * (upper - middle) or top > RAW_ABOVE
            # Values that many cells share, such as 0 or a floor, say nothing about a row.
            levels, times = np.unique(cells, return_counts=True)
            self._common = levels[times > len(cells) / 200 + 2 * some.shape[1]]
            rare = cells[~np.isin(cells, self._common)]
            self._whole = float(np.mean(rare == np.round(rare))) if len(rare) > len(cells) / 4 else 1.0

    def unlike_rows(self) -> Ints:
        """Whole numbers among fractions, or values far outside a log scale. A few such rows are no genes."""
        if not self._can_judge:
            return np.arange(0)
        values, unlike = self._values, np.zeros(len(self._values), dtype=bool)
        first = np.nan_to_num(values[:, :3])
        if self._whole < 0.2:
            rows = np.flatnonzero((first == np.round(first)).all(axis=1))
            block = values[rows]
            telling = np.count_nonzero(np.isfinite(block) & ~np.isin(block, self._common), axis=1)
            is_whole = ~(np.abs(block - np.round(np.nan_to_num(block))) > 0).any(axis=1)
            varies = np.fmax.reduce(block, axis=1) > np.fmin.reduce(block, axis=1)
            unlike[rows] = is_whole & varies & (telling >= FEWEST_TO_JUDGE)
        if not self._has_long_tail:
            unlike |= np.count_nonzero(self._is_outside(values, 2), axis=1) > 0.6 * values.shape[1]
        return (
            np.flatnonzero(unlike) if np.count_nonzero(unlike) <= max(3, min(30, len(values) // 10)) else np.arange(0)
        )

    def could_be_gene(self, row: Floats, is_symbol: bool) -> bool:
        """For a row that is named like an annotation. On a raw scale, nothing but its spelling can speak for it."""
        cells = row[np.isfinite(row)]
        if not self._can_judge:
            return is_symbol and bool((cells != np.round(cells)).any())
        is_coded = len(np.unique(cells)) <= min(5, len(cells) / 3) and bool(cells.any())
        is_whole = self._whole < 0.2 and bool((cells == np.round(cells)).all())
        is_share = not is_symbol and 0 <= cells.min(initial=0) <= cells.max(initial=0) <= 1
        fits = is_symbol if self._has_long_tail else not self._is_outside(cells, 0.5).any()
        return fits and not (is_coded or is_whole or is_share)

    def _is_outside(self, values: Floats, widths: float) -> Mask:
        reach = widths * (self._high - self._low)
        return (values < self._low - reach) | (values > self._high + reach)


def _is_like(column: Floats, others: Floats) -> bool:
    """Whether a column has the other samples' range and, if their genes differ in level, follows them."""
    inside = np.isfinite(column) & np.isfinite(others).all(axis=1)
    if np.count_nonzero(inside) < FEWEST_TO_JUDGE or not others.shape[1]:
        return False
    column, others = np.arcsinh(column[inside]), np.arcsinh(others[inside])
    typical = others.mean(axis=1)
    reach = 3 * others.mean(axis=0).std() + others.std()
    follows = typical.var() < others.var() / 2 or (column.std() > 0 and np.corrcoef(column, typical)[0, 1] > 0.5)
    return bool(
        follows and abs(column.mean() - others.mean()) < reach and others.std() < 3 * column.std() < 9 * others.std()
    )

"""An expression file and its labels, read together into a study."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from microsvm.engine.arrays import Ints, codes_of
from microsvm.engine.study import Study
from microsvm.errors import DataError, blame
from microsvm.formats.labels.notes import SampleNotes, choose_classes, describe_classes, find_class, read_label_file
from microsvm.formats.labels.patients import evident_patients
from microsvm.formats.matrices.expression import read_expression
from microsvm.formats.matrices.matrix import Expected
from microsvm.remarks import log
from microsvm.runtime.memory import require_memory
from microsvm.wording import count, some
from microsvm.workflows.common.checks import check_classes, check_samples, join_copies


def read_samples(
    expression: Any,
    labels: Any,
    options: Mapping[str, Any],
    *,
    genes: Sequence[str] = (),
    needs_labels: bool = False,
    keep_unlabelled: bool = False,
) -> Study:
    """In the file's order. `genes` are ids that the file is expected to have."""
    file = None if labels is None else read_label_file(labels, options.get("cls_order"))
    column, classes, grouping = options.get("label_column"), options.get("classes", ()), _grouping(options)
    named = tuple(filter(None, (column, grouping, options.get("blocks"))))
    expected = file.expects() if file else Expected()
    study = read_expression(
        expression, replace(expected, genes=frozenset(genes), genes_in=options.get("genes_in"), annotations=named)
    )
    notes = SampleNotes(study, file)
    annotations = notes.all_columns()
    for option, name in (("--groups", grouping), ("--blocks", options.get("blocks"))):
        annotations |= {name: notes.column(name, option)} if name else {}
    origins = (*study.origins, *([file.origin] if file else []))
    study = replace(study, samples=replace(study.samples, annotations=annotations), origins=origins)
    if needs_labels or file or column or classes:
        given = notes.labels(column)
        with blame(origins[-1].name):
            study = study.labelled(choose_classes(given, classes, strict=needs_labels))
        left_out = np.count_nonzero(study.labels < 0)
        if classes or not keep_unlabelled:
            study = study.with_samples(np.flatnonzero(study.labels >= 0))
        if unlabelled := given.count(""):
            where = " of the estimates" * bool(study.labels.min() < 0)
            log.warning("Left out%s %s with no class.", where, count(unlabelled, "sample"))
        if others := int(left_out - unlabelled):
            log.info("Left out %s of other classes.", count(others, "sample"))
    if name := options.get("blocks"):
        study = replace(study, samples=replace(study.samples, batches=_codes(study, name, "--blocks")))
    study = study.with_patients(_codes(study, grouping, "--groups")) if grouping else study
    return _with_evident_patients(study) if _finds_patients(options) and study.classes else study


def read_labelled(expression: Any, labels: Any, options: Mapping[str, Any]) -> Study:
    """A study to learn from: checked, in the standard order, and with its copies found."""
    study = read_samples(expression, labels, options, needs_labels=True)
    with blame(study.origins[-1].name):
        check_classes(study.label_names)
        if positive := options.get("positive"):
            study = replace(study, positive=study.classes.index(find_class(positive, study.classes, "--positive")))
    with blame(study.name):
        require_memory(study.values.nbytes, "holding the study")
        study = study.arranged()
        check_samples(study)
        study = join_copies(study, near=_finds_patients(options))
    is_pair = len(study.classes) == 2
    log.info(
        "Classes: %s%s", describe_classes(study.label_names), f"; positive: {study.classes[study.positive]}" * is_pair
    )
    if positive and not is_pair:
        log.warning("--positive has no effect with more than two classes.")
    return study


def _finds_patients(options: Mapping[str, Any]) -> bool:
    return options.get("groups", "").lower() != "none"


def _grouping(options: Mapping[str, Any]) -> str | None:
    return options.get("groups") if _finds_patients(options) else None


def _codes(study: Study, name: str, option: str) -> Ints:
    cells = study.samples.annotations[name]
    if blank := study.samples.named(np.array(cells) == ""):
        raise DataError(
            f"{study.origins[-1].name}: the column '{name}' for {option} is empty for {some(blank)}. Fill it in."
        )
    return codes_of(cells)


def _with_evident_patients(study: Study) -> Study:
    columns = {heading: cells for heading, cells in study.samples.annotations.items() if cells != study.label_names}
    for source, cells in evident_patients(study.samples.names, columns).items():
        before, study = study, study.with_patients(codes_of([cell or place for place, cell in enumerate(cells)]))
        if study.samples.patients.max() < before.samples.patients.max():
            log.info("Samples of one patient are kept together, by %s. --groups none turns that off.", source)
    return study

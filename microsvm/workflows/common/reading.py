"""An expression file and its labels, read together into a study."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from microsvm.engine.arrays import Ints, Mask, codes_of
from microsvm.engine.option import declared
from microsvm.engine.study import Study
from microsvm.engine.validation.folds import are_studies
from microsvm.errors import DataError, UsageError, blame
from microsvm.formats.gene_maps import with_symbols
from microsvm.formats.labels.batches import is_batch_heading
from microsvm.formats.labels.notes import choose_classes, describe_classes, find_class, read_label_file
from microsvm.formats.labels.patients import across_files, evident_patients
from microsvm.formats.labels.pooled import PooledNotes
from microsvm.formats.matrices.joining import read_matrices
from microsvm.formats.matrices.matrix import Expected
from microsvm.formats.names import FILE_COLUMN, class_key, heading_key, one_spelling, tidy
from microsvm.remarks import log
from microsvm.runtime.memory import require_memory
from microsvm.wording import count, some
from microsvm.workflows.common.checks import check_classes, check_samples, join_copies, without_coded_classes
from microsvm.workflows.common.inputs import several
from microsvm.workflows.common.option_groups import LayoutOptions, StudyOptions
from microsvm.workflows.common.pool import Pool
from microsvm.workflows.common.running import Run

_COLUMN_OPTIONS = ("groups", "blocks", "batch", "leave_out")


def read_pool(
    expression: Any,
    labels: Any,
    run: Run,
    *,
    genes: Sequence[str] = (),
    needs_labels: bool = False,
    keep_unlabelled: bool = False,
) -> Pool:
    """In the files' order. `genes` are ids that the files are expected to have."""
    options, paths = run.given, _files(expression)
    files = [] if labels is None else [read_label_file(path, options.get("cls_order")) for path in several(labels)]
    column, classes, grouping = options.get("label_column"), options.get("classes", ()), column_for(options, "groups")
    wheres, renames = _conditions(options), dict(_pairs(options, "rename_class"))
    asked = {option: name for option in _COLUMN_OPTIONS if (name := column_for(options, option))}
    clinical = options.get("covariates", ())
    named = tuple(filter(None, (column, *asked.values(), *clinical, *(name for name, *_ in wheres))))
    each = (
        [file.expects() for file in files]
        if len(files) == len(paths)
        else [files[0].expects() if files else Expected()] * len(paths)
    )
    expected = [expecting(replace(one, genes=frozenset(genes), annotations=named), options) for one in each]
    matrices = [
        replace(matrix, genes=with_symbols(matrix.genes, run.maps)) for matrix in read_matrices(paths, expected)
    ]
    notes = PooledNotes(matrices, files)
    annotations = notes.all_columns() | {
        name: notes.column(name, *run.flags(option))
        for option, name in asked.items()
        if needs_labels or option != "batch"
    }
    annotations |= {name: notes.column(name, "--covariates") for name in clinical}
    origins = (*notes.table.origins, *(gene_map.origin for gene_map in run.maps), *(file.origin for file in files))
    study = replace(notes.table, samples=replace(notes.table.samples, annotations=annotations), origins=origins)
    is_wanted = _where(notes, wheres, len(study.samples))
    is_of_batches = all(is_batch_heading(heading) or heading in asked.values() for heading in annotations)
    # A sheet may be there only for its batches, or for qc to show its columns.
    may_lack_classes = not notes.shows_classes and (is_of_batches or run.command == "qc")
    if needs_labels or column or classes or (files and not may_lack_classes):
        given = _renamed(notes.labels(column, renames), renames)
        given = [label * wanted for label, wanted in zip(given, is_wanted.tolist(), strict=True)]
        with blame(origins[-1].name):
            study = study.labelled(choose_classes(given, classes, strict=needs_labels))
        unlabelled = is_wanted & (np.array(given) == "")
        if unlabelled.any():
            where = " of the estimates" * (keep_unlabelled and not classes)
            if run.command != "qc":  # which checks them too
                log.warning("Left out%s %s with no class.", where, count(int(unlabelled.sum()), "sample"))
        if others := int(np.count_nonzero(is_wanted & ~unlabelled & (study.labels < 0))):
            log.info("Left out %s of other classes.", count(others, "sample"))
        is_wanted &= (study.labels >= 0) | keep_unlabelled
    study = study.with_samples(np.flatnonzero(is_wanted))
    if finds_patients(options) and (study.classes or run.command == "qc"):
        study = _with_evident_patients(study, are_several=len(matrices) > 1, has_one_sheet=len(files) == 1)
    if not grouping:
        return Pool(matrices, study)
    groups = codes_in(study, grouping, "--groups")
    if needs_labels and run.command in ("loocv", "compare") and are_studies(study.labels, groups):
        return Pool(matrices, study, has_large_groups=True)
    return Pool(matrices, study.with_patients(groups))


def read_samples(expression: Any, labels: Any, run: Run, **choices: Any) -> Study:
    return read_pool(expression, labels, run, **choices).study()


def for_learning(study: Study, options: Mapping[str, Any]) -> Study:
    """Checked, in the standard order, and with its copies found."""
    with blame(study.origins[-1].name):
        check_classes(study.label_names)
        if positive := options.get("positive"):
            study = replace(study, positive=study.classes.index(find_class(positive, study.classes, "--positive")))
    with blame(study.name):
        require_memory(study.values.nbytes, "holding the study")
        study = without_coded_classes(study)
        study = study.arranged()
        check_samples(study)
        study = join_copies(study, near=finds_patients(options))
    is_pair = len(study.classes) == 2
    log.info(
        "Classes: %s%s", describe_classes(study.label_names), f"; positive: {study.classes[study.positive]}" * is_pair
    )
    if positive and not is_pair:
        log.warning("--positive has no effect with more than two classes.")
    return study


def expecting(expected: Expected, options: Mapping[str, Any]) -> Expected:
    return replace(expected, **{name: options[name] for name in (*declared(LayoutOptions), "ct") if name in options})


def _files(expression: Any) -> list[Any]:
    if isinstance(expression, list | tuple) and not expression:
        raise UsageError("there is no matrix. Check the pattern of file names.")
    return list(expression) if isinstance(expression, list | tuple) else [expression]


def _pairs(options: Mapping[str, Any], name: str) -> list[tuple[str, str]]:
    """The last `=` parts the two, since a heading or a class may hold one."""
    pairs = [item.rpartition("=") for item in options.get(name, ())]
    if bad := [right for left, _, right in pairs if not left.strip()]:
        option = declared(StudyOptions)[name]
        raise UsageError(f"{option.flag(name)} takes {option.metavar}, not '{bad[0]}'.")
    return [(left.strip(), right.strip()) for left, _, right in pairs]


def _renamed(labels: list[str], renames: Mapping[str, str]) -> list[str]:
    new_of, present = {class_key(old): tidy(new) for old, new in renames.items()}, sorted(set(labels) - {""})
    if unknown := [old for old in renames if class_key(old) not in map(class_key, present)]:
        raise DataError(f"--rename-class names {some(unknown)}, but the classes are {some(present, 20)}.")
    return one_spelling([new_of.get(class_key(label), label) for label in labels]) if renames else labels


def _conditions(options: Mapping[str, Any]) -> list[tuple[str, bool, str]]:
    """Each is a column, whether it must have the value or must not, and the value."""
    pairs = _pairs(options, "where")
    if ranges := [f"{name}={value}" for name, value in pairs if name[-1] in "<>~"]:
        raise UsageError(f"--where takes = or !=, not '{ranges[0]}'. Repeat it for each value that you want.")
    return [(name.rstrip("!= "), not name.rstrip("=").endswith("!"), value) for name, value in pairs]


def _where(notes: PooledNotes, wheres: list[tuple[str, bool, str]], size: int) -> Mask:
    """Values of one column are alternatives, and every column must have one of its own."""
    is_wanted = np.ones(size, dtype=bool)
    for kind, name in {(heading_key(name), must): name for name, must, _ in wheres}.items():
        values = {class_key(value): value for other, must, value in wheres if (heading_key(other), must) == kind}
        cells = notes.column(name, "--where", values.values())
        keys = list(map(class_key, cells))
        if absent := [value for key, value in values.items() if key not in keys]:
            raise DataError(
                f"--where: no sample has {some(absent)} in '{name}'. It has: {some(sorted(set(cells) - {''}), 12)}."
            )
        is_wanted &= [(key in values) == kind[1] for key in keys]
    if not is_wanted.any():
        raise DataError("no sample meets every --where. Leave one out.")
    if wheres:
        log.info("--where keeps %s of %s.", f"{np.count_nonzero(is_wanted):,}", count(size, "sample"))
    return is_wanted


def finds_patients(options: Mapping[str, Any]) -> bool:
    return options.get("groups", "").lower() != "none"


def column_for(options: Mapping[str, Any], option: str) -> str | None:
    return None if options.get(option, "").lower() == "none" else options.get(option)


def codes_in(study: Study, name: str, option: str) -> Ints:
    cells = study.samples.annotations[name]
    if blank := study.samples.named(np.array(cells) == ""):
        raise DataError(
            f"{study.origins[-1].name}: the column '{name}' for {option} is empty for {some(blank)}. Fill it in."
        )
    return codes_of(cells)


def _with_evident_patients(study: Study, *, are_several: bool, has_one_sheet: bool) -> Study:
    samples = study.samples
    sources = evident_patients(study) | ({"their names": samples.names} if are_several else {})
    for source, cells in sources.items():
        if are_several and not has_one_sheet:
            cells = across_files(cells, samples.annotations[FILE_COLUMN])
        before, study = study, study.with_patients(codes_of([cell or place for place, cell in enumerate(cells)]))
        if study.samples.patients.max() < before.samples.patients.max():
            log.info("Samples of one patient are kept together, by %s. --groups none turns that off.", source)
    return study

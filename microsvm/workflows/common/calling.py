"""Meeting new samples with a model."""

import numpy as np

from microsvm.engine.arrays import Ints
from microsvm.engine.model import LockedModel
from microsvm.engine.preprocessing.arithmetic import Log2
from microsvm.engine.study import Study
from microsvm.engine.trust.calls import LEAST_OBSERVED, Outcome, Thresholds
from microsvm.errors import DataError, PlacedError, blame
from microsvm.formats.gene_matching import find_genes
from microsvm.formats.labels.notes import find_class
from microsvm.formats.names import class_key
from microsvm.remarks import log
from microsvm.report.methods import PANEL_ROUTE
from microsvm.wording import count, some
from microsvm.workflows.common.leaks import samples_seen


def call_samples(model: LockedModel, new: Study, thresholds: Thresholds, positive: str | None = None) -> Outcome:
    predictor = model.predictor
    with blame(new.name):
        matched = new.with_genes(_model_rows(model, new))
        if predictor.steps and isinstance(predictor.steps[0], Log2):
            Log2.check(matched, [], predictor.recipe)
        calls = predictor.predict(matched.values)
    if predictor.is_off_scale(matched.values, calls.scores.predicted).mean() > 0.5:
        log.warning(
            "The values of %s are not on the scale of those in training, and this model does not correct for that. "
            "Convert them to that scale.",
            new.name,
        )
    if calls.in_training is not None:  # choosing the genes was part of training
        calls.in_training[samples_seen([*filter(None, [model.fingerprint]), *model.list_fingerprints], new)] = True
    known = [class_key(name) for name in model.classes]
    strangers = [name for name in new.classes if class_key(name) not in known]
    if new.classes and len(strangers) == len(new.classes):
        raise PlacedError(
            f"{new.origins[-1].name}: its classes ({some(strangers)}) are none of the model's ({some(model.classes)}). "
            "Check the column, or leave out the labels."
        )
    known += map(class_key, strangers)
    truth = np.array([*(known.index(class_key(name)) for name in new.classes), -1])[new.labels]
    chosen = model.classes.index(find_class(positive, model.classes, "--positive")) if positive else model.positive
    outcome = Outcome([calls], [*model.classes, *strangers], chosen, thresholds, truth, new.samples)
    _remark(outcome)
    return outcome


def _remark(outcome: Outcome) -> None:
    [calls] = outcome.repeats
    for marked, message in (
        (calls.in_training, "%s among those that the model learned from, and marked in-training: %s"),
        (calls.observed < LEAST_OBSERVED, "%s missing most of what the model reads, and given no call: %s"),
        (calls.outlier, "%s unlike any in training, marked outlier and given no call: %s"),
    ):
        if marked is not None and (names := outcome.samples.named(marked)):
            log.warning(message, count(len(names), "sample") + (" is" if len(names) == 1 else " are"), some(names))
    if unknown := outcome.classes[len(outcome.known_classes) :]:
        log.warning(
            "The model has no class %s (it knows %s). Counted as errors: %s.",
            some(unknown),
            some(outcome.known_classes, 20),
            count(int(np.count_nonzero(outcome.truth >= len(outcome.known_classes))), "sample"),
        )


def _model_rows(model: LockedModel, new: Study) -> Ints:
    rows = find_genes(model.genes, new.genes)
    if (rows < 0).any():
        absent = [model.genes.ids[place] for place in np.flatnonzero(rows < 0)]
        remedy = "Check that it comes from the same platform as the training file."
        if model.predictor.needs_whole_array:
            remedy = (
                f"This model needs the whole array, since it normalises each sample over all its genes. {PANEL_ROUTE}"
            )
        raise DataError(
            f"it lacks {len(absent):,} of the {count(len(rows), 'gene')} that the model needs: {some(absent)}. {remedy}"
        )
    return rows

"""Meeting new samples with a model."""

from dataclasses import replace

import numpy as np

from microsvm.engine.model import LockedModel
from microsvm.engine.study import Study
from microsvm.engine.trust.calls import Outcome, Thresholds
from microsvm.errors import PlacedError, blame
from microsvm.formats.labels.notes import find_class
from microsvm.formats.names import class_key
from microsvm.remarks import log
from microsvm.wording import count, some
from microsvm.workflows.common.leaks import can_recognise, samples_seen
from microsvm.workflows.new_samples.meeting import Meeting


def call_samples(
    model: LockedModel, new: Study, meeting: Meeting, thresholds: Thresholds, positive: str | None = None
) -> Outcome:
    with blame(new.name):
        calls = meeting.calls(model, new)
    # Choosing the genes was part of training.
    seen = samples_seen([*filter(None, [model.fingerprint]), *model.list_fingerprints], new)
    is_cut_down = meeting.matching.by_id == len(new.genes) and model.predictor.needs_whole_array
    if new.classes and is_cut_down and model.fingerprint and not can_recognise([model.fingerprint], new):
        log.warning("%s has too few genes to show whether the model learned from its samples.", new.name)
    calls = replace(calls, in_training=seen if calls.in_training is None else seen | calls.in_training)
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
    remark_on_calls(outcome)
    if advice := meeting.advice(model, calls):
        log.warning("%s", advice)
    return outcome


def remark_on_calls(outcome: Outcome) -> None:
    [calls] = outcome.repeats
    for marked, message in (
        (calls.in_training, "%s among those that the model learned from, and marked in-training: %s"),
        (calls.is_scant, "%s missing most of what the model reads, and given no call: %s"),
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

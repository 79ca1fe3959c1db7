"""Training a model and using one, for the commands that do either."""

import logging
import sys
from dataclasses import replace
from functools import partial

import numpy as np

from microsvm.cli.job import Job
from microsvm.cli.studies import Prepared, remark_on_fits, samples_seen
from microsvm.engine.arrays import Floats
from microsvm.engine.calls import LEAST_OBSERVED, Outcome, Thresholds
from microsvm.engine.fingerprints import Fingerprint
from microsvm.engine.recipe import Recipe
from microsvm.engine.scale import check_logarithms
from microsvm.engine.training import Trained, train
from microsvm.errors import DataError, PlacedError, UsageError, blame, count, some
from microsvm.formats.dataset import Samples
from microsvm.formats.labels import find_class
from microsvm.formats.model_file import SavedModel, write_model
from microsvm.formats.names import class_key
from microsvm.report.methods import PANEL_ROUTE
from microsvm.version import __version__

log = logging.getLogger(__name__)


def check_model_output(job: Job) -> None:
    if job.paths.get("output") == "-" and sys.stdout.isatty():
        raise UsageError("a model is not text. Give -o a file name, or redirect standard output.")
    if (path := job.paths.get("output", "")).lower().endswith((".tsv", ".csv", ".txt")):
        log.warning("-o saves the model, so %s will not be a table.", path)


def train_model(prepared: Prepared, recipe: Recipe) -> tuple[SavedModel, Trained]:
    dataset, gene_list = prepared.dataset, prepared.gene_list
    listed_by = None
    if gene_list and (
        gene_list.lacks_fingerprint
        or not gene_list.method
        or samples_seen(gene_list.fingerprints, dataset.study.values, dataset.genes, dataset.samples).any()
    ):
        listed_by = prepared.listed_by
        log.info("The list may come from these samples, so confidence is also calibrated by selecting in each fold.")
    trained = train(dataset.study, recipe, prepared.workers, prepared.listed, listed_by)
    remark_on_fits([trained.record])
    if not trained.is_calibrated:
        log.warning("There are too few samples to calibrate confidence, so every call will have that of a guess.")
    saved = SavedModel(
        __version__,
        tuple(digest for _, digest in dataset.checksums),
        tuple(dataset.study.classes),
        dataset.positive,
        dataset.genes.take(trained.needed),
        np.searchsorted(trained.needed, trained.used),
        prepared.fingerprint(named=False),
        tuple(fingerprint.encode() for fingerprint in gene_list.fingerprints) if gene_list else (),
        trained.model,
    )
    return saved, trained


def save_model(job: Job, saved: SavedModel) -> None:
    job.add("output", partial(write_model, saved))


def call_samples(saved: SavedModel, new: Samples, thresholds: Thresholds, positive: str | None = None) -> Outcome:
    with blame(new.source):
        values = _model_rows(saved, new)
        check_logarithms(values, saved.model.recipe, saved.genes.ids, new.samples)
        calls = saved.model.predict(values)
    if saved.model.is_off_scale(values, calls.scores.predicted).mean() > 0.5:
        log.warning(
            "The values of %s are not on the scale of those in training, and this model does not correct for that. "
            "Convert them to that scale.",
            new.source,
        )
    if calls.in_training is not None:  # choosing the genes was part of training
        texts = filter(None, (saved.fingerprint, *saved.list_fingerprints))
        calls.in_training[samples_seen(list(map(Fingerprint.decode, texts)), new.values, new.genes, new.samples)] = True
    classes = list(saved.classes)
    if (given := set(new.labels or ()) - {""}) and not set(map(class_key, given)) & set(map(class_key, classes)):
        raise PlacedError(
            f"{new.checksums[-1][0]}: its classes ({some(sorted(given))}) are none of the model's ({some(classes)}). "
            "Check the column, or leave out the labels."
        )
    numbers = {class_key(name): number for number, name in enumerate(classes)}
    for name in sorted(set(new.labels or ()) - {""}):
        if class_key(name) not in numbers:
            numbers[class_key(name)] = len(classes)
            classes.append(name)
    truth = np.array([numbers[class_key(label)] if label else -1 for label in new.labels or [""] * len(new.samples)])
    known = list(saved.classes)
    chosen = known.index(find_class(positive, known, "--positive")) if positive else saved.positive
    return Outcome([calls], classes, chosen, thresholds, truth, new.groups)


def outcomes_on_test_set(prepared: Prepared, new: Samples, thresholds: Thresholds) -> list[Outcome]:
    """Each recipe's calls on the test samples. Any that were also in training do not count."""
    if prepared.gene_list:
        prepared.refuse_selection_on(new.values, new.genes, new.samples)
    if shared := sorted(set(new.patients) & set(prepared.dataset.patients)):
        raise PlacedError(
            f"{new.source}: {count(len(shared), 'group')} of --groups also in the training set ({some(shared)}), so "
            "the estimates would be optimistic. Keep each patient on one side, and give each an id of its own."
        )
    outcomes = [call_samples(train_model(prepared, recipe)[0], new, thresholds) for recipe in prepared.recipes]
    remark_on_calls(outcomes[0], new.samples)
    marks = [outcome.repeats[0].in_training for outcome in outcomes]
    seen = np.any([marked for marked in marks if marked is not None], axis=0)
    if seen.all():
        raise PlacedError(f"{new.source}: these are all training samples. Leave out --test to cross-validate.")
    if seen.any():
        log.warning("The comparison leaves out the %s.", count(int(seen.sum()), "training sample"))
    return [replace(outcome, truth=np.where(seen, -1, outcome.truth)) for outcome in outcomes]


def remark_on_calls(outcome: Outcome, samples: list[str]) -> None:
    [calls] = outcome.repeats
    for marked, message in (
        (calls.in_training, "%s among those that the model learned from, and marked in-training: %s"),
        (calls.observed < LEAST_OBSERVED, "%s missing most of what the model reads, and given no call: %s"),
        (calls.outlier, "%s unlike any in training, marked outlier and given no call: %s"),
    ):
        if marked is not None and marked.any():
            names = [samples[place] for place in np.flatnonzero(marked)]
            log.warning(message, count(len(names), "sample") + (" is" if len(names) == 1 else " are"), some(names))
    if unknown := outcome.classes[len(outcome.known_classes) :]:
        strangers = int(np.count_nonzero(outcome.truth >= len(outcome.known_classes)))
        log.warning(
            "The model has no class %s (it knows %s). Counted as errors: %s.",
            some(unknown),
            some(outcome.known_classes, 20),
            count(strangers, "sample"),
        )


def _model_rows(saved: SavedModel, new: Samples) -> Floats:
    rows = saved.genes.find_in(new.genes)
    if (rows < 0).any():
        absent = [saved.genes.ids[place] for place in np.flatnonzero(rows < 0)]
        remedy = "Check that it comes from the same platform as the training file."
        if saved.model.needs_whole_array:
            remedy = (
                f"This model needs the whole array, since it normalises each sample over all its genes. {PANEL_ROUTE}"
            )
        raise DataError(
            f"it lacks {len(absent):,} of the {count(len(rows), 'gene')} that the model needs: {some(absent)}. {remedy}"
        )
    return new.values[rows]

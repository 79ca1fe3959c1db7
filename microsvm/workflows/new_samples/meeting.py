"""How a model meets a file: which genes they share, and whether the scores need transferring."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from microsvm.engine.arrays import Ints
from microsvm.engine.classifiers.base import observed_share
from microsvm.engine.matching import Matching
from microsvm.engine.model import LockedModel
from microsvm.engine.preprocessing.arithmetic import Log2
from microsvm.engine.study import Study
from microsvm.engine.transfer.scoring import matched_weight
from microsvm.engine.trust.calls import LEAST_OBSERVED, Calls
from microsvm.errors import DataError, blame
from microsvm.formats.gene_maps import with_symbols
from microsvm.formats.gene_matching import match_genes
from microsvm.formats.names import FILE_COLUMN
from microsvm.formats.text.sheets import find_heading
from microsvm.remarks import log
from microsvm.report.methods import classifier_name
from microsvm.report.results.calls import matched_in_words
from microsvm.wording import count, some
from microsvm.workflows.common.running import Run
from microsvm.workflows.new_samples.direction import check_direction

# In a file of another platform, the model's genes that it lacks and its own that training lacked exceed this share.
FOREIGN = 0.15


@dataclass(frozen=True)
class Meeting:
    matching: Matching
    transfer: str
    weight: float  # the share of the model's that was matched
    batches: Ints | None  # each sample's place among those that the model knows, or -1
    # Where only some samples are of known batches, how the others meet the model, as they would in a file of their own.
    for_new_batches: Meeting | None = None

    def parts(self, size: int) -> list[tuple[Ints, Meeting]]:
        """The samples that meet the model alike."""
        if self.for_new_batches is None or self.batches is None:
            return [(np.arange(size), self)]
        known, new = np.flatnonzero(self.batches >= 0), np.flatnonzero(self.batches < 0)
        return [(known, replace(self, batches=self.batches[known], for_new_batches=None)), (new, self.for_new_batches)]

    @property
    def summary(self) -> dict[str, Any]:
        ours = self.matching.ours
        matched = int(np.count_nonzero(ours >= 0))
        return {
            "transfer": self.transfer,
            "genes_needed": len(ours),
            "genes_matched": matched,
            "weight_matched": self.weight,
        }

    def calls(self, model: LockedModel, new: Study) -> Calls:
        predictor, parts = model.predictor, self.parts(len(new.samples))
        if len(parts) > 1:
            each = [(places, part.calls(model, new.with_samples(places))) for places, part in parts]
            return Calls.gather(each, len(new.samples))
        is_plain = self.transfer == "none" and not predictor.recipe.is_panel
        if is_plain and predictor.steps and isinstance(predictor.steps[0], Log2):
            Log2.check(new.with_genes(np.flatnonzero(self.matching.theirs >= 0)), [], predictor.recipe)
        calls = predictor.meet(self.matching, new.values, self.transfer, self.batches)
        is_exposed = is_plain and not predictor.needs_whole_array
        if (
            is_exposed
            and predictor.is_off_scale(self.matching.in_our_rows(new.values), calls.scores.predicted).mean() > 0.5
        ):
            log.warning(
                "The values of %s are not on the scale of those in training, and this model does not correct for that.",
                new.name,
            )
        return calls

    def advice(self, model: LockedModel, calls: Calls) -> str:
        """For a file that mostly gets no call; else empty."""
        if calls.is_scant.mean() > 0.5 and self.weight < LEAST_OBSERVED:
            if not model.predictor.can_transfer:
                return f"Too few genes were matched, and {_why_no_transfer(model)}"
            return (
                "Too few genes were matched. Give --gene-map for each side whose ids are not gene symbols. If the "
                "platform lacks the genes, train on those that it has, with --gene-list."
            )
        if calls.outlier is None or calls.outlier.mean() <= 0.5 or model.predictor.recipe.is_panel:
            return ""
        if self.transfer != "none":
            return "Most of the file is marked as outliers. Check that it holds expression values."
        remedy = "--transfer sample scores each sample alone, and --transfer cohort also learns from the whole file."
        if not model.predictor.can_transfer:
            remedy = f"it needs --transfer sample or --transfer cohort, but {_why_no_transfer(model)}"
        return f"Most of the file is marked as outliers. If it is from another laboratory or platform, {remedy}"


def meet(model: LockedModel, new: Study, run: Run, *, insists: bool = True) -> Meeting:
    """Unless it `insists`, a model that cannot transfer is used as it is."""
    predictor, genes = model.predictor, with_symbols(model.genes, run.maps)
    with blame(new.name):
        matching = match_genes(genes, new.genes)
        if not matching.size:
            raise DataError(
                f"it has none of the {count(len(genes), 'gene')} that the model needs: the model has "
                f"{some(genes.ids, 3)}, and the file {some(new.genes.ids, 3)}. Give --gene-map for each side whose ids "
                "are not gene symbols."
            )
        check_direction(model, matching, new, is_ct=bool(run["ct"]), is_vouched_for=bool(run["transfer"]))
        batches = _known_batches(model, new, run) if _could_have_trained(model, matching) and not run["ct"] else None
        is_foreign = bool(run["ct"]) or _is_foreign(model, matching)
        if batches is not None and (batches >= 0).any():
            is_foreign = False
        elif batches is not None and predictor.can_transfer:
            is_foreign = True
        transfer = run["transfer"] or ("sample" if is_foreign else "none")
        if transfer != "none" and not predictor.can_transfer:
            if insists:
                lacks = f"it lacks {len(genes) - matching.by_id:,} of the model's {count(len(genes), 'gene id')}"
                cause = "--transfer was asked for" if run["transfer"] else f"{lacks}, as another platform would"
                raise DataError(
                    f"{cause}, but {_why_no_transfer(model)} On the training platform, give --transfer none."
                )
            transfer = "none"
    meeting = _meeting(model, new, run, matching, transfer, batches)
    if batches is not None and batches.min() < 0 <= batches.max() and predictor.portable and not run["transfer"]:
        meeting = replace(meeting, for_new_batches=_meeting(model, new, run, matching, "sample", None))
        log.info("Transfer: sample, for the samples of other batches")
    matching = meeting.matching
    if transfer == "none" or not predictor.portable:
        log.info(
            "Normalisation: %s",
            "ranks within the panel"
            if predictor.recipe.is_panel
            else f"{','.join(predictor.recipe.steps) or 'none'}, as in training",
        )
    if transfer != "none":
        log.info("Transfer: %s%s", transfer, ", since the file is of another platform or batch" * (not run["transfer"]))
    if wanted := predictor.recipe.sensitivity:
        if transfer != "none" or meeting.for_new_batches:
            log.warning(
                "The threshold was placed for a sensitivity of %g on the training platform. Here it may find far "
                "fewer, or call nearly everyone: check it on samples of known class.",
                wanted,
            )
        if run["min_confidence"] and run.command == "predict":
            log.warning("--min-confidence withholds the very calls that the model's --sensitivity adds.")
    if transfer != "none" or matching.by_id < len(genes):
        remark = f"Matched {matched_in_words(meeting.summary)}."
        if (transfer == "none" or not predictor.portable) and len(absent := np.flatnonzero(matching.ours < 0)):
            log.warning("%s Absent: %s", remark, some(genes.take(absent).labels))
        else:
            log.info("%s", remark)
    return meeting


def _meeting(
    model: LockedModel, new: Study, run: Run, matching: Matching, transfer: str, batches: Ints | None
) -> Meeting:
    portable = model.predictor.portable
    if transfer == "none" or not portable:
        weight = float(observed_share(matching.ours[model.used, None] < 0, model.predictor.importance)[0])
        return Meeting(matching, transfer, weight, batches)
    if portable.genes:
        matching = match_genes(with_symbols(portable.genes, run.maps), new.genes)
    return Meeting(matching, transfer, matched_weight(portable, matching), batches)


def _could_have_trained(model: LockedModel, matching: Matching) -> bool:
    """Whether the file has the genes of a training file. If not, a batch of the same name is another laboratory's."""
    is_joined_by_symbol = model.genes.symbols == model.genes.ids
    found = np.count_nonzero(matching.ours >= 0) if is_joined_by_symbol else matching.by_id
    return bool(found >= (1 - FOREIGN) * len(model.genes))


def _known_batches(model: LockedModel, new: Study, run: Run) -> Ints | None:
    known, notes = model.predictor.batches, new.samples.annotations
    asked = run["batch"] if run.command == "predict" else None
    if not known or (asked or "").lower() == "none":
        if asked and not known:
            log.warning("--batch has no effect, since the model was not adjusted for batches.")
        return None
    place = find_heading(list(notes), asked or known.column)
    if asked and place is None:
        raise DataError(f"there is no column '{asked}' for --batch. Give a sample sheet that has it with -l.")
    places = known.places([""] * len(new.samples) if place is None else list(notes.values())[place])
    if (places >= 0).any():
        log.info(
            "Batches: %s adjusted as in training, by '%s'.",
            count(int((places >= 0).sum()), "sample"),
            asked or known.column,
        )
    if (places < 0).any() and ((places >= 0).any() or known.column != FILE_COLUMN):
        log.warning(
            "%s in no batch that the model knows (%s, from the column '%s' of a sheet): %s",
            count(int((places < 0).sum()), "sample"),
            some(known.names),
            known.column,
            some(new.samples.named(places < 0)),
        )
    return places


def _is_foreign(model: LockedModel, matching: Matching) -> bool:
    """By the genes alone, so that no sample's row depends on its neighbours."""
    needed, trained = len(model.genes), max(model.predictor.recipe.scale.gene_count, len(model.genes))
    if matching.by_id == needed:
        return False
    is_known = model.predictor.needs_whole_array or model.predictor.recipe.scale.gene_count > 0
    unheard_of = max(len(matching.theirs) - matching.by_id - (trained - needed), 0) * is_known
    if not model.predictor.needs_whole_array and not unheard_of:  # a few absent of a few genes say nothing
        return matching.by_id < int(np.count_nonzero(matching.ours >= 0)) / 2
    return 1 - matching.by_id / needed + unheard_of / trained > FOREIGN


def _why_no_transfer(model: LockedModel) -> str:
    predictor = model.predictor
    if model.fingerprint is None:
        return "this model is from microsvm 0.1 (format 1), which kept nothing to transfer with. Train it again."
    if not predictor.recipe.is_linear:
        return (
            f"this model's classifier ({classifier_name(predictor.chosen)}) cannot transfer. Train a linear one, "
            "such as the default SVM, or add --panel."
        )
    return "this model cannot transfer, since a class has only one patient. Train it again without that class."

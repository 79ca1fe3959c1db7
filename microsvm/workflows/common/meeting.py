"""How a model meets a file: which genes they share, and whether the scores need transferring."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from microsvm.engine.classifiers.base import observed_share
from microsvm.engine.matching import Matching
from microsvm.engine.model import LockedModel
from microsvm.engine.preprocessing.arithmetic import Log2
from microsvm.engine.preprocessing.ranks import Rank
from microsvm.engine.study import Study
from microsvm.engine.transfer.scoring import matched_weight
from microsvm.engine.trust.calls import Calls
from microsvm.errors import DataError, blame
from microsvm.formats.gene_maps import with_symbols
from microsvm.formats.gene_matching import match_genes
from microsvm.formats.matrices.qpcr import NEVER
from microsvm.remarks import log
from microsvm.report.methods import classifier_name
from microsvm.report.results.calls import matched_in_words
from microsvm.wording import count, some
from microsvm.workflows.common.running import Run

# In a file of another platform, the model's genes that it lacks and its own that training lacked exceed this share.
FOREIGN = 0.15


@dataclass(frozen=True)
class Meeting:
    matching: Matching
    transfer: str
    weight: float  # the share of the model's that was matched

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
        predictor = model.predictor
        is_plain = self.transfer == "none" and not predictor.recipe.is_panel
        if is_plain and predictor.steps and isinstance(predictor.steps[0], Log2):
            Log2.check(new.with_genes(np.flatnonzero(self.matching.theirs >= 0)), [], predictor.recipe)
        calls = predictor.meet(self.matching, new.values, self.transfer)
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

    def advice(self, model: LockedModel) -> str:
        """For a file that is mostly outliers."""
        if self.transfer != "none":
            return "Most of the file is marked as outliers. Check that it holds expression values."
        remedy = "--transfer sample scores each sample alone, and --transfer cohort also learns from the whole file."
        if not model.predictor.can_transfer:
            remedy = f"it needs --transfer sample or --transfer cohort, but {_why_no_transfer(model)}"
        return f"Most of the file is marked as outliers. If it is from another laboratory or platform, {remedy}"


def meet(model: LockedModel, new: Study, run: Run) -> Meeting:
    predictor, genes = model.predictor, with_symbols(model.genes, run.maps)
    with blame(new.name):
        matching = match_genes(genes, new.genes)
        if not matching.size:
            raise DataError(
                f"it has none of the {count(len(genes), 'gene')} that the model needs: the model has "
                f"{some(genes.ids, 3)}, and the file {some(new.genes.ids, 3)}. Give --gene-map for each side whose ids "
                "are not gene symbols."
            )
        _check_direction(model, matching, new, is_ct=bool(run["ct"]))
        is_foreign = bool(run["ct"]) or _is_foreign(model, matching)
        transfer = run["transfer"] or ("sample" if is_foreign else "none")
        if transfer != "none" and not predictor.can_transfer:
            cause = "--transfer was asked for"
            if not run["transfer"]:
                cause = f"it lacks {len(genes) - matching.by_id:,} of the model's {count(len(genes), 'gene id')}"
                cause += f" ({some([genes.ids[row] for row in np.flatnonzero(matching.ours < 0)[:4]], 3)})" * bool(
                    (matching.ours < 0).any()
                )
                cause += ", so it seems to be of another platform and to need --transfer"
            raise DataError(f"{cause}, but {_why_no_transfer(model)} On the training platform, give --transfer none.")
    if transfer != "none" and predictor.portable:
        weight = matched_weight(predictor.portable, matching)
    else:
        weight = float(observed_share(matching.ours[model.used, None] < 0, predictor.importance)[0])
        log.info(
            "Normalisation: %s",
            "ranks within the panel"
            if predictor.recipe.is_panel
            else f"{','.join(predictor.recipe.steps) or 'none'}, as in training",
        )
    meeting = Meeting(matching, transfer, weight)
    if transfer != "none":
        log.info("Transfer: %s%s", transfer, ", since the file is of another platform" * (not run["transfer"]))
    if transfer != "none" or matching.by_id < len(genes):
        absent = [genes.ids[row] for row in np.flatnonzero(matching.ours < 0)]
        is_loss = bool(absent) and (transfer == "none" or predictor.recipe.is_panel)
        remark = f"Matched {matched_in_words(meeting.summary)}." + f" Absent: {some(absent)}" * is_loss
        (log.warning if is_loss else log.info)("%s", remark)
    return meeting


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


def _check_direction(model: LockedModel, matching: Matching, new: Study, *, is_ct: bool) -> None:
    """Cycles that are taken for expression, or the reverse, would turn every call round."""
    usual, some_values = model.predictor.usual_ranks, new.values[:: len(new.values) // 500 + 1]
    cycles = some_values[~np.isnan(some_values) & (some_values != NEVER)]
    if (
        usual is None
        or not len(cycles)
        or not (is_ct or (cycles.min() > 5 and 15 < np.median(cycles) < 40 > cycles.max() - 10))
    ):
        return
    found = matching.ours >= 0
    ranks = np.nan_to_num(Rank().apply(matching.in_our_rows(new.values)[found]))
    usual = usual[found] - usual[found].mean()
    if np.median(usual @ ranks / (np.linalg.norm(usual) * np.linalg.norm(ranks, axis=0) + 1e-300)) < -0.2:
        remedy = (
            "Leave out --ct, unless the model learned from expression and these are cycles."
            if is_ct
            else "If they are qPCR cycles, give --ct."
        )
        raise DataError(f"its values run against those in training: they are low where those were high. {remedy}")

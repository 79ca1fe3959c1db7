from dataclasses import replace
from typing import Unpack

import numpy as np

from microsvm.engine.arrays import Mask
from microsvm.engine.preprocessing.scale import scale_of
from microsvm.engine.recipe import Recipe
from microsvm.engine.trust.calls import Thresholds
from microsvm.engine.trust.quality import assess
from microsvm.engine.validation.cross_validation import cross_validate
from microsvm.engine.validation.folds import FoldPlan
from microsvm.errors import DataError, blame
from microsvm.formats.names import FILE_COLUMN
from microsvm.formats.text.sheets import find_heading
from microsvm.remarks import silence
from microsvm.report.results.batches import add_confounding
from microsvm.report.results.quality import quality_findings
from microsvm.runtime.memory import require_memory
from microsvm.wording import some
from microsvm.workflows.common.checks import worst_confounding
from microsvm.workflows.common.inputs import Labels, Matrices
from microsvm.workflows.common.options import QcOptions
from microsvm.workflows.common.pool import Pool
from microsvm.workflows.common.preparing import job_of
from microsvm.workflows.common.reading import read_pool
from microsvm.workflows.common.results import Result
from microsvm.workflows.common.running import Run

# A label is doubted where the held-out call is wrong with the confidence USUALLY. Less will do in a study so easy that
# only a FEW are wrong. Where more than a FEW are doubted the classes overlap, and the further ones must be SURE.
FEW, IF_EASY, USUALLY, SURE = 0.04, 0.7, 0.9, 0.98


def qc(expression: Matrices, labels: Labels | None = None, **options: Unpack[QcOptions]) -> Result:
    """Look for failed arrays, other tissues, copies, wrong labels and batch effects. Run it first."""
    with Run("qc", QcOptions, options, expression=expression, labels=labels) as run:
        pool = read_pool(expression, labels, run, keep_unlabelled=not run["classes"])
        study = pool.study()
        with blame(study.name):
            if len(study.samples) < 3:
                raise DataError("qc compares samples with each other, and needs three. Give it more.")
            require_memory(40 * len(study.samples) ** 2, "comparing the samples")
            quality = assess(study, FILE_COLUMN)
        headings = list(study.samples.annotations)
        places = [find_heading(headings, name) for name in run["color_by"] or ()]
        if None in places:
            raise DataError(
                f"there is no column '{run['color_by'][places.index(None)]}' for --color-by. There are: "
                f"{some(headings, 30)}."
            )
        is_usable = (study.labels >= 0) & ~quality.flags["failed"] & ~quality.flags["outlier"]
        quality = replace(quality, flags=quality.flags | {"wrong-label": _doubted(run, pool, is_usable)})
        found = worst_confounding(study) if study.classes else None
        asked = [headings[place] for place in places if place is not None]
        files = study.samples.annotations[FILE_COLUMN] if len(pool.parts) > 1 else None
        findings = quality_findings(study, study.scale or scale_of(study.values), quality, found, asked, files)
        add_confounding(findings, found, study.classes, is_handled=False)
        return run.finish(Result(findings), study.origins)


def _doubted(run: Run, pool: Pool, is_usable: Mask) -> Mask:
    doubted = np.zeros(len(is_usable), dtype=bool)
    if np.count_nonzero(np.bincount(pool.table.labels[is_usable]) >= 3) < 2:
        return doubted
    with silence():
        job = job_of(run, pool.take(is_usable), [Recipe()])
    study = job.study
    [folds] = FoldPlan(None if len(study.samples) <= 150 else 10).make(study.labels, study.samples.patients, 0)
    if folds.can_train_all(study.labels):
        result = cross_validate(job.cache, study.labels, job.recipe, [folds], job.workers)
        outcome = result.outcome(study, Thresholds())
        is_learnable = np.bincount(study.labels)[study.labels] >= 3
        is_wrong = ~outcome.correct[0] & is_learnable
        confidence, few = outcome.confidence[0] * is_wrong, max(int(FEW * len(is_wrong)), 1)
        least = IF_EASY if np.count_nonzero(is_wrong) <= few else np.clip(np.sort(confidence)[-few], USUALLY, SURE)
        doubted[is_usable] = (confidence >= least)[study.input_order]
    return doubted

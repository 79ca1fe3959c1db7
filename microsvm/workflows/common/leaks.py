"""Samples that helped to choose the genes, or to train a model, cannot test it."""

from collections.abc import Sequence

import numpy as np

from microsvm.engine.arrays import Mask
from microsvm.engine.study import Study
from microsvm.engine.trust.fingerprints import Fingerprint
from microsvm.errors import DataError
from microsvm.formats.gene_lists import GeneList
from microsvm.formats.name_matching import sample_key
from microsvm.remarks import log
from microsvm.wording import some


def fingerprint_of(study: Study) -> str:
    names = list(map(sample_key, study.samples.names))
    return Fingerprint.of(study.values, study.genes.ids, study.samples.patients, names).encode()


def samples_seen(fingerprints: Sequence[str], study: Study) -> Mask:
    seen, names = np.zeros(len(study.samples), dtype=bool), list(map(sample_key, study.samples.names))
    for fingerprint in map(Fingerprint.decode, fingerprints):
        seen |= fingerprint.recognises(study.values, study.genes.ids, names, study.genes.symbols)
    return seen


def refuse_selection_on(gene_list: GeneList | None, study: Study, remedy: str = "") -> None:
    if not gene_list:
        return
    remedy = remedy or f"Use --select {gene_list.selector} --genes N instead, which selects within each training set."
    if seen := study.samples.named(samples_seen(gene_list.fingerprints, study)):
        raise DataError(
            f"the genes of {gene_list.source} were selected on {len(seen):,} of the samples to be tested "
            f"({some(seen, 3)}), so the estimates would be optimistic. {remedy}"
        )
    if gene_list.lacks_fingerprint:
        raise DataError(
            f"{gene_list.source} no longer says which samples its genes were selected on: its top row is gone, or it "
            f"comes from microsvm 0.1. If they were these, the estimates would be optimistic. {remedy} If they were "
            "others, make the table again, or keep only its gene column."
        )
    if gene_list.method is None:
        log.warning(
            "%s does not say which samples it was selected on. If these were among them, the estimates are "
            "optimistic; --select chooses the genes anew in each fold.",
            gene_list.source,
        )


def may_come_from(gene_list: GeneList, study: Study) -> bool:
    return (
        not gene_list.method or gene_list.lacks_fingerprint or bool(samples_seen(gene_list.fingerprints, study).any())
    )

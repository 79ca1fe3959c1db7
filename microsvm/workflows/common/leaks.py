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
    if named := study.samples.named(_namesakes(gene_list, study)):
        raise DataError(
            f"the genes of {gene_list.source} were selected on samples with these names ({some(named, 3)}), and too "
            "few genes are left here to tell whether they are the same. If so, the estimates would be optimistic: give "
            f"the whole matrix. {remedy} If they are others, keep only the table's gene column."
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
    elif not can_recognise(gene_list.fingerprints, study):
        log.warning(
            "%s has too few of the genes that would show whether %s was selected on its samples. If it was, the "
            "estimates are optimistic.",
            study.name,
            gene_list.source,
        )


def may_come_from(gene_list: GeneList, study: Study) -> bool:
    if not gene_list.method or gene_list.lacks_fingerprint:
        return True
    return bool((samples_seen(gene_list.fingerprints, study) | _namesakes(gene_list, study)).any())


def _namesakes(gene_list: GeneList, study: Study) -> Mask:
    """The samples that are named like those of the list, and have too few genes to bear that out or not."""
    found, names = np.zeros(len(study.samples), dtype=bool), list(map(sample_key, study.samples.names))
    for fingerprint in map(Fingerprint.decode, gene_list.fingerprints):
        if not fingerprint.can_judge(study.genes.ids + study.genes.symbols, by_name=True):
            found |= fingerprint.has_names(names)
    return found


def can_recognise(fingerprints: Sequence[str], study: Study) -> bool:
    genes = study.genes.ids + study.genes.symbols
    return all(Fingerprint.decode(text).can_judge(genes, by_name=False) for text in fingerprints)

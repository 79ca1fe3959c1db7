"""Telling from a sample table which samples are one patient's."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from microsvm.engine.arrays import Mask
from microsvm.engine.study import Study
from microsvm.formats.name_matching import tcga_patient
from microsvm.formats.names import heading_key, one_spelling

_PATIENT = r"(patient|subject|subj|donor|individual|participant|person|case|animal|mouse)s?"
_ID = r"(ids?|barcode|identifier|uuid)"
_QUALIFIER = rf"({_ID}|no|nr|num|number|code|name|unique|submitter|study|anonymi[sz]ed|ch1|characteristics|factorvalue)"
# Before a heading that ends in an id, anything may stand: a database's name, or a path such as `cases.0.`.
_PATIENT_HEADING = re.compile(
    rf"{_QUALIFIER}*{_PATIENT}{_QUALIFIER}*|.*{_PATIENT}{_QUALIFIER}*{_ID}(ch1)?|(p|pt|pat)(id|no|nr)|mrn|submitterid"
)
# What several runs of one specimen share. Sheets also put a tissue or a group there, which has no number in its name.
_SPECIMEN_HEADING = re.compile(r"(comment)?(bio|ena|geo)?(sample|specimen)(id|name|accession)?|sourcename")
MOST_RUNS = 16
# A column with fewer values, such as `case` with yes and no, names no patients.
FEWEST_PATIENTS = 3


def evident_patients(study: Study) -> dict[str, list[str]]:
    """Each evident source of the samples' patients, with their ids; "" is a patient of its own."""
    candidates = {
        f"the column '{heading}'": cells
        for heading, cells in study.samples.annotations.items()
        if _names_patients(heading_key(heading), cells) and cells != study.label_names
    }
    candidates["their TCGA barcodes"] = [tcga_patient(name) for name in study.samples.names]
    return {source: cells for source, cells in candidates.items() if len(set(cells) - {""}) >= FEWEST_PATIENTS}


def _names_patients(key: str, cells: list[str]) -> bool:
    if not _SPECIMEN_HEADING.fullmatch(key):
        return bool(_PATIENT_HEADING.fullmatch(key))
    return all(re.search(r"\d", cell) and runs <= MOST_RUNS for cell, runs in Counter(cells).items() if cell)


def of_known_patients(known: Study, new: Study, *, has_one_sheet: bool) -> Mask:
    """Which `new` samples are evidently of a patient whom the `known` study has."""
    size, found = len(known.samples), np.zeros(len(new.samples), dtype=bool)
    for ours, theirs in product(evident_patients(known).values(), evident_patients(new).values()):
        cells = one_spelling(ours + theirs)
        if not has_one_sheet:
            cells = across_files(cells, ["known"] * size + ["new"] * len(theirs))
        found |= np.isin(cells[size:], list(set(cells[:size]) - {""}))
    return found


def across_files(cells: Sequence[str], files: Sequence[str]) -> list[str]:
    """Ids as they hold between files. Studies that each count from 1 do not thereby share their patients."""
    by_file = defaultdict(set)
    for cell, file in zip(cells, files, strict=True):
        by_file[file].add(cell)
    counting = {file for file, ids in by_file.items() if _is_counter(ids - {""})}
    is_own = len(counting) > 1
    return [
        f"{file}/{cell}" if cell and is_own and file in counting else cell
        for cell, file in zip(cells, files, strict=True)
    ]


def _is_counter(ids: set[str]) -> bool:
    numbers = [int(match[1]) if (match := re.fullmatch(r"\D*(\d{1,6})\D?", name)) else None for name in ids]
    found = [number for number in numbers if number is not None]
    return bool(found) and len(found) == len(numbers) and min(found) <= 3 and max(found) <= 3 * len(found)

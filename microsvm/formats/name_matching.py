"""Names that plainly match, in two files. A looser reading counts only where it pairs names one-to-one."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from microsvm.errors import DataError

Key = Callable[[str], str]

_ENDINGS = re.compile(
    r"(?i)([._-](gz|bz2|xz|zst|txt|tsv|csv|tab|out|gct|xlsx|cel|idat|rcc|bam|sam|cram|fastq|fq|sf|results|genes|rsem|"
    r"isoforms|counts?|htseq|aligned|sortedbycoord|sorted|markdup|dedup|readspergene|quant|gene_reads|featurecounts)|"
    r"(?-i:Aligned|ReadsPerGene)(?=\.))+$"  # STAR puts its endings straight after the name
)
_TCGA = re.compile(r"(?i)(TCGA[-._]\w\w[-._]\w{4})(?:[-._](\d\d)|$)")


def r_spelling(name: str) -> str:
    """Equal for a name and for what R's `make.names` turns it into."""
    name = name if name.isalnum() else re.sub(r"\W", ".", name)
    return name[1:] if name[:1] == "X" and (name[1:2].isdigit() or name[1:2] in (".", "_")) else name


def sample_key(name: str) -> str:
    """Also blind to letter case, and to the leading zeros that a spreadsheet drops."""
    key = r_spelling(name.upper())
    return key.lstrip("0") if key.isdigit() else key


def file_stem(path: str) -> str:
    name = re.split(r"[/\\]", path)[-1]
    return _ENDINGS.sub("", name) or name


def _unversioned(name: str) -> str:
    stem, dot, version = name.rpartition(".")
    return stem if dot and version.isdigit() and name[:3] in ("ENS", "NM_", "NR_", "XM_", "XR_") else name


GENE_KEYS: tuple[Key, ...] = (
    _unversioned,
    lambda name: _unversioned(name.partition("|")[0]),  # SYMBOL|id
    lambda name: _unversioned(name.rpartition("|")[2]),
    lambda name: r_spelling(name.upper()),
)


def may_be_spellings(names: Sequence[str], others: Iterable[str]) -> bool:
    """A quick test on a few names, before the keys are tried: any spelling keeps the longest word of an id."""
    text = "\n".join(others).upper()
    words = [max(re.split(r"[\W_]", name.upper()), key=len) for name in names[:: len(names) // 24 + 1]]
    return sum(word.removeprefix("X") in text for word in words) > len(words) / 3


def match_names(wanted: Sequence[str], offered: Sequence[str], *keys: Key, strict: bool = True) -> list[int | None]:
    """Each wanted name's first place among those offered: as spelled, else by each key in turn.

    Names that a key makes alike, but not one-to-one, are an error if `strict`, and else stay unmatched.
    """
    first = dict(zip(reversed(offered), range(len(offered) - 1, -1, -1), strict=True))
    unmatched, spare = set(wanted) - first.keys(), first.keys() - set(wanted)
    for key in keys:
        if not unmatched or not spare:
            break
        for ours, theirs in _alike(unmatched, spare, key):
            if len(ours) == len(theirs) == 1:
                first[ours[0]] = first[theirs[0]]
                unmatched.remove(ours[0])
                spare.remove(theirs[0])
            elif strict:
                raise _unpaired(ours, theirs)
    return [first.get(name) for name in wanted]


def match_samples(samples: Sequence[str], offered: Sequence[str], *, loosely: bool = False) -> list[int | None]:
    """`loosely`, a name also matches one that it starts, such as a patient's barcode, or that has it as a folder."""
    if not loosely:
        places = match_names(samples, offered, sample_key)
        stems = [sample_key(file_stem(name)) for name in samples]
        if None in places and len(set(stems)) == len(set(samples)):
            return match_names(samples, offered, sample_key, lambda name: sample_key(file_stem(name)))
        return places
    first = {_starts(name)[0]: place for place, name in reversed(list(enumerate(offered))) if name}
    places = [next((first[start] for start in _starts(name) if start in first), None) for name in samples]
    if not any(place is not None for place in places):  # the longer names may be the offered ones
        longer: dict[str, set[str]] = defaultdict(set)
        for name in filter(lambda name: not is_tcga_normal(name), offered):
            for start in _starts(name):
                longer[start].add(name)
        found = [longer.get(_starts(name)[0], ()) for name in samples]
        return [offered.index(min(names)) if len(names) == 1 else None for names in found]
    # What a patient's row says is about the tumour, and holds for each vial of it.
    is_patient = [place is not None and (match := _TCGA.fullmatch(offered[place])) and not match[2] for place in places]
    for place, times in Counter(place for place, flag in zip(places, is_patient, strict=True) if not flag).items():
        if place is not None and times > 1 and not tcga_patient(offered[place]):
            raise _unpaired([name for name, at in zip(samples, places, strict=True) if at == place], [offered[place]])
    return [
        None if flag and is_tcga_normal(name) else at
        for name, at, flag in zip(samples, places, is_patient, strict=True)
    ]


def tcga_patient(name: str) -> str:
    match = _TCGA.match(name)
    return re.sub(r"[._]", "-", match[1].upper()) if match else ""


def is_tcga_normal(name: str) -> bool:
    return bool((match := _TCGA.match(name)) and int(match[2] or 0) >= 10)


def _starts(name: str) -> list[str]:
    """The name without its folders and endings, then ever fewer of its words, then its folders."""
    words = re.findall(r"[^\W_]+", file_stem(name).upper())
    if words and re.fullmatch(r"TCGA.*", name.upper()) and len(words) > 3 and words[3][:2].isdigit():
        words[3:4] = filter(None, (words[3][:2], words[3][2:]))  # the vial's letter
    folders = ["-".join(re.findall(r"[^\W_]+", folder.upper())) for folder in re.split(r"[/\\]", name)[-2::-1]]
    starts = ["-".join(words[:size]) for size in range(len(words), 0, -1)] or [""]
    return [starts[0], *(start for start in starts[1:] + folders if not start.isdigit() or len(start) > 3)]


def _alike(ours: Iterable[str], theirs: Iterable[str], key: Key) -> list[tuple[list[str], list[str]]]:
    groups: dict[str, tuple[list[str], list[str]]] = {}
    for name in ours:
        groups.setdefault(key(name), ([], []))[0].append(name)
    for name in theirs:
        if group := groups.get(key(name)):
            group[1].append(name)
    return sorted((sorted(first), sorted(second)) for first, second in groups.values() if second)


def _unpaired(ours: list[str], theirs: list[str]) -> DataError:
    first, second = (" and ".join(f"'{name}'" for name in side[:3]) for side in (theirs, ours))
    return DataError(f"{first} cannot be paired one-to-one with {second}. Spell them alike in both files.")

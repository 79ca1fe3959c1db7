"""Names of genes, samples and classes: tidied on the way in, kept as text on the way out, matched between files."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from microsvm.errors import DataError
from microsvm.wording import printable

# What stands for "no value", in lower case.
MISSING = frozenset({"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "null", "?"})

# A spreadsheet would run these as formulas. A number, or a run of signs alone, is harmless.
_FORMULA = re.compile(r"'*(?:[=@]|[+-](?![-+]*$|\d*\.?\d+$))")


def tidy(cell: str) -> str:
    """A name as microsvm holds it. This undoes `defuse`."""
    name = cell.strip()
    if not (name.isascii() and name.isprintable()):
        name = printable(unicodedata.normalize("NFC", name).replace("\xa0", " ").strip("\ufeff\u200b "))
    return name[1:] if name[:1] == "'" and _FORMULA.match(name) else name


def defuse(name: str) -> str:
    """With an apostrophe in front where a spreadsheet would take the name for a formula."""
    return "'" + name if _FORMULA.match(name) else name


def heading_key(heading: str) -> str:
    """Equal for `Sample ID`, `sample_id` and `SampleId`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold())


def class_key(name: str) -> str:
    return re.sub(r"^(\d+)\.0+$", r"\1", " ".join(unicodedata.normalize("NFKC", name).casefold().split()))


def one_spelling(names: Sequence[str]) -> list[str]:
    """Spell `tumor` and `Tumor` alike: the commoner way wins, then the one that sorts first."""
    counts = Counter(names)
    spelling: dict[str, str] = {}
    for name in sorted(counts, key=lambda name: (-counts[name], name)):
        spelling.setdefault(class_key(name), name)
    chosen = {name: spelling[class_key(name)] for name in counts}
    return [chosen[name] for name in names]


def r_spelling(name: str) -> str:
    """Equal for a name and for what R's `make.names` turns it into."""
    return re.sub(r"^X(?=[\d._])", "", re.sub(r"\W", ".", name))


def sample_key(name: str) -> str:
    """Also blind to letter case, and to the leading zeros that a spreadsheet drops."""
    key = r_spelling(name.upper())
    return key.lstrip("0") if key.isdigit() else key


def match_names(wanted: Sequence[str], offered: Sequence[str], key: Callable[[str], str]) -> list[int | None]:
    """Each wanted name's first place among those offered: as spelled, else by `key` where that is one-to-one."""
    first = {name: place for place, name in reversed(list(enumerate(offered)))}
    if unmatched := set(wanted) - first.keys():
        spare = _by_key(first.keys() - set(wanted), key)
        for shared, names in _by_key(unmatched, key).items():
            if len(names) == len(spare[shared]) == 1:
                first[names[0]] = first[spare[shared][0]]
            elif spare[shared]:
                ours, theirs = (" and ".join(f"'{name}'" for name in side) for side in (names, spare[shared]))
                raise DataError(f"{theirs} cannot be paired one-to-one with {ours}. Spell them alike in both files.")
    return [first.get(name) for name in wanted]


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, times in Counter(names).items() if times > 1]


def _by_key(names: Iterable[str], key: Callable[[str], str]) -> defaultdict[str, list[str]]:
    groups = defaultdict(list)
    for name in sorted(names):
        groups[key(name)].append(name)
    return groups

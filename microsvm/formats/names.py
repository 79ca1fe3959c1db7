"""Names of genes, samples and classes: tidied on the way in, and kept as text on the way out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from microsvm.errors import DataError
from microsvm.wording import printable

# What stands for "no value", in lower case.
MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "#na", "<na>", "nan", "-nan", "null", "?", ".", "--", "---", "[not available]"}
)
_PLACEHOLDER = re.compile(
    r"\[.*(not |unknown|discrepan|pending|missing|completed).*\]|'?--+|\N{EM DASH}|n\.[ad]\.?|-(666|99+)(\.0+)?|"
    r"#[a-z/0]+[!?]|unk(nown)?|un(specified|available|reported)|missing(:.*)?|no[ _-]?data|restricted access|"
    r"not[ _.-]?(reported|available|applicable|evaluated|known|determined|specified|done|assessed|recorded|provided|"
    r"collected|performed|tested|allowed to collect)"
)
# The annotation that names each sample's file.
FILE_COLUMN = "file"

# A spreadsheet would run these as formulas. A number, or a run of signs alone, is harmless.
_FORMULA = re.compile(r"'*(?:[=@]|[+-](?![-+]*$|\d*\.?\d+$))")


def tidy(cell: str) -> str:
    """A name as microsvm holds it. This undoes `defuse`."""
    name = cell.strip()
    if not (name.isascii() and name.isprintable()):
        name = printable(unicodedata.normalize("NFC", name).replace("\xa0", " ").strip("\ufeff\u200b "))
    return name[1:] if name[:1] == "'" and _FORMULA.match(name) else name


def tidy_all(cells: Sequence[str]) -> list[str]:
    """Most columns need no tidying, which one look at them all shows."""
    text = "|".join(cells)
    is_tidy = text.isascii() and text.isprintable() and not any(mark in f"|{text}|" for mark in ("| ", " |", "|'"))
    return list(cells) if is_tidy else [tidy(cell) for cell in cells]


def is_placeholder(cell: str) -> bool:
    """Whether a cell of a sample table stands for "not known"."""
    return cell.lower() in MISSING or bool(_PLACEHOLDER.fullmatch(cell.lower()))


def require_decoded(names: Sequence[str]) -> None:
    """A byte that is not UTF-8 does no harm, except in a name that is used."""
    if "\ufffd" in "".join(names):
        name = next(name for name in names if "\ufffd" in name)
        raise DataError(
            f"the name '{name[:60]}' is not UTF-8 text. Save the file as 'CSV UTF-8', or convert it with iconv -t "
            "utf-8."
        )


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


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, times in Counter(names).items() if times > 1]

"""CLS files: a class for each sample, by position."""

import re

from microsvm.errors import DataError
from microsvm.formats.names import class_key, is_placeholder, tidy
from microsvm.formats.text.lines import Line, Lines
from microsvm.wording import some

CLS_START = re.compile(r"[\s,;]*([0-9]{1,18})[\s,;]+([0-9]{1,18})[\s,;]+1[\s,;]*")


def is_cls(lines: Lines) -> bool:
    head = lines.peek(3)
    if not head:
        return False
    is_bare = len(head) == 1 and not re.search(r"[,;\t][^\d\s]", head[0].text) and len(head[0].text.split()) > 2
    return (
        (is_bare and not head[0].text.startswith("^"))
        or head[0].text.lower().startswith("#numeric")
        or bool(CLS_START.fullmatch(head[0].text))
    )


def read_cls(lines: Lines, order: str | None) -> list[str]:
    """`order` is `--cls-order`: how numbers on the last line refer to the names on the second."""
    first = lines.take("its header")
    if first.text.lower().startswith("#numeric"):
        raise DataError("it is a continuous CLS file, and microsvm needs classes. Cut the values into classes first.")
    header = CLS_START.fullmatch(first.text)
    if not header:
        return ["" if is_placeholder(word) else word for word in _words(first.text)]
    size, class_count = int(header[1]), int(header[2])
    names = []
    if any(line.text.lstrip().startswith("#") for line in lines.peek(1)):
        names = _names(next(lines), class_count)
    labels = [word for line in lines for word in _words(line.text)]
    if len(labels) != size:
        raise DataError(
            f"line {first.number} promises {size:,} labels, but there are {len(labels):,}. Correct one or the other."
        )
    used = list(dict.fromkeys(label for label in labels if label in names or not is_placeholder(label)))
    if len({class_key(label) for label in used}) > class_count:
        raise DataError(
            f"line {first.number} promises {class_count} classes, but the labels use {len(used)}: {some(used, 8)}. "
            "Look for a typing error."
        )
    meaning = _meaning(used, names, order)
    return [meaning.get(label, "") for label in labels]


def _words(text: str) -> list[str]:
    return [tidy(word) for word in re.findall(r'[^\s,;"]+', text)]


def _names(line: Line, class_count: int) -> list[str]:
    text = line.text.lstrip()[1:]
    for names in (_words(text), [tidy(name) for name in re.split(r"[\t,;]", text) if name.strip()]):
        if len(names) == class_count == len(set(map(class_key, names))):
            return names
    raise DataError(
        f"line {line.number} should name {class_count} different classes, but has {some(_words(text), 8)}. "
        "Write a space within a name as _."
    )


def _meaning(used: list[str], names: list[str], order: str | None) -> dict[str, str]:
    """The class that each label stands for. `used` is in order of first appearance."""
    by_key = {class_key(name): name for name in names}
    literal = {label: by_key.get(class_key(label), label) for label in used}
    if not names or not all(re.fullmatch(r"[0-9]{1,9}", label) for label in used):
        return literal
    numbers = [int(label) for label in used]
    start = int(0 not in numbers and max(numbers, default=0) == len(names))  # some tools count from 1
    is_index = all(number - start < len(names) for number in numbers)
    readings = {"appearance": dict(zip(used, names, strict=False))}
    if is_index:
        readings["index"] = {label: names[int(label) - start] for label in used}
    are_names = set(literal.values()) <= set(names)
    if are_names and (start or not is_index or (order is None and literal in readings.values())):
        return literal
    if not is_index and order != "appearance":
        raise DataError(
            f"its labels ({some(used)}) are not the numbers 0 to {len(names) - 1} of its classes. Write the class "
            "names as the labels, or give --cls-order appearance to take them in the order that they first appear."
        )
    if order or readings["index"] == readings["appearance"]:
        return readings[order or "index"]
    index, appearance = (
        ", ".join(f"{label} = {readings[way][label]}" for label in used[:6]) for way in ("index", "appearance")
    )
    raise DataError(
        f"its labels can be read in two ways.\n  --cls-order index       {index}  (as GenePattern reads it)\n"
        f"  --cls-order appearance  {appearance}  (as GSEA reads it)\nGive the one that you mean."
    )

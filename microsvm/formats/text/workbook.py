"""Excel workbooks, turned into the lines of a tab-separated file."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from microsvm.errors import DataError
from microsvm.formats.limits import check_expansion
from microsvm.runtime.extras import import_extra
from microsvm.runtime.memory import require_memory

# The library reads an error, and a formula that was saved without its value, as an empty cell.
_UNREAD = re.compile(
    rb'<c r="([A-Z]+)(\d+)"[^>]*?(?: t="e"[^>]*>(?:<f.*?)??<v>([^<]*)|'
    rb'(?<!t="str")><f[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>)'
)


def workbook_lines(data: bytes) -> tuple[str, Iterator[str]]:
    """The name and the lines of the largest visible worksheet."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = archive.infolist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
        raise DataError("it is a damaged zip file or workbook. Copy or save it again.") from error
    names = {member.filename for member in members}
    if "model.json" in names:
        raise DataError("it is a model, not a table. Check the order of the arguments.")
    if not any(name.startswith("xl/") for name in names):
        raise DataError("it is a zip archive, not a table or an xlsx workbook. Unpack it first.")
    size = sum(member.file_size for member in members)
    check_expansion(len(data), size)
    require_memory(4 * size, "reading the workbook")
    calamine = import_extra("python_calamine", "xlsx", "reading a workbook")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in visible]
        sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
        unread = _unread_cells(archive, sheets[0].name)
    except (calamine.CalamineError, IndexError, KeyError, ElementTree.ParseError, zipfile.BadZipFile) as error:
        raise DataError(f"the workbook cannot be read ({error}). Save it again, or as CSV.") from error
    if len(sheets) > 1 and 2 * sheets[1].height * sheets[1].width > sheets[0].height * sheets[0].width:
        raise DataError(
            f"either of its worksheets '{sheets[0].name}' and '{sheets[1].name}' could be the table. "
            "Save the one that you mean in a file of its own."
        )
    return sheets[0].name, _lines(sheets[0], unread)


def _lines(sheet: Any, unread: dict[int, dict[int, str]]) -> Iterator[str]:
    if not sheet.height:
        return
    left = sheet.start[1]
    for number, row in enumerate(sheet.iter_rows()):
        for column, text in unread.get(number, {}).items():
            row += [""] * (column - left + 1 - len(row))
            row[max(column - left, 0)] = text
        yield "\t".join(map(_cell, row))


def _unread_cells(archive: zipfile.ZipFile, name: str) -> dict[int, dict[int, str]]:
    """By row and column, from 0."""
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    [sheet] = (
        part
        for part in ElementTree.fromstring(archive.read("xl/workbook.xml")).iter()
        if part.get("name") == name and part.tag.endswith("sheet")
    )
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    targets = {
        part.get("Id"): part.get("Target", "")
        for part in ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    }
    cells: dict[int, dict[int, str]] = defaultdict(dict)
    with archive.open("xl/" + targets[link].removeprefix("/xl/")) as stream:
        rest = b""
        while chunk := stream.read(1 << 22):
            text, _, rest = (rest + chunk).rpartition(b"</row>")
            for letters, row, error in _UNREAD.findall(text) if b't="e"' in text or b"<f" in text else ():
                column = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1
                cells[int(row) - 1][column] = error.decode(errors="replace") or "#NO VALUE SAVED!"
    return cells


def _cell(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    text = str(value).replace("\n", " ")
    return '"' + text.replace('"', '""') + '"' if '"' in text or "\t" in text else text

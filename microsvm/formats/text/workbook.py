"""Excel workbooks, turned into the lines of a tab-separated file."""

import io
import zipfile
from collections.abc import Iterator

from microsvm.errors import DataError
from microsvm.formats.limits import check_expansion
from microsvm.runtime.extras import import_extra
from microsvm.runtime.memory import require_memory


def workbook_lines(data: bytes) -> Iterator[str]:
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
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
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
        sheets.sort(key=lambda sheet: -sheet.height * sheet.width)
        rows = sheets[0].to_python()
    except (calamine.CalamineError, IndexError) as error:
        raise DataError(f"the workbook cannot be read ({error}). Save it again, or as CSV.") from error
    if len(sheets) > 1 and 2 * sheets[1].height * sheets[1].width > sheets[0].height * sheets[0].width:
        raise DataError(
            f"either of its worksheets '{sheets[0].name}' and '{sheets[1].name}' could be the table. "
            "Save the one that you mean in a file of its own."
        )
    for row in rows:
        yield "\t".join(map(_cell, row))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    text = str(value).replace("\n", " ")
    return '"' + text.replace('"', '""') + '"' if '"' in text or "\t" in text else text

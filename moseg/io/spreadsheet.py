"""Reading the rows of CSV and Excel files, and writing CSV files in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from charset_normalizer import from_bytes

from core.app.errors import InputError
from core.app.files import write_text

Rows = list[tuple[int, list[str]]]  # each line's number and its cells
MAX_BYTES = 10_000_000
# Of a workbook
_MAX_UNPACKED = 10 * MAX_BYTES
_MAX_ROWS = 200_000
_MAX_COLUMNS = 256
# What Excel and scripts write. Left to choose among all code pages, a detector misreads most short tables.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]
_RESAVE = 'Save it as .xlsx or as "CSV UTF-8".'


def read_sheets(path: Path) -> Iterator[tuple[str, Rows]]:
    """Each sheet of a workbook with its title; or a text file once for each delimiter, with no title."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB. Give the table of cases, not a scan.")
        yield from _workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _delimited(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a table, or --images and --observers.") from error
    except (csv.Error, BadZipFile, ParseError, KeyError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a table ({str(error)[:80]}). {_RESAVE}") from error


def _delimited(path: Path) -> Iterator[tuple[str, Rows]]:
    decoded = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1).best()
    if decoded is None or "\0" in str(decoded):
        raise InputError(f"{path} is not text that moseg reads. {_RESAVE}")
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(str(decoded), newline=None), delimiter=delimiter, skipinitialspace=True)
        yield "", [(reader.line_num, [cell.strip() for cell in row]) for row in reader]


def _workbook(path: Path) -> Iterator[tuple[str, Rows]]:
    from openpyxl import load_workbook

    content = io.BytesIO(path.read_bytes())
    too_large = InputError(f"{path} is too large a workbook. Save the table of cases in one of its own.")
    if sum(member.file_size for member in ZipFile(content).infolist()) > _MAX_UNPACKED:
        raise too_large
    for sheet in load_workbook(content, read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()  # many programs state them wrongly
        lines = enumerate(sheet.iter_rows(values_only=True), 1)
        rows = ((line, [_text(value) for value in row[:_MAX_COLUMNS]]) for line, row in lines)
        filled = list(islice(((line, row) for line, row in rows if any(row)), _MAX_ROWS + 1))
        if len(filled) > _MAX_ROWS:
            raise too_large
        yield sheet.title, filled


def _text(value: object) -> str:
    whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else f"{value:.0f}" if whole else str(value).strip()


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in [header, *rows])
    write_text(path, text.getvalue())


def _cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value  # a spreadsheet would run it as a formula
    return f"{value:.6g}" if isinstance(value, float) else value

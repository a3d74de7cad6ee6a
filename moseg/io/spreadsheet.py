"""CSV files in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from core.app.files import write_text


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in [header, *rows])
    write_text(path, text.getvalue())


def _cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return "'" + value  # a spreadsheet would run it as a formula
    return f"{value:.6g}" if isinstance(value, float) else value

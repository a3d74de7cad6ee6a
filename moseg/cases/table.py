"""The table of cases, as people and spreadsheets save it."""

from pathlib import Path

from core.app.errors import InputError
from moseg.cases.case import Case, Cases, MaskFile, as_path, split_structures
from moseg.cases.columns import NOTHING, channel_name, find_columns, is_header
from moseg.io.spreadsheet import Rows, read_sheets


def read_table(path: Path) -> Cases:
    """Columns `case`, `image` (more channels in `image_*`), optionally `patient`, and one for each observer."""
    header, rows = _header_and_rows(path)
    columns = find_columns(path, header, [row for _, row in rows])

    def mask(cell: str) -> MaskFile | None:
        file, structures = split_structures(cell, path.parent)
        return None if cell.casefold() in NOTHING else MaskFile(as_path(file, path.parent), structures)

    cases = []
    faults = []
    needed = [k for k in (columns.case, columns.patient, *columns.channels) if k is not None]
    for line, row in rows:
        empty = [header[k] for k in needed if not row[k]]
        if not columns.channels:
            empty.append("image")
        if empty:
            faults.append(f"{path}, line {line}: {empty[0]!r} is empty. Fill it in or remove the row.")
            continue
        images = tuple(as_path(row[k], path.parent) for k in columns.channels)
        masks = tuple(mask(row[k]) for k in columns.observers)
        cases.append(Case(row[columns.case], images, masks, None if columns.patient is None else row[columns.patient]))
    if faults or not cases:
        raise InputError("\n".join(faults) or f"{path} has a header but no cases. Add a row for each scan.")
    observers = tuple(header[k] for k in columns.observers)
    return Cases(observers, tuple(channel_name(header[k]) for k in columns.channels), cases, columns.notes)


def _header_and_rows(path: Path) -> tuple[list[str], Rows]:
    """The header, wherever it stands, and the rows under it, all of one length."""
    tables = {}
    for title, rows in read_sheets(path):
        if (start := next((k for k, (_, row) in enumerate(rows) if is_header(row)), None)) is not None:
            tables[title] = rows[start:]
            if not title:
                break
    if not tables:
        raise InputError(f"{path} has no header with the columns case and image. Start it with: case,image,NAME1,NAME2")
    if len(tables) > 1:
        raise InputError(f"{path} has cases on several sheets ({', '.join(tables)}). Save the one you mean by itself.")
    (rows,) = tables.values()
    width = max(len(row) for _, row in rows)
    (_, header), *body = ((line, row + [""] * (width - len(row))) for line, row in rows)
    return header, [(line, row) for line, row in body if any(row) and row != header]

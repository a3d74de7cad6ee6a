"""The table of cases, as people and spreadsheets save it."""

import csv
import io
import os
import re
from pathlib import Path

from core.app.errors import InputError
from moseg.cases.case import Case, Cases, MaskFile, split_structures
from moseg.io.suffixes import SUFFIXES

MAX_BYTES = 10_000_000
_NOTHING = {"", "-", "na", "n/a", "#n/a", "none", "null", "nan"}
_CHANNEL = re.compile(r"image([ _-].+|\d+)?")


def read_table(path: Path) -> Cases:
    """Columns `case`, `image` (more channels in `image_*`), optionally `patient`, and one for each observer."""
    header, rows = _rows(path)
    keys = [name.casefold() for name in header]
    if repeated := sorted({key for key in keys if key and keys.count(key) > 1}):
        raise InputError(f"{path}: the column {repeated[0]!r} appears twice. Give each column its own name.")

    def located(cell: str) -> Path:
        return path.parent / Path(cell).expanduser() if cell.startswith("~/") else path.parent / cell

    def names_file(cell: str) -> bool:
        return bool(cell) and (
            any(suffix in cell.lower() for suffix in SUFFIXES) or os.path.lexists(located(split_structures(cell)[0]))
        )

    def mask(cell: str) -> MaskFile | None:
        file, structures = split_structures(cell)
        return None if cell.casefold() in _NOTHING else MaskFile(located(file), structures)

    rest = [k for k, key in enumerate(keys) if key not in ("case", "patient")]
    for _, row in rows:
        for k in rest:
            row[k] = row[k].replace("\\", "/")
    files = [k for k in rest if keys[k] == "image" or any(names_file(row[k]) for _, row in rows)]
    if nameless := [k for k in files if not keys[k]]:
        raise InputError(f"{path}: column {nameless[0] + 1} lists files but has no header. Name it after its observer.")
    channels = [k for k in files if _CHANNEL.fullmatch(keys[k])]
    observers = [k for k in files if k not in channels]
    notes = [
        f"{path}: the column {header[k]!r} names no files and is ignored." for k in rest if keys[k] and k not in files
    ]

    cases, faults = [], []
    for line, row in rows:
        needed = [k for k, key in enumerate(keys) if key in ("case", "patient") or k in channels]
        if not channels or not all(row[k] for k in needed):
            empty = next((header[k] for k in needed if not row[k]), "image")
            faults.append(f"{path}, line {line}: {empty!r} is empty. Fill it in or remove the row.")
            continue
        patient = row[keys.index("patient")] if "patient" in keys else None
        images, masks = tuple(located(row[k]) for k in channels), tuple(mask(row[k]) for k in observers)
        cases.append(Case(row[keys.index("case")], images, masks, patient))
    if faults or not cases:
        raise InputError("\n".join(faults) or f"{path} has a header but no cases. Add a row for each scan.")
    return Cases(tuple(header[k] for k in observers), cases, notes)


def _rows(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, wherever it stands, and the numbered rows under it, all of one length."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB. Give the table of cases, not a scan.")
        text = path.read_text(encoding="utf-8-sig")
        for delimiter in ",;\t|":
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
            for k, (_, header) in enumerate(rows):
                keys = [cell.casefold() for cell in header]
                if "case" in keys and any(map(_CHANNEL.fullmatch, keys)):
                    body = [(line, row) for line, row in rows[k + 1 :] if any(row) and row != header]
                    width = max(len(row) for _, row in rows[k:])
                    return _padded(header, width), [(line, _padded(row, width)) for line, row in body]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a CSV table, or --images and --observers.") from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f'{path} is not UTF-8 text. In Excel, save it as "CSV UTF-8".') from error
    raise InputError(f"{path} has no header with the columns case and image. Start it with: case,image,NAME1,NAME2")


def _padded(row: list[str], width: int) -> list[str]:
    return row + [""] * (width - len(row))

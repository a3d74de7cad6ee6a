"""Another tool's masks, as further columns of the cases."""

import re
from dataclasses import replace
from pathlib import Path

from core.app.errors import InputError
from moseg.cases.case import Cases, MaskFile, split_structures
from moseg.cases.patterns import assign, entries, expand, is_pattern
from moseg.io.suffixes import SUFFIXES, stem
from moseg.settings import MAX_P

_NAMED = 3  # cases in a message


def with_predictions(cases: Cases, place: Path) -> Cases:
    """`place` is a folder with a file for each case, or with numbered ones in a folder for each; or a pattern.

    In a pattern, {mask} stands for what tells a case's several masks apart.
    """
    text, structures = split_structures(place.as_posix())
    if not is_pattern(text) and not Path(text).is_dir():
        raise InputError(f"{place} is neither a run nor a folder of masks. Check the path.")
    columns = _columns(text)
    if len(columns) > MAX_P:
        raise InputError(f"{place} has {len(columns)} masks for a case, and the limit is {MAX_P}. Give fewer.")
    outlined = [case for case in cases.cases if any(case.masks)]
    names = [case.name for case in outlined]
    notes = list(cases.notes)
    found = [assign(column, [{"case": name} for name in names], names, notes) for column in columns.values()]
    if lacking := [name for k, name in enumerate(names) if not all(k in files for files in found)]:
        raise InputError(
            f"{place} lacks a mask for {len(lacking)} of the cases, such as {', '.join(lacking[:_NAMED])}. "
            "Add them, empty if the tool found nothing, or take those cases off the list."
        )
    rows = [
        replace(case, masks=(*case.masks, *(MaskFile(files[k], structures) for files in found)))
        for k, case in enumerate(outlined)
    ]
    return replace(cases, observers=(*cases.observers, *columns), cases=rows, notes=notes)


def _columns(place: str) -> dict[str, str]:
    """A name and a place for each of a case's masks."""
    if not is_pattern(place):
        files = [file for folder in entries(Path(place)) if folder.is_dir() for file in entries(folder)]
        numbered = [file for file in files if stem(file) == "1" and file.name.lower().endswith(SUFFIXES)]
        if not numbered:
            return {"given mask": place}
        place = f"{place}/{{case}}/{{mask}}{numbered[0].name.removeprefix('1')}"
        masks = {values["mask"] for values, _ in expand(place) if values["mask"].isdecimal()}
    elif "{mask}" in place:
        masks = {values["mask"] for values, _ in expand(place)}
    else:
        return {"given mask": place}
    in_order = sorted(masks, key=lambda mask: re.sub(r"\d+", lambda digits: digits[0].zfill(9), mask))
    return {f"given mask {mask}": place.replace("{mask}", mask) for mask in in_order} or {"given mask": place}

"""Everything that a command accepts as its cases."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from core.app.errors import InputError
from core.app.files import Place, as_paths
from moseg.cases.case import Case, Cases
from moseg.cases.patterns import entries, is_pattern, match_cases
from moseg.cases.table import read_table
from moseg.io.dicom import holds_series
from moseg.io.suffixes import stem

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


def find_cases(
    table: Place | None = None, *, images: Place | Sequence[Place] = (), observers: Sequence[Place] = ()
) -> Cases:
    """Cases with masks: from a table, or from a folder or pattern for the scans and one for each observer."""
    if table is not None and not images and not observers:
        return read_table(Path(table))
    if table is None and images and observers:
        return match_cases(*([path.as_posix() for path in as_paths(places)] for places in (images, observers)))
    raise InputError("Give either a table of cases, or both --images and --observers.")


def find_scans(inputs: Place | Sequence[Place]) -> list[Case]:
    """Cases to predict: scans, DICOM series, folders of either, patterns and tables."""
    named: list[Case] = []
    paths: list[Path] = []
    for path in as_paths(inputs):
        if is_pattern(str(path)):
            named += match_cases([str(path)]).cases
        elif path.suffix.lower() in _TABLE_SUFFIXES:
            named += read_table(path).cases
        elif path.is_dir() and not holds_series(path):
            if not (inside := entries(path)):
                raise InputError(f"{path} holds no scans. Check the folder.")
            paths += inside
        else:
            paths.append(path)
    loose = [Case(stem(path.resolve() if path.is_dir() else path), (path,)) for path in paths]
    counts = Counter(case.name for case in loose)
    # Where every scan is called image.png, its folder is the case.
    return named + [replace(c, name=c.images[0].absolute().parent.name) if counts[c.name] > 1 else c for c in loose]


def name_problems(cases: Sequence[Case]) -> list[str]:
    """Each case's name becomes a folder, on any operating system."""
    counts = Counter(case.name.casefold() for case in cases)
    problems = [
        f"{name}: {n} cases have this name. Give each its own, in a table." for name, n in counts.items() if n > 1
    ]
    return problems + [
        f"{case.name}: a case's name must be able to name a folder. Shorten it, and remove slashes and leading dots."
        for case in cases
        if re.search(r"^\.|[/\\\x00-\x1f]", case.name) or len(case.name.encode()) > 200
    ]

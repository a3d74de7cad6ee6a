"""Everything that a command accepts as its cases."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from core.app.errors import InputError
from core.app.files import Place, as_paths, is_portable_name, visible_files
from moseg.cases.case import Case, Cases
from moseg.cases.datasets import DESCRIPTION, by_channel_number, is_dataset, read_dataset_cases, read_dataset_scans
from moseg.cases.matching import match_channels
from moseg.cases.patterns import entries, is_pattern, match_cases
from moseg.cases.table import read_table
from moseg.io.dicom.files import is_dicom, is_scan, read_dataset
from moseg.io.dicom.frames import frames_of
from moseg.io.scans import opening
from moseg.io.suffixes import DICOM_SUFFIXES, stem
from moseg.settings import TABLE_SUFFIXES


def find_cases(
    table: Place | None = None,
    *,
    images: Place | Sequence[Place] = (),
    observers: Sequence[Place] = (),
    for_scoring: bool = False,
) -> Cases:
    """Cases with masks: from a table or a data set's folder, or from places for the scans and for each observer."""
    if table is not None and not images and not observers:
        if is_dataset(Path(table)):
            return read_dataset_cases(Path(table), for_scoring)
        if Path(table).is_dir():
            raise InputError(f"{table} is a folder with no {DESCRIPTION}. Give a table, or --images and --observers.")
        return read_table(Path(table))
    if table is None and images and observers:
        return match_cases(_patterns(images), _patterns(observers))
    raise InputError("Give either a table of cases, or both --images and --observers.")


def _patterns(places: Place | Sequence[Place]) -> list[str]:
    return [path.as_posix() for path in as_paths(places)]


def find_scans(
    inputs: Place | Sequence[Place], channels: tuple[str, ...] = (), images: Place | Sequence[Place] = ()
) -> Cases:
    """Cases to predict: scans, DICOM series, folders of either, and all that `find_cases` takes.

    `channels` are the run's.
    """
    listed = [match_cases(_patterns(images))] if images else []
    paths: list[Path] = []
    notes: list[str] = []
    for path in as_paths(inputs):
        if is_pattern(str(path)):
            listed.append(match_cases([str(path)]))
        elif path.suffix.lower() in TABLE_SUFFIXES:
            listed.append(replace(read_table(path), notes=[]))
        elif is_dataset(path):
            listed.append(read_dataset_scans(path))
        elif path.is_dir():
            paths += _scans_in(path, notes)
        else:
            paths.append(path)
    listed = [match_channels(cases, channels) for cases in listed]
    named = [case for cases in listed for case in cases.cases]
    notes += [note for cases in listed for note in cases.notes]
    # With one channel, a_0000 and a_0001 are two scans, and a_0000 keeps its name.
    if len(channels) > 1 and paths and (numbered := by_channel_number(paths)):
        return Cases((), channels, named + [Case(name, files) for name, files in numbered.items()], notes)
    loose = [Case(stem(path.resolve() if path.is_dir() else path), (path,)) for path in paths]
    counts = Counter(case.name for case in loose)
    # Where every scan is called image.png, its folder is the case.
    loose = [replace(c, name=c.images[0].absolute().parent.name) if counts[c.name] > 1 else c for c in loose]
    return Cases((), channels, named + loose, notes)


def _scans_in(folder: Path, notes: list[str]) -> list[Path]:
    """The folder itself if it is a DICOM series, else each scan in it."""
    with opening(folder):
        headers = {file: read_dataset(file, pixels=False) for file in visible_files(folder) if is_dicom(file)}
        images = {file: header for file, header in headers.items() if is_scan(header)}
        positioned = [file for file, header in images.items() if frames_of(file, header)[0].is_positioned]
    others = [path for path in entries(folder) if path not in headers]
    sizes = Counter(images[file].get("SeriesInstanceUID") for file in positioned)
    slices = {file for file in positioned if sizes[images[file].get("SeriesInstanceUID")] > 1}
    if len(slices) > len(others) or (len(images) == 1 and not others):
        if ignored := [path for path in others if not path.name.lower().endswith(DICOM_SUFFIXES)]:
            notes.append(f"{folder} is read as a DICOM series. {len(ignored)} more are ignored: {ignored[0].name}, ...")
        return [folder]
    found = sorted([*others, *(file for file in images if file not in slices)])
    if slices:
        found.append(folder)
    if not found:
        raise InputError(f"{folder} holds no scans. Check the folder.")
    return found


def name_problems(cases: Sequence[Case]) -> list[str]:
    """Each case's name becomes a folder, on any operating system."""
    counts = Counter(case.name.casefold() for case in cases)
    problems = [
        f"{name}: {n} cases have this name. Give each its own, in a table." for name, n in counts.items() if n > 1
    ]
    return problems + [
        f"{case.name}: a case's name must be able to name a folder, on Windows too. Give a short one that is not "
        'reserved as CON is, with none of <>:"/\\|?* and no dot at either end.'
        for case in cases
        if not is_portable_name(case.name)
    ]

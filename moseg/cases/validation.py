"""Opens every case once, to find all that is wrong and to gather what planning needs."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from core.app.errors import InputError
from core.app.progress import Listener, each, silent
from moseg.cases.case import Case, Cases
from moseg.cases.identity import digest, group_cases, stored_name
from moseg.cases.labels import MaskFacts, backgrounds, label_values, to_classes
from moseg.cases.sources import name_problems
from moseg.io.masks import read_mask
from moseg.io.scans import read_scan
from moseg.io.volume import Volume
from moseg.settings import MAX_OBSERVERS, Reading

Fits = Callable[[Volume, Path], None]


@dataclass
class Entry:
    """A case that can be used."""

    case: Case
    name: str  # safe to store: never a DICOM identifier
    patient: str | None
    digest: str  # of the voxels
    voxels: int
    channels: int
    is_picture: bool
    masks: list[MaskFacts]
    backgrounds: list[int] = field(default_factory=list)
    group: int = 0  # cases of one patient, or with one scan, share it


@dataclass(frozen=True)
class Outlined:
    name: str
    scan: Volume
    masks: np.ndarray  # (observers, x, y, z) classes


@dataclass(frozen=True)
class Dataset:
    """`problems` stop a run; `notes` say what was noticed and handled."""

    observers: tuple[str, ...]
    reading: Reading
    entries: list[Entry]
    labels: tuple[int, ...]
    problems: list[str]
    notes: list[str]
    storable_notes: list[str]  # the notes that name no file and no patient

    def require_sound(self) -> None:
        if self.problems:
            count = len(self.problems)
            raise InputError(
                f"{count} problem{'s' * (count > 1)} in the cases:\n" + "\n".join(f"- {p}" for p in self.problems)
            )

    def load(self, entry: Entry) -> Outlined:
        scan = read_scan(entry.case.images)
        stored = [
            read_mask(file.path, scan, file.structures or self.reading.structures) for file in entry.case.masks if file
        ]
        masks = [
            to_classes(mask.voxels, empty, self.labels) for mask, empty in zip(stored, entry.backgrounds, strict=True)
        ]
        return Outlined(entry.name, scan, np.stack(masks))


def validate(
    cases: Cases,
    reading: Reading,
    listener: Listener = silent,
    labels: tuple[int, ...] | None = None,
    require_fits: Fits = lambda scan, path: None,
) -> Dataset:
    """`labels` and `require_fits` are those of a trained run, if the cases are for scoring it."""
    if not 1 <= len(cases.observers) <= MAX_OBSERVERS:
        raise InputError(
            f"Found masks of {len(cases.observers)} observers. Give from 1 to {MAX_OBSERVERS}, each in a column."
        )
    problems, notes, entries = name_problems(cases.cases), [], []
    for entry, own_problems, own_notes in each(
        lambda case: _inspect(case, cases.observers, reading, require_fits), cases.cases, listener, "Checking"
    ):
        entries += [entry] if entry else []
        problems += own_problems
        notes += own_notes
    if entries:
        labels = _settle_labels(entries, cases.observers, reading, labels, problems, notes)
        problems += _channel_problems(entries)
        groups, copies = group_cases([entry.digest for entry in entries], [entry.patient for entry in entries])
        for entry, group in zip(entries, groups, strict=True):
            entry.group = group
        for members in copies:
            notes.append(f"{', '.join(entries[k].name for k in members)} have the same scan, and are never split up.")
    elif not problems:
        problems.append("No case has a mask from every observer. Leave out the observer who has none.")
    if len(cases.observers) == 1:
        notes.append("There is one observer, so there is no range to learn: the run gives one mask.")
    aliases = [
        f"{e.case.name} names its patient, so reports call it {e.name}." for e in entries if e.name != e.case.name
    ]
    return Dataset(cases.observers, reading, entries, labels or (1,), problems, cases.notes + aliases + notes, notes)


def _inspect(
    case: Case, observers: tuple[str, ...], reading: Reading, require_fits: Fits
) -> tuple[Entry | None, list[str], list[str]]:
    try:
        scan = read_scan(case.images)
        require_fits(scan, case.images[0])
    except InputError as error:
        lost = [
            f"{case.name}: {file}: there is no such file. Correct the path."
            for file in case.masks
            if file and not file.path.exists()
        ]
        return None, [f"{case.name}: {error}", *lost], []
    name, problems, notes, masks = stored_name(case, scan), [], [], []
    if scan.data.dtype.kind == "f" and (bad := np.count_nonzero(~np.isfinite(scan.data))):
        notes.append(f"{name}: {bad:,} voxels of the scan are NaN or infinite; they are given its lowest value.")
    for observer, file in zip(observers, case.masks, strict=True):
        if file is None:
            notes.append(f"{name}: {observer} did not outline this case, so it is left out.")
        elif file.path.resolve() in [path.resolve() for path in case.images]:
            problems.append(f"{case.name}, {observer}: {file} is the scan itself, not a mask. Name the mask's file.")
        else:
            try:
                mask = read_mask(file.path, scan, file.structures or reading.structures)
                masks.append(MaskFacts(mask.values, mask.light_border))
            except InputError as error:
                problems.append(f"{case.name}, {observer}: {error}")
    if len(masks) < len(observers):
        return None, problems, notes
    patient = case.patient or next(iter(scan.identifiers), None) or None
    return (
        Entry(case, name, patient, digest(scan), scan.data[0].size, len(scan.data), scan.affine is None, masks),
        problems,
        notes,
    )


def _settle_labels(
    entries: list[Entry],
    observers: tuple[str, ...],
    reading: Reading,
    known: tuple[int, ...] | None,
    problems: list[str],
    notes: list[str],
) -> tuple[int, ...]:
    marked: dict[str, list[set[int]]] = {}
    for k, observer in enumerate(observers):
        masks = [entry.masks[k] for entry in entries]
        found = backgrounds(masks, reading.object)
        if None in found:
            problems.append(
                f"{observer}: black and white share the borders of the masks, such as "
                f"{entries[found.index(None)].case.masks[k]}, "
                "so either could be the object. Say which with --object light or --object dark."
            )
        for entry, background in zip(entries, found, strict=True):
            entry.backgrounds.append(background or 0)
        inverted = sum(
            bool(value) and value >= mask.values[-1] for mask, value in zip(masks, found, strict=True) if value
        )
        if inverted and reading.object == "auto":
            notes.append(
                f"{observer}: {inverted} masks are read as a dark object on white. "
                "If that is wrong, use --object light."
            )
        marked[observer] = [set(mask.values) - {value or 0} for mask, value in zip(masks, found, strict=True)]
        if empty := sum(not values for values in marked[observer]):
            notes.append(f"{observer}: {empty} of {len(masks)} masks are empty.")

    labels, disagreements = label_values(marked)
    if known is None:
        problems += disagreements
        return labels
    used = {value for masks in marked.values() for values in masks for value in values}
    if labels != (1,) if len(known) == 1 else not used <= set(known):
        problems.append(f"The masks hold the labels {sorted(used)} but the run learnt {list(known)}. Renumber them.")
    return known


def _channel_problems(entries: list[Entry]) -> list[str]:
    if all(entry.is_picture and entry.channels in (1, 3) and len(entry.case.images) == 1 for entry in entries):
        return []  # grey pictures among coloured ones are given three equal channels
    usual = Counter((entry.channels, entry.is_picture) for entry in entries).most_common(1)[0][0]
    kinds = ("scan with geometry", "picture")
    return [
        f"{e.case.name}: {e.case.images[0]} is a {e.channels}-channel {kinds[e.is_picture]}, but most cases are a "
        f"{usual[0]}-channel {kinds[usual[1]]}. Export all cases alike."
        for e in entries
        if (e.channels, e.is_picture) != usual
    ]

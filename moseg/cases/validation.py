"""Opens every case once, to find all that is wrong and to decide what the masks mean."""

from dataclasses import dataclass

import numpy as np

from core.app.errors import InputError
from core.app.progress import Listener, each, silent
from moseg.cases.aliases import stored_names
from moseg.cases.case import Cases
from moseg.cases.consistency import channel_problems, lost_headers, misplaced_masks, swapped_labels
from moseg.cases.entry import Entry, Fits, inspect
from moseg.cases.groups import group_cases
from moseg.cases.labelling import decide_labels
from moseg.cases.legend import Legend
from moseg.cases.sources import name_problems
from moseg.io.scans import read_scan
from moseg.io.volume import Volume
from moseg.settings import MAX_OBSERVERS, Reading

_ALIASES_SHOWN = 3


@dataclass(frozen=True)
class Outlined:
    name: str
    scan: Volume
    masks: np.ndarray  # (observers, x, y, z) classes


@dataclass(frozen=True)
class Dataset:
    """`problems` stop a run; `notes` say what was noticed and handled."""

    observers: tuple[str, ...]
    channels: tuple[str, ...]
    reading: Reading
    entries: list[Entry]
    legend: Legend
    problems: list[str]
    notes: list[str]
    storable_notes: list[str]  # the notes that name no file and no patient

    @property
    def may_be_shown(self) -> bool:
        """Whether a report may hold pictures: no scan says that it has the patient's details in its pixels."""
        return not any(entry.burnt_in_text for entry in self.entries)

    def require_sound(self) -> None:
        if self.problems:
            count = len(self.problems)
            raise InputError(
                f"{count} problem{'s' * (count > 1)} in the cases:\n" + "\n".join(f"- {p}" for p in self.problems)
            )

    def load(self, entry: Entry) -> Outlined:
        scan = read_scan(entry.case.images)
        return Outlined(entry.name, scan, np.stack([outline.read(scan) for outline in entry.outlines]))


def validate(
    cases: Cases,
    reading: Reading,
    listener: Listener = silent,
    *,
    legend: Legend | None = None,
    require_fits: Fits = lambda scan, path: None,
    for_run_folder: bool = False,
) -> Dataset:
    """`legend` and `require_fits` are those of a trained run, if the cases are for scoring it."""
    observers = cases.observers
    if not 1 <= len(observers) <= MAX_OBSERVERS:
        raise InputError(
            f"Found masks of {len(observers)} observers. Give from 1 to {MAX_OBSERVERS}, each in a column."
        )
    inspections = list(
        each(lambda case: inspect(case, observers, reading.structures, require_fits), cases.cases, listener, "Checking")
    )
    names = stored_names(cases.cases, [found.identity for found in inspections], cautious=for_run_folder)
    problems, notes, entries = name_problems(cases.cases), [], []
    for name, found in zip(names, inspections, strict=True):
        problems += found.problems
        notes += [f"{name}: {note}" for note in found.notes]
        if found.entry:
            found.entry.name = name
            entries.append(found.entry)

    if entries:
        notes += _group(entries)
        is_new = legend is None
        legend, remarks = decide_labels(entries, observers, reading, legend)
        notes += remarks.notes
        problems += remarks.problems or swapped_labels(entries, observers, legend.labels)
        problems += misplaced_masks(entries)
        if is_new:  # a trained run checks its new scans itself
            problems += channel_problems(entries, cases.channels) + lost_headers(entries)
    elif not problems:
        problems.append("No case has a mask from every observer. Leave out the observer who has none.")
    if len(observers) == 1:
        notes.append("There is one observer, so there is no range to learn: the run gives one mask.")
    if any(entry.burnt_in_text for entry in entries):
        notes.append("Some scans say that they have the patient's details in their pixels, so none is shown.")
    if aliases := _alias_notes(cases, names):
        notes.append("Where a case's name could identify its patient, the N-th case of the list is called case-N.")
    return Dataset(
        observers, cases.channels, reading, entries, legend or Legend(), problems, cases.notes + notes + aliases, notes
    )


def _group(entries: list[Entry]) -> list[str]:
    groups, copies = group_cases([entry.digest for entry in entries], [entry.patient for entry in entries])
    for entry, group in zip(entries, groups, strict=True):
        entry.group = group
    return [
        f"{', '.join(entries[k].name for k in same)} have the same scan, and are never split up." for same in copies
    ]


def _alias_notes(cases: Cases, names: list[str]) -> list[str]:
    changed = [f"{case.name} is {name}" for case, name in zip(cases.cases, names, strict=True) if case.name != name]
    if not changed:
        return []
    shown = ", ".join(changed[:_ALIASES_SHOWN]) + (", and so on" if len(changed) > _ALIASES_SHOWN else "")
    return [f"In what is stored, {shown}."]

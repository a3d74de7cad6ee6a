"""Opens every case once, to find all that is wrong and to decide what the masks mean."""

from dataclasses import dataclass, replace

import numpy as np

from core.app.errors import InputError
from core.app.progress import Listener, each, silent
from core.app.words import count_of
from moseg.cases.aliases import stored_names
from moseg.cases.case import Cases
from moseg.cases.consistency import channel_problems, lost_headers, misplaced_masks, swapped_labels
from moseg.cases.entry import Entry, Fits, Outline, inspect
from moseg.cases.groups import group_cases
from moseg.cases.labelling import decide_labels
from moseg.cases.legend import Legend
from moseg.cases.ranks import places, rank_names
from moseg.cases.sources import name_problems
from moseg.io.scans import read_scan
from moseg.io.volume import Volume
from moseg.settings import MAX_OBSERVERS, Reading

_ALIASES_SHOWN = 3


@dataclass(frozen=True)
class Outlined:
    name: str
    scan: Volume
    masks: np.ndarray  # (observers, x, y, z) classes; 0 throughout for an observer who did not outline the case
    outlined: np.ndarray  # (observers,)

    @property
    def outlines(self) -> list[np.ndarray]:
        """The masks that are there."""
        return [mask for mask, outlined in zip(self.masks, self.outlined, strict=True) if outlined]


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
    ranks: int = 0  # so many of the first observers are anonymous, and their masks are sorted by size

    def outlined(self, entry: Entry) -> np.ndarray:
        """Which of the observers have a mask of it."""
        raters = sum(k < self.ranks for k in entry.outlines)
        named = [k for k in entry.outlines if k >= self.ranks]
        return np.isin(range(len(self.observers)), [*places(raters, self.ranks), *named])

    @property
    def may_be_shown(self) -> bool:
        """Whether a report may hold pictures: no scan says that it has the patient's details in its pixels."""
        return not any(entry.burnt_in_text for entry in self.entries)

    def require_sound(self) -> None:
        if self.problems:
            listed = "\n".join(f"- {problem}" for problem in self.problems)
            raise InputError(f"{count_of(len(self.problems), 'problem')} in the cases:\n{listed}")

    def load(self, entry: Entry) -> Outlined:
        scan = read_scan(entry.case.images)
        masks = np.zeros((len(self.observers), *scan.shape), np.uint8)
        read = [outline.read(scan) for outline in entry.outlines.values()]
        raters = sum(k < self.ranks for k in entry.outlines)
        outlined = self.outlined(entry)
        masks[outlined] = sorted(read[:raters], key=np.count_nonzero) + read[raters:]
        return Outlined(entry.name, scan, masks, outlined)


def validate(
    cases: Cases,
    reading: Reading,
    listener: Listener = silent,
    *,
    legend: Legend | None = None,
    require_fits: Fits = lambda scan, path: None,
    for_run_folder: bool = False,
    anonymous: bool = False,
    tool_masks: int = 0,
) -> Dataset:
    """Check the cases.

    Args:
        legend, require_fits: those of a trained run, if the cases are for scoring or continuing it.
        anonymous: the columns are no persons.
        tool_masks: so many of the last columns are a program's masks, which are read as the observers' are.
    """
    observers = cases.observers
    people = len(cases.observers) - tool_masks
    raters = max(sum(map(bool, case.masks[:people])) for case in cases.cases)
    if not 1 <= (raters if anonymous else people) <= MAX_OBSERVERS:
        raise InputError(f"Found masks of {people} observers. Give from 1 to {MAX_OBSERVERS}, each in a column.")
    inspections = list(
        each(lambda case: inspect(case, observers, reading.structures, require_fits), cases.cases, listener, "Checking")
    )
    names = stored_names(cases.cases, [found.identity for found in inspections], cautious=for_run_folder)
    problems = name_problems(cases.cases)
    notes = []
    entries = []
    for name, found in zip(names, inspections, strict=True):
        problems += found.problems
        notes += [f"{name}: {note}" for note in found.notes]
        if found.entry:
            found.entry.name = name
            entries.append(found.entry)

    is_new = legend is None
    if entries:
        notes += _group(entries)
        legend, remarks = decide_labels(entries, observers, reading, legend)
        legend = _named(legend, cases.label_names, reading) if is_new else legend
        notes += remarks.notes + _describe_labels(legend)
        problems += remarks.problems or swapped_labels(entries, observers, legend.labels)
        problems += misplaced_masks(entries)
        if is_new:  # a trained run checks its new scans itself
            problems += channel_problems(entries, cases.channels) + lost_headers(entries)
    elif not problems:
        problems.append("No case has a mask. Name each mask's file in its observer's column.")
    if for_run_folder and is_new and not anonymous and not problems:
        drew = {k for entry in entries for k in entry.outlines}
        problems += [
            f"{name} has outlined no case. Leave them out." for k, name in enumerate(observers) if k not in drew
        ]
    if not anonymous:
        notes += _pattern_notes(entries, observers[:people])
    if len(observers) == 1 and for_run_folder:
        notes.append("There is one observer, so there is no range to learn: the run gives one mask.")
    if any(entry.burnt_in_text for entry in entries):
        notes.append("Some scans say that they have the patient's details in their pixels, so none is shown.")
    if aliases := _alias_notes(cases, names):
        notes.append("Where a case's name could identify its patient, the N-th case of the list is called case-N.")
    if anonymous:
        observers = rank_names(raters) + observers[people:]
        for entry in entries:
            entry.outlines = _packed(entry.outlines, people, raters)
    return Dataset(
        observers=observers,
        channels=cases.channels,
        reading=reading,
        entries=entries,
        legend=legend or Legend(),
        problems=problems,
        notes=cases.notes + notes + aliases,
        storable_notes=notes,
        ranks=raters if anonymous else 0,
    )


def _packed(outlines: dict[int, Outline], columns: int, ranks: int) -> dict[int, Outline]:
    """The raters' outlines in the first of `ranks` places, where they had so many `columns`."""
    raters = [outline for k, outline in outlines.items() if k < columns]
    return dict(enumerate(raters)) | {k - columns + ranks: outline for k, outline in outlines.items() if k >= columns}


def _named(legend: Legend, names: dict[int, str], reading: Reading) -> Legend:
    """Chosen values become the labels 1, 2, ..., and a lone one is 1 whatever its value."""
    if chosen := [int(value) for value in reading.structures if value.strip().isdecimal()]:
        names = {label: names.get(value, "") for label, value in enumerate(chosen, 1)}
    elif len(names) == len(legend.labels) == 1:
        names = dict(zip(legend.labels, names.values(), strict=True))
    return replace(legend, names=tuple(names.get(label, "") for label in legend.labels))


def _describe_labels(legend: Legend) -> list[str]:
    return [f"The masks hold {len(legend.labels)} labels: {legend.describe()}."] if len(legend.labels) > 1 else []


def _pattern_notes(entries: list[Entry], observers: tuple[str, ...]) -> list[str]:
    counts = {name: sum(k in entry.outlines for entry in entries) for k, name in enumerate(observers)}
    if min(counts.values()) == len(entries):
        return []
    listed = ", ".join(f"{name} {count}" for name, count in counts.items())
    return [f"Not everybody outlined every case. All {len(entries)} are used, with these outlines: {listed}."]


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

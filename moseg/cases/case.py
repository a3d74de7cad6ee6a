"""Cases as the user names them, before any scan is opened."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from core.app.errors import InputError
from moseg.io.suffixes import SUFFIXES


@dataclass(frozen=True)
class MaskFile:
    path: Path
    structures: tuple[str, ...] = ()  # chosen for this file alone, as in file.dcm#Name

    def __str__(self) -> str:
        return str(self.path)


@dataclass(frozen=True)
class Case:
    name: str
    images: tuple[Path, ...]  # one file or DICOM folder for each group of channels
    masks: tuple[MaskFile | None, ...] = ()  # None where the observer did not outline the case
    patient: str | None = None


@dataclass(frozen=True)
class Cases:
    observers: tuple[str, ...]
    cases: list[Case]
    notes: list[str] = field(default_factory=list)

    def in_order_of(self, observers: tuple[str, ...]) -> "Cases":
        """With the masks in a run's order: by name if the names are the same, else as they stand."""
        if len(observers) != len(self.observers):
            raise InputError(
                f"The run has the observers {', '.join(observers)}, but the cases have "
                f"{', '.join(self.observers) or 'none'}. Give one column or folder for each of the run's."
            )
        if set(observers) != set(self.observers):
            note = f"{', '.join(self.observers)} are taken to be the run's {', '.join(observers)}, in that order."
            return Cases(observers, self.cases, [*self.notes, note])
        order = [self.observers.index(name) for name in observers]
        return Cases(
            observers, [replace(case, masks=tuple(case.masks[k] for k in order)) for case in self.cases], self.notes
        )


def split_structures(text: str) -> tuple[str, tuple[str, ...]]:
    """`file#A#B` as the file and the structures' names. A # before the last folder is part of the path."""
    folder, slash, name = text.rpartition("/")
    file, *structures = name.split("#")
    # In scan#2.png the # is part of the name.
    if structures and structures[-1].lower().endswith(SUFFIXES):
        return text, ()
    return folder + slash + file, tuple(structures)

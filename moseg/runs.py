"""The run folder. It refers to nothing outside itself, so it can be moved."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from core.app.errors import InputError
from core.app.files import Place
from core.app.records import read_record, read_tensors, reading, write_record
from moseg.cases.entry import Entry
from moseg.cases.legend import Legend
from moseg.cases.pseudonyms import pseudonyms
from moseg.networks.network import Network
from moseg.planning.domain import Domain
from moseg.planning.plan import Plan
from moseg.settings import Reading, Settings

FORMAT_VERSION = 2
_NOBODY = "nobody"  # its pseudonym shows whether this machine has the secret that a run was made with


@dataclass(kw_only=True)
class Run:
    folder: Path
    settings: Settings
    reading: Reading
    legend: Legend
    plan: Plan
    domain: Domain | None  # None for a run begun in format 1
    observers: tuple[str, ...]
    channels: tuple[str, ...]  # the name of each image column
    p: int
    synthetic: bool
    may_be_shown: bool  # the report may hold slices of the scans
    notes: tuple[str, ...]
    findings: tuple[str, ...]  # how the observers differ
    validation: tuple[tuple[int, ...], ...]  # each fold's held-out cases
    groups: tuple[int, ...]  # of each case: those of one patient share a number
    salt: str
    seen: tuple[str, ...] = ()  # hashes of the scans' voxels; a run begun in format 1 also has its patients'
    patients: tuple[str, ...] = ()  # pseudonyms
    histories: tuple[dict[str, Any], ...] = ()  # of each finished fold: steps, seconds and curves
    finished: bool = False

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def appearance_file(self) -> Path:
        return self.folder / "appearance.safetensors"

    def weights_file(self, fold: int) -> Path:
        return self.folder / f"fold-{fold + 1}.safetensors"

    def remember(self, entries: Sequence[Entry]) -> None:
        """So that `evaluate` can name the cases that the run has seen."""
        self.seen = tuple(sorted({self._hashed(entry.digest) for entry in entries}))
        if patients := {entry.patient for entry in entries if entry.patient}:
            self.patients = tuple(sorted(set(pseudonyms([_NOBODY, *patients], self.salt).values())))

    def has_seen_scan(self, entry: Entry) -> bool:
        return self._hashed(entry.digest) in self.seen

    def seen_among(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those whose scan or patient it has seen."""
        patients = {entry.patient for entry in entries if entry.patient}
        seen = self._recognised(patients) | {patient for patient in patients if self._hashed(patient) in self.seen}
        return [entry for entry in entries if self.has_seen_scan(entry) or entry.patient in seen]

    @property
    def can_tell_patients(self) -> bool:
        """False away from the account that trained it."""
        return not self.patients or bool(self._recognised({_NOBODY}))

    def _recognised(self, patients: set[str]) -> set[str]:
        if not self.patients or not patients:
            return set()
        own = set(self.patients)
        return {patient for patient, pseudonym in pseudonyms(patients, self.salt).items() if pseudonym in own}

    def _hashed(self, text: str) -> str:
        return hashlib.sha256((self.salt + text.casefold()).encode()).hexdigest()[:16]

    def new_network(self) -> Network:
        return Network(self.plan, self.settings, self.p, len(self.observers))

    def network(self, fold: int, device: torch.device) -> Network:
        network, path = self.new_network(), self.weights_file(fold)
        with reading(path):
            network.load_state_dict(read_tensors(path))
        return network.to(device).eval().requires_grad_(False)

    def require_finished(self) -> None:
        if not self.finished:
            raise InputError(
                f'{self.folder} has not finished training. Continue it with: moseg train --resume "{self.folder}"'
            )

    def save(self) -> None:
        content = asdict(self)
        del content["folder"]
        write_record(self.folder, "moseg", FORMAT_VERSION, content)


def open_run(folder: Place) -> Run:
    with read_record(Path(folder), "moseg", FORMAT_VERSION) as record:
        if record["format_version"] == 1:
            record = _from_format_1(record)
        content = {key: _frozen(value) for key, value in record.items() if not key.startswith("format")}
        parts = {"settings": Settings, "reading": Reading, "legend": Legend, "plan": Plan, "domain": Domain}
        for key, kind in parts.items():
            content[key] = record[key] and kind(**{name: _frozen(value) for name, value in record[key].items()})
        return Run(folder=Path(folder), **content)


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Its networks get their input as they did: a plain z-score, and each header's geometry as it was read then."""
    labels, colours = record["plan"]["labels"], []
    if labels[-1] > 2**16 - 1:  # they were colours, and the masks were written as 1, 2, ...
        colours = [[colour, label] for label, colour in enumerate(labels, 1)]
        labels = [label for _, label in colours]
    plan = record["plan"] | {"labels": labels, "limits": [None] * record["plan"]["channels"], "other_geometry": True}
    legend = {"labels": labels, "colours": colours}
    return record | {"plan": plan, "legend": legend, "domain": None, "channels": [], "may_be_shown": True}


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value

"""The run folder. It refers to nothing outside itself, so it can be moved."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from core.app.errors import InputError
from core.app.files import Place
from core.app.records import read_record, read_tensors, reading, write_record
from moseg.cases.entry import Entry
from moseg.cases.legend import Legend
from moseg.cases.pseudonyms import pseudonyms
from moseg.networks.network import Network
from moseg.networks.weights import load_weights
from moseg.planning.domain import Domain
from moseg.portable.calibration import Calibration
from moseg.portable.plan import Plan
from moseg.settings import Reading, Settings

FORMAT_VERSION = 2
_NOBODY = "nobody"  # its pseudonym shows whether this machine has the secret that a run was made with
_PARTS = {
    "settings": Settings,
    "reading": Reading,
    "legend": Legend,
    "plan": Plan,
    "domain": Domain,
    "calibration": Calibration,
}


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
    findings: tuple[str, ...] = ()  # the report's first lines
    validation: tuple[tuple[int, ...], ...]  # each fold's held-out cases
    groups: tuple[int, ...]  # of each case: those of one patient share a number
    outlined: tuple[tuple[bool, ...], ...]  # for each case and observer
    inherited: tuple[int, ...] = ()  # observers with no outline here, whose way comes from the run that it continues
    continued: bool = False  # it started from another run's weights
    unit: str = ""
    sizes: tuple[tuple[float, ...], ...] = ()  # of each label: the least and the greatest outline, in that unit
    calibration: Calibration | None = None  # None until it is finished, and for one that finished in format 1
    extremes: tuple[int, ...] = ()  # the outputs with the smallest and the largest masks
    salt: str
    unlearnt: tuple[str, ...] = ()  # hashes of the scans that the first fold has not learnt from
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

    @property
    def has_target(self) -> np.ndarray:
        """`(cases, observers)`: which masks the networks learn from."""
        return np.array(self.outlined) | np.isin(range(len(self.observers)), self.inherited)

    def weights_file(self, fold: int) -> Path:
        return self.folder / f"fold-{fold + 1}.safetensors"

    @property
    def identity(self) -> str:
        """Tells it from any other run, also from one that continues it."""
        return hashlib.sha256(repr((self.salt, self.histories)).encode()).hexdigest()[:16]

    def remember(self, entries: Sequence[Entry]) -> None:
        """So that `evaluate` can name the cases that the run has seen, and a continued run can hold others out."""
        self.seen = tuple(sorted({*self.seen, *(self._hashed(entry.digest) for entry in entries)}))
        self.unlearnt = tuple(sorted(self._hashed(entries[k].digest) for k in self.validation[0]))
        if patients := {entry.patient for entry in entries if entry.patient}:
            self.patients = tuple(sorted({*self.patients, *pseudonyms([_NOBODY, *patients], self.salt).values()}))

    def learnt_groups(self, entries: Sequence[Entry]) -> set[int]:
        """Those whose patient the first fold has learnt from."""
        held_out = {entry.group for entry in entries if self._hashed(entry.digest) in self.unlearnt}
        return {entry.group for entry in self.seen_among(entries)} - held_out

    def has_seen_scan(self, digest: str) -> bool:
        return self._hashed(digest) in self.seen

    def seen_among(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those whose scan or patient it has seen."""
        patients = {entry.patient for entry in entries if entry.patient}
        seen = self._recognised(patients) | {patient for patient in patients if self._hashed(patient) in self.seen}
        return [entry for entry in entries if self.has_seen_scan(entry.digest) or entry.patient in seen]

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
        network = self.new_network()
        path = self.weights_file(fold)
        with reading(path):
            load_weights(network, read_tensors(path))
        return network.placed(device).eval().requires_grad_(False)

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
        for key, kind in _PARTS.items():
            content[key] = record[key] and kind(**{name: _frozen(value) for name, value in record[key].items()})
        return Run(folder=Path(folder), **content)


def _from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """Its networks get their input as they did: a plain z-score, and each header's geometry as it was read then."""
    labels = record["plan"]["labels"]
    colours = []
    if labels[-1] > 2**16 - 1:  # they were colours, and the masks were written as 1, 2, ...
        colours = [[colour, label] for label, colour in enumerate(labels, 1)]
        labels = [label for _, label in colours]
    plan = record["plan"] | {"labels": labels, "limits": [None] * record["plan"]["channels"], "other_geometry": True}
    logits = Settings(**record["settings"]).outputs_of_a_head(record["p"]) * len(labels)
    plan["features"] = logits if record["settings"]["network"] == "unet" else plan["filters"][0]
    return record | {
        "plan": plan,
        "legend": {"labels": labels, "colours": colours},
        "domain": None,
        "channels": [],
        "may_be_shown": True,
        "outlined": [[True] * len(record["observers"])] * len(record["groups"]),
        "calibration": None,
    }


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value

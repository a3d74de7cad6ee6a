"""The run folder. It refers to nothing outside itself, so it can be moved."""

import hashlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from core.app.errors import InputError
from core.app.files import Place
from core.app.records import read_record, read_tensors, reading, write_record
from moseg.networks.network import Network
from moseg.planning.plan import Plan
from moseg.settings import Reading, Settings

FORMAT_VERSION = 1


@dataclass
class Run:
    folder: Path
    settings: Settings
    reading: Reading
    plan: Plan
    observers: tuple[str, ...]
    p: int
    synthetic: bool
    notes: tuple[str, ...]
    findings: tuple[str, ...]  # how the observers differ
    validation: tuple[tuple[int, ...], ...]  # each fold's held-out cases
    groups: tuple[int, ...]  # of each case: those of one patient share a number
    salt: str
    seen: tuple[str, ...]  # hashes of the scans and patients, to warn if they are scored later
    histories: tuple[dict[str, Any], ...] = field(default=())  # of each finished fold: steps, seconds and curves
    finished: bool = False

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def weights_file(self, fold: int) -> Path:
        return self.folder / f"fold-{fold + 1}.safetensors"

    def hashed(self, text: str) -> str:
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
        content = {key: _frozen(value) for key, value in record.items() if not key.startswith("format")}
        for key, kind in {"settings": Settings, "reading": Reading, "plan": Plan}.items():
            content[key] = kind(**{name: _frozen(value) for name, value in record[key].items()})
        return Run(Path(folder), **content)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value

"""What an unfinished prediction has done so far, so that the same command can go on with it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from core.app.errors import InputError
from core.app.files import Place, claimed, new_run_folder, write_text
from core.app.records import reading

JOURNAL = ".unfinished"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Done:
    case: str
    scan: str  # a digest of its voxels and their size
    rows: list[list[object]]  # for volumes.csv
    review: dict[str, Any]  # for review.csv


class Journal:
    """One line of JSON for the job, then one for each case, written just before the case's folder appears."""

    def __init__(self, folder: Path, job: dict[str, object], cases: Sequence[str]) -> None:
        self.folder = folder
        self.path = folder / JOURNAL
        self.head = {"format_version": _FORMAT_VERSION, "job": job, "cases": list(cases)}
        self.wanted = list(cases)
        self.done: dict[str, Done] = {}
        if self.path.exists():
            self._read()

    def _read(self) -> None:
        with reading(self.path):
            first, *lines = self.path.read_text(encoding="utf-8").splitlines()
            head = json.loads(first)
            if (head["format_version"], head["job"]) != (_FORMAT_VERSION, self.head["job"]):
                raise InputError(
                    f"{self.folder} holds an unfinished prediction by another run or with other options. "
                    "Repeat that command to finish it, or choose a new folder with -o."
                )
            self.wanted = list(dict.fromkeys([*head["cases"], *self.wanted]))
        for line in lines:
            with suppress(ValueError, TypeError):  # a kill can cut the last line
                done = Done(**json.loads(line))
                if (self.folder / done.case).is_dir():
                    self.done[done.case] = done

    def add(self, done: Done) -> None:
        if not self.path.exists():
            write_text(self.path, json.dumps(self.head))
        with self.path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(asdict(done)))

    def in_order(self) -> list[Done]:
        return [self.done[case] for case in self.wanted if case in self.done]

    def close_if_complete(self) -> None:
        if self.done.keys() >= set(self.wanted):
            self.path.unlink(missing_ok=True)


@contextmanager
def journalled_folder(output: Place | None, job: dict[str, object], cases: Sequence[str]) -> Iterator[Journal]:
    """A new folder for the masks, or the one in which this job was interrupted."""
    if output is not None and Path(output, JOURNAL).exists():
        with claimed(Path(output)):
            yield Journal(Path(output), job, cases)
    else:
        with new_run_folder(output, "moseg-masks") as folder:
            yield Journal(folder, job, cases)

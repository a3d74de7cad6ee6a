"""Which runs a visitor can reach: their own, and those in the folders named at launch."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from datetime import datetime
from itertools import count
from pathlib import Path

from core.app.errors import InputError
from core.app.files import fresh_file, require_new_file
from core.app.records import RECORD

_LONGEST_NAME = 60  # letters
_TIME = re.compile(r"^\d{4}-\d\d-\d\d [\d.]{8} ")


class Shelf:
    """A visitor is a random key that their browser keeps. Their runs lie in a folder named after its hash."""

    def __init__(self, home: Path, named: Sequence[Path]) -> None:
        if missing := [folder for folder in named if not folder.is_dir()]:
            raise InputError(f"{missing[0]} is not a folder. Check its name.")
        require_new_file(home / RECORD, 0)
        self.home = home.absolute()
        self.named = [folder.resolve() for folder in named]

    @staticmethod
    def ensured(key: object) -> str:
        return key if isinstance(key, str) and len(key) >= 32 else secrets.token_hex(16)

    def new_place(self, key: str, name: str) -> Path:
        return fresh_file(self._own(key) / f"{datetime.now():%Y-%m-%d %H.%M.%S} {name[:_LONGEST_NAME]}".strip(), "")

    def place_beside(self, key: str, run: Path) -> Path:
        """For what the visitor makes from a run, which may be another's or read-only."""
        return self._own(key) / "made" / hashlib.sha256(self._identity(key, run).encode()).hexdigest()[:12]

    def folders(self, key: str) -> list[Path]:
        """Where the runs lie."""
        return [self._own(key), self.home, *(folder.parent for folder in self.named)]

    def runs(self, key: str) -> dict[str, Path]:
        """By the name to show, newest first."""
        own = sorted(self._own(key).glob(f"*/{RECORD}"), reverse=True)
        named = [
            record for folder in self.named for record in [*folder.glob(RECORD), *sorted(folder.glob(f"*/{RECORD}"))]
        ]
        found: dict[str, Path] = {}
        for folder in dict.fromkeys(record.parent for record in own + named):
            # The number counts only namesakes, so that a new run renames none.
            names = (folder.name if k == 1 else f"{folder.name} ({k})" for k in count(1))
            found[next(name for name in names if name not in found)] = folder
        return found

    def name_of(self, key: str, run: Path) -> str | None:
        """None if nothing was saved there."""
        return next((name for name, folder in self.runs(key).items() if folder == run), None)

    def _identity(self, key: str, run: Path) -> str:
        """Of the visitor's own runs, it stays the same when the whole shelf is moved."""
        return run.name if run.parent == self._own(key) else str(run)

    def _own(self, key: str) -> Path:
        return self.home / hashlib.sha256(self.ensured(key).encode()).hexdigest()[:12]


def file_stem(name: str) -> str:
    """A run's name without its time, as part of a download's."""
    return re.sub(r"[^\w.]+", "-", _TIME.sub("", name)).strip("-.") or "run"

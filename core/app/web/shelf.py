"""Which runs a visitor can reach: their own, and those in the folders named at launch."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import gradio as gr

from core.app.errors import InputError
from core.app.files import require_new_file
from core.app.records import RECORD


class Shelf:
    """A visitor is a random key that their browser keeps. Their runs lie in a folder named after its hash."""

    def __init__(self, home: Path, named: Sequence[Path]) -> None:
        if missing := [folder for folder in named if not folder.is_dir()]:
            raise InputError(f"{missing[0]} is not a folder. Check its name.")
        require_new_file(home / RECORD, 0)
        self.home, self.named = home.absolute(), [folder.resolve() for folder in named]

    @staticmethod
    def key_component() -> gr.BrowserState:
        # The key itself is the secret. Gradio's own must stay the same, or a restart would forget every visitor.
        return gr.BrowserState("", storage_key="mo-visitor", secret="mo-visitor")

    @staticmethod
    def ensured(key: str) -> str:
        return key if isinstance(key, str) and len(key) >= 32 else secrets.token_hex(16)

    def new_place(self, key: str, name: str) -> Path:
        return self._own(key) / f"{datetime.now():%Y-%m-%d %H.%M.%S} {name[:60]}".strip()

    def runs(self, key: str) -> dict[str, Path]:
        """By the name to show, newest first."""
        own = sorted(self._own(key).glob(f"*/{RECORD}"), reverse=True)
        named = [
            record for folder in self.named for record in [*folder.glob(RECORD), *sorted(folder.glob(f"*/{RECORD}"))]
        ]
        found: dict[str, Path] = {}
        for folder in (record.parent for record in own + named):
            found[f"{folder.name} ({len(found) + 1})" if folder.name in found else folder.name] = folder
        return found

    def find(self, key: str, name: str) -> Path:
        if name not in (runs := self.runs(key)):
            raise InputError("That run is no longer there. Choose another.")
        return runs[name]

    def _own(self, key: str) -> Path:
        return self.home / hashlib.sha256(self.ensured(key).encode()).hexdigest()[:12]

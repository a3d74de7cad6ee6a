"""A new run's folder. Until its record is written it is marked, so that what a stop leaves there can be cleared."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from core.app.files import Place, claimed, new_run_folder, write_text
from core.app.records import RECORD

STARTING = ".run-starting"


@contextmanager
def starting(output: Place | None, stem: str) -> Iterator[Path]:
    """As `new_run_folder`, but it also takes a folder whose run was stopped before it had a record."""
    if output is not None and Path(output, STARTING).exists():
        with claimed(Path(output)):
            _clear_unrecorded(Path(output))
    with new_run_folder(output, stem) as folder:
        try:
            write_text(folder / STARTING, "")
            yield folder
        finally:
            _clear_unrecorded(folder)


def _clear_unrecorded(folder: Path) -> None:
    if not (folder / RECORD).exists():
        shutil.rmtree(folder / "sources", ignore_errors=True)
        for name in ("photo.png", "checkpoint.safetensors"):
            (folder / name).unlink(missing_ok=True)
    (folder / STARTING).unlink(missing_ok=True)

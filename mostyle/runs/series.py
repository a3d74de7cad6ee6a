"""A series: one image for each of some photos. Each is also a run of its own, to be adjusted or printed."""

import json
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from core.app.errors import InputError
from core.app.files import Place, claimed, new_run_folder, replacing, visible_files
from core.app.records import RECORD, read_record, reading, write_record
from mostyle.io.pictures import read_picture
from mostyle.io.writing import write_picture
from mostyle.runs.run import Result, Run, open_run
from mostyle.runs.starting import STARTING
from mostyle.views.sheet import contact_sheet

_APP = "mostyle series"
_FORMAT_VERSION = 1
RESERVED_NAMES = ("sheet",)


@dataclass(frozen=True)
class Series:
    folder: Path

    @property
    def sheet(self) -> Path:
        return self.folder / "sheet.png"

    @property
    def runs_folder(self) -> Path:
        return self.folder / "runs"

    def runs(self) -> list[Run]:
        """The finished ones, in the sheet's order."""
        return [run for run in self._begun() if run.finished]

    def is_finished(self) -> bool:
        runs = self._begun()
        return bool(runs) and all(run.finished for run in runs) and not any(self.runs_folder.glob(f"*/{STARTING}"))

    def _begun(self) -> list[Run]:
        """Without any that the user has made from them."""
        records = sorted(self.runs_folder.glob(f"*/{RECORD}"), key=lambda path: path.parent.name)
        return [run for record in records if not (run := open_run(record.parent)).adjustments]

    def image(self, run: Run) -> Path:
        return self.folder / f"{run.folder.name}.png"

    def add(self, run: Run) -> None:
        if not self.image(run).exists():
            with replacing(self.image(run)) as partial:
                partial.write_bytes(run.images[0].read_bytes())

    def write_sheet(self) -> None:
        if runs := [run for run in self.runs() if run.images[0].exists()]:
            pictures = [read_picture(run.images[0], most=512 if len(runs) <= 12 else 256) for run in runs]
            captions = [f"{number}  {run.folder.name}" for number, run in enumerate(runs, 1)]
            write_picture(self.sheet, contact_sheet(pictures, captions, max(4, round(len(runs) ** 0.5))))


def is_series(place: Place | Run) -> bool:
    if isinstance(place, Run) or not (record := Path(place, RECORD)).is_file():
        return False
    with reading(record):
        if json.loads(record.read_bytes())["format"] != _APP:
            return False
    with read_record(Path(place), _APP, _FORMAT_VERSION):
        return True


def begin_series(output: Place | None, stem: str, may_exist: bool, is_shared: bool) -> Series:
    """`is_shared` among processes, which begin it at the same moment."""
    if output is not None and is_shared:
        folder = Path(output)
        folder.mkdir(parents=True, exist_ok=True)
        if not visible_files(folder):
            write_record(folder, _APP, _FORMAT_VERSION, {})
    if output is not None and (may_exist or is_shared) and is_series(output):
        with nullcontext() if is_shared else claimed(Path(output)):  # which clears what a kill has left
            return Series(Path(output))
    with new_run_folder(output, stem) as folder:
        write_record(folder, _APP, _FORMAT_VERSION, {})
    return Series(folder)


def open_choice(place: Place | Run, number: int | None) -> tuple[Run, Result]:
    """A finished image, by its number on the sheet of a run or a series. The only one needs no number."""
    if is_series(place):
        assert not isinstance(place, Run)
        runs = Series(Path(place)).runs()
        if number is None or not 1 <= number <= len(runs):
            raise InputError(f"{place} has no image {number}. Choose from 1 to {len(runs)}.")
        return runs[number - 1], runs[number - 1].result(1)
    run = open_run(place)
    if not run.finished:
        raise InputError(f'{run.folder} is unfinished. Complete it first: mostyle --resume "{run.folder}"')
    if number is None and len(run.results) > 1:
        raise InputError(f"{run.folder} has {len(run.results)} images. Give the number of one after it.")
    return run, run.result(1 if number is None else number)

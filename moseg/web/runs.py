"""The second tab: check a data set, train on it, and every run with its state and its report."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import moseg
from core.app.errors import InputError
from core.app.progress import Listener
from core.app.records import RECORD
from core.app.web.jobs import Job
from core.app.web.page import Page
from core.app.web.scratch import version_of
from core.app.web.shelf import file_stem
from core.app.web.visit import Visit, number
from moseg.reporting.samples import data_address
from moseg.runs import Run, open_run
from moseg.settings import LOSSES, MAX_P, METHODS, NETWORKS, OBJECTS
from moseg.web.state import Choices
from moseg.web.uploads import uploaded_table

_DEMO = "demo"
_ARCHIVE = "archive"
_TRAINING = "training"
_MOST_MINUTES = 720.0
_FILES = {"report.html": "Report", "summary.csv": "Scores", "scores.csv": "Scores by case"}


class RunsTab:
    def __init__(self, page: Page[Choices], tables: dict[str, Path], device: str) -> None:
        self.page = page
        self.tables = tables
        self.device = device

    def actions(self) -> Mapping[str, Callable[[Visit[Choices]], None]]:
        downloads = {f"download-{file}": partial(self.download, file) for file in _FILES}
        return {
            "cases": _forget_check,
            "add-archive": _add_archive,
            "check": self.check,
            "demo": self.demo,
            "train": self.train,
            "continue": self.resume,
            **downloads,
        }

    def view(self, visit: Visit[Choices]) -> dict[str, Any]:
        state = visit.state
        training = visit.running(_TRAINING)
        cases = {_DEMO: "Synthetic phantoms (demo)"} | {name: name for name in self.tables}
        cases |= {_ARCHIVE: Path(state.archive).name} if state.archive else {}
        state.cases = state.cases if state.cases in cases else _DEMO
        runs = [
            {
                "name": name,
                "run": stored_run(folder),
                "is_damaged": isinstance(stored_run(folder), InputError),
                "is_training": bool(training and training.folder == folder),
                "files": {file: label for file, label in _FILES.items() if (folder / file).exists()},
            }
            for name, folder in self.page.shelf.runs(visit.key).items()
        ]
        choices = {"objects": OBJECTS, "methods": METHODS, "losses": LOSSES, "networks": NETWORKS}
        return {
            "cases": cases,
            "runs": runs,
            "is_training": bool(training),
            "curves": training.pictures[0] if training and training.pictures else None,
            **choices,
        }

    def _table(self, state: Choices) -> AbstractContextManager[Path | None]:
        return (
            uploaded_table(Path(state.archive))
            if state.cases == _ARCHIVE
            else nullcontext(self.tables.get(state.cases))
        )

    def check(self, visit: Visit[Choices]) -> None:
        if visit.state.cases == _DEMO:
            raise InputError("The phantoms are made when training starts. Choose or add your own cases to check them.")
        table = self._table(visit.state)
        reading = _reading(visit.state)

        def work(progress: Listener) -> str:
            with table as path:
                return moseg.check(path, **reading, progress=progress).summary()

        def show(visit: Visit[Choices], job: Job) -> None:
            visit.state.checked = self.page.worded(visit, job.result or "")
            visit.scroll_to = "checked"

        visit.state.checked = ""
        self.page.start(visit, "check", work, show)

    def demo(self, visit: Visit[Choices]) -> None:
        visit.state.tab = "runs"
        visit.state.cases = _DEMO
        self.train(visit)

    def train(self, visit: Visit[Choices]) -> None:
        state = visit.state
        options: dict[str, Any] = {
            **_reading(state),
            "minutes": number(state.minutes, "Minutes to train", 0.1, _MOST_MINUTES),
            "p": number(state.p, "Number of masks", 1, MAX_P) if state.p.strip() else None,
            "folds": number(state.folds, "Folds", 1, 20),
            "seed": number(state.seed, "Seed", 0, 2**32 - 1),
            "method": state.method,
            "loss": state.loss,
            "network": state.network,
        }
        name = Path(state.archive).stem if state.cases == _ARCHIVE else file_stem(state.cases.rsplit(".", 1)[0])
        table = self._table(state)
        place = self.page.shelf.new_place(visit.key, name)

        def work(progress: Listener) -> Run:
            with table as path:
                return moseg.train(path, output=place, device=self.device, progress=progress, **options)

        self._follow(visit, place, work)

    def resume(self, visit: Visit[Choices]) -> None:
        folder = self._folder(visit)
        self._follow(visit, folder, lambda progress: moseg.resume(folder, device=self.device, progress=progress))

    def _follow(self, visit: Visit[Choices], folder: Path, work: Callable[[Listener], Run]) -> None:
        def show(visit: Visit[Choices], job: Job) -> None:
            if name := self.page.shelf.name_of(visit.key, folder):
                visit.scroll_to = f"run {name}"
                if job.result:
                    visit.say(f"{name} is trained.")

        visit.state.checked = ""
        self.page.start(visit, _TRAINING, work, show, publish=lambda plots: list(map(data_address, plots)))
        visit.scroll_to = "training"

    def download(self, file: str, visit: Visit[Choices]) -> None:
        visit.download = self._folder(visit) / file, f"{file_stem(visit.argument)}-{file}"

    def _folder(self, visit: Visit[Choices]) -> Path:
        if visit.argument not in (runs := self.page.shelf.runs(visit.key)):
            raise InputError("That run is no longer there.")
        return runs[visit.argument]


def stored_run(folder: Path) -> Run | InputError:
    return _opened(folder, version_of(folder / RECORD))


@lru_cache(maxsize=256)
def _opened(folder: Path, version: object) -> Run | InputError:
    try:
        return open_run(folder)
    except InputError as error:
        return error


def _reading(state: Choices) -> dict[str, Any]:
    names = [name.strip() for name in state.structures.split(",") if name.strip()]
    return {"structures": names, "object": state.object, "anonymous": state.anonymous}


def _forget_check(visit: Visit[Choices]) -> None:
    visit.state.checked = ""


def _add_archive(visit: Visit[Choices]) -> None:
    visit.state.archive = visit.uploads[0]
    visit.state.cases = _ARCHIVE
    visit.state.checked = ""

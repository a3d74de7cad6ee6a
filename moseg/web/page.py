"""The page: one tab to explore a model's masks, and one to train."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from core.app.errors import InputError
from core.app.web.jobs import use_device
from core.app.web.page import Page
from core.app.web.server import launch
from core.app.web.shelf import Shelf
from core.app.web.visit import Visit
from moseg.runs import open_run
from moseg.web.chosen import Library
from moseg.web.runs import RunsTab
from moseg.web.scans import ScansTab
from moseg.web.sources import drop_lost_uploads
from moseg.web.state import Choices
from moseg.web.uploads import tables_in


def serve(
    run: Path | None,
    data: Sequence[Path],
    output: Path | None,
    device: str,
    host: str,
    port: int | None,
    login: str | None,
) -> None:
    use_device(device)
    if run is not None:
        open_run(run)
    if missing := [folder for folder in data if not folder.is_dir()]:
        raise InputError(f"{missing[0]} is not a folder. Give --data the folder that holds your table of cases.")
    folders = [folder.resolve() for folder in data]

    def build() -> MosegPage:
        return MosegPage(Shelf(output or Path("moseg-runs"), [run] if run else []), folders, device)

    launch(build, host, port, login)


class MosegPage(Page[Choices]):
    title = "moseg"
    most_upload = 2 * 10**9
    state_type = Choices
    glossary: ClassVar[Mapping[str, str]] = {
        "--object light or --object dark": "“The object's shade”",
        "use --object ": "set “The object's shade” to ",
        "say --object ": "set “The object's shade” to ",
        "--structures NAME or FILE#NAME": "“Structures”, or in the table as FILE#NAME",
        "--folds 5": "five folds",
        "--folds": "the folds",
        "--format dicom-seg or nifti": "DICOM SEG or NIfTI",
        "--format": "format",
        "--seed": "seed",
        ", or outline it anyway with --insist": "",
        ": continue it with train --from": "",
        "Start the page with --data FOLDER instead": "Ask whoever runs this page to add its folder",
    }

    def __init__(self, shelf: Shelf, data: list[Path], device: str) -> None:
        super().__init__(shelf, [folder.parent for folder in data])
        tables = tables_in(data)
        self.tabs: dict[str, ScansTab | RunsTab] = {
            "scans": ScansTab(self, Library(shelf, tables, device)),
            "runs": RunsTab(self, tables, device),
        }

    def actions(self) -> Mapping[str, Callable[[Visit[Choices]], None]]:
        return {"tab": _change_tab, **self.tabs["scans"].actions(), **self.tabs["runs"].actions()}

    def settle(self, visit: Visit[Choices]) -> None:
        drop_lost_uploads(visit)
        if visit.state.tab not in self.tabs:
            visit.state.tab = Choices.tab

    def view(self, visit: Visit[Choices]) -> dict[str, Any]:
        return self.tabs[visit.state.tab].view(visit)


def _change_tab(visit: Visit[Choices]) -> None:
    visit.state.tab = "runs" if visit.argument == "runs" else "scans"

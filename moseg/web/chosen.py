"""What the state names: a model, a source of scans, and one case."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from core.app.errors import InputError
from core.app.records import RECORD
from core.app.web.scratch import version_of
from core.app.web.shelf import Shelf
from core.app.web.visit import Visit
from moseg.cases.case import Case
from moseg.inference.model import Model
from moseg.runs import Run
from moseg.web import sources
from moseg.web.runs import stored_run
from moseg.web.sources import Source
from moseg.web.state import Choices


@dataclass(frozen=True)
class Identity:
    """Of an outlined scan."""

    visitor: str
    made_from: object


@dataclass(frozen=True)
class Chosen:
    """What the state names, as it is now."""

    run: Run
    sources: dict[str, Source]
    source: Source | None
    case: Case | None
    identity: Identity


@dataclass(frozen=True)
class Library:
    """The models and scans within a visitor's reach."""

    shelf: Shelf
    tables: dict[str, Path]
    device: str

    def finished_runs(self, visit: Visit[Choices]) -> dict[str, Run]:
        runs = {name: stored_run(folder) for name, folder in self.shelf.runs(visit.key).items()}
        return {name: run for name, run in runs.items() if isinstance(run, Run) and run.finished}

    def chosen(self, visit: Visit[Choices]) -> Chosen:
        state = visit.state
        run = self.finished_runs(visit).get(visit.state.model)
        if run is None:
            raise InputError("That model is no longer there. Choose another.")
        found = sources.sources(state, run, self.tables)
        if state.source not in found:
            state.source, state.case = sources.own_case(run, found)
        source = found.get(state.source)
        if source and not source.case(state.case):
            state.case = source.cases.cases[0].name
        case = source.case(state.case) if source else None
        own = sources.own_outlines(state).get((state.source, state.case))
        identity = Identity(visit.key, (run.folder, run.identity, case, own, state.insist))
        return Chosen(run, found, source, case, identity)

    def model(self, run: Run, insist: bool = False) -> Model:
        return _loaded(run.folder, version_of(run.folder / RECORD), self.device, insist)


@lru_cache(maxsize=2)
def _loaded(folder: Path, version: object, device: str, insist: bool) -> Model:
    return Model(folder, device, insist=insist)

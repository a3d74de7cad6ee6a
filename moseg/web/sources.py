"""The scans that a visitor can open with a model: their uploads, its phantoms, and the tables named at launch."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from pathlib import Path

from core.app.errors import InputError
from core.app.web.scratch import is_upload, version_of
from core.app.web.visit import Visit
from moseg.cases.case import Case, Cases, MaskFile
from moseg.cases.groups import digest
from moseg.cases.matching import match_channels
from moseg.cases.sources import find_cases
from moseg.commands.train import EXAMPLES
from moseg.io.scans import read_scan
from moseg.runs import Run
from moseg.web.state import Choices

UPLOADS = "Your uploads"
PHANTOMS = "Synthetic phantoms"
YOU = "you"


@dataclass(frozen=True)
class Source:
    name: str
    cases: Cases
    identity: object  # changes when its cases do

    def case(self, name: str) -> Case | None:
        return next((case for case in self.cases.cases if case.name == name), None)

    def for_run(self, run: Run, cases: list[Case]) -> Cases:
        """With the channels in the run's order, which uploads have already."""
        chosen = replace(self.cases, cases=cases, notes=[])
        return chosen if self.name == UPLOADS else match_channels(chosen, run.channels)


def sources(state: Choices, run: Run, tables: dict[str, Path]) -> dict[str, Source]:
    found = []
    if uploads := [Case(name, tuple(map(Path, files))) for name, *files in _rows(state.uploads)]:
        found.append(Source(UPLOADS, Cases((), ("",), uploads), tuple(state.uploads)))
    if run.synthetic and (phantoms := _read(run.folder / EXAMPLES / "cases.csv")):
        found.append(
            Source(PHANTOMS, replace(phantoms, cases=[phantoms.cases[k] for k in run.validation[0]]), run.folder)
        )
    found += [Source(name, cases, version_of(table)) for name, table in tables.items() if (cases := _read(table))]
    return {source.name: source for source in found}


def own_case(run: Run, found: dict[str, Source]) -> tuple[str, str]:
    """The source and the name of one of the run's held-out cases, if it is among these. Never another study's."""
    if PHANTOMS in found:
        return PHANTOMS, found[PHANTOMS].cases.cases[0].name
    for source in found.values():
        if source.name != UPLOADS and len(source.cases.cases) == len(run.groups):
            case = source.cases.cases[run.validation[0][0]]
            if run.has_seen_scan(_digest(case.images, source.identity)):
                return source.name, case.name
    return "", ""


def add_scans(state: Choices, scans: list[tuple[str, list[Path]]]) -> None:
    """And open the first of them."""
    names = []
    for name, files in scans:
        taken = {row[0] for row in _rows(state.uploads)}
        names.append(next(one for k in count(1) if (one := name if k == 1 else f"{name}-{k}") not in taken))
        state.uploads = [*state.uploads, json.dumps([names[-1], *map(str, files)])]
    state.source = UPLOADS
    state.case = names[0]


def add_outline(state: Choices, file: str) -> None:
    others = [row for row in _rows(state.outlines) if row[:2] != [state.source, state.case]]
    state.outlines = [json.dumps(row) for row in [*others, [state.source, state.case, file]]]


def own_outlines(state: Choices) -> dict[tuple[str, str], MaskFile]:
    """By source and case."""
    return {(source, case): MaskFile(Path(file)) for source, case, file in _rows(state.outlines)}


def drop_lost_uploads(visit: Visit[Choices]) -> None:
    """They last four hours, and no longer than the server."""

    def are_there(files: list[str]) -> bool:
        return bool(files) and all(map(is_upload, files))

    state = visit.state
    before = state.uploads, state.outlines, state.channels, state.archive
    state.uploads = [json.dumps(row) for row in _rows(state.uploads) if are_there(row[1:])]
    state.outlines = [json.dumps(row) for row in _rows(state.outlines) if len(row) == 3 and are_there(row[2:])]
    state.channels = [file if are_there([file]) else "" for file in state.channels]
    state.archive = state.archive if is_upload(state.archive) else ""
    if before != (state.uploads, state.outlines, state.channels, state.archive):
        visit.say("Your uploads have expired, or the page was restarted. Add them again; your runs are kept.")


def _rows(texts: list[str]) -> list[list[str]]:
    return [json.loads(text) for text in texts]


def _read(table: Path) -> Cases | None:
    """Not every spreadsheet is a table of cases."""
    with suppress(OSError):
        return _read_once(table, version_of(table))
    return None


@lru_cache(maxsize=64)
def _read_once(table: Path, version: object) -> Cases | None:
    with suppress(InputError):
        return find_cases(table)
    return None


@lru_cache(maxsize=64)
def _digest(images: tuple[Path, ...], version: object) -> str:
    with suppress(InputError):
        return digest(read_scan(images))
    return ""

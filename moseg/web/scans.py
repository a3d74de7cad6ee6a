"""The first tab: choosing a model and a scan, and outlining it."""

from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from core.app.errors import InputError
from core.app.progress import Listener, Progress
from core.app.web.jobs import UNEXPECTED, Job
from core.app.web.page import Page
from core.app.web.visit import Visit
from moseg.cases.case import Cases
from moseg.cases.validation import validate
from moseg.inference.model import DoubtfulScanError
from moseg.runs import Run
from moseg.web import picture, sources, uploads
from moseg.web.chosen import Chosen, Identity, Library
from moseg.web.cohort import Cohort
from moseg.web.state import Choices
from moseg.web.viewer import Viewer

_OUTLINING = "outlining"  # a kind of work, and its lane
_VIEWERS_KEPT = 3  # and beyond those the latest of each visitor,
_VISITORS_KEPT = 8  # of so many: each holds a whole scan


class ScansTab:
    def __init__(self, page: Page[Choices], library: Library) -> None:
        self.page = page
        self.library = library
        self.cohort = Cohort(page, library)
        self._outlined: OrderedDict[Identity, Viewer | InputError] = OrderedDict()

    def actions(self) -> Mapping[str, Callable[[Visit[Choices]], None]]:
        return {
            "model": self.change_model,
            "source": self.change_source,
            "case": self.change_case,
            "add-scans": self.add_scans,
            "add-channel": self.add_channel,
            "add-outline": self.add_outline,
            "insist": _insist,
            "position": _move,
            "plane": _turn,
            "download": self.download,
            "rank": self.cohort.rank,
            "download-review": self.cohort.download_review,
            "match": self.cohort.match,
        }

    def view(self, visit: Visit[Choices]) -> dict[str, Any]:
        state = visit.state
        models = list(self.library.finished_runs(visit))
        if state.model not in models:
            state.model = next(iter(models), "")
            _leave_model(state)
        if not models:
            return {"models": []}
        chosen = self.library.chosen(visit)
        outlined = self._outlined.get(chosen.identity)
        if chosen.case and outlined is None and _OUTLINING not in visit.works:
            self._outline(visit, chosen)
        run = chosen.run
        source = chosen.source
        channels = [name or str(k) for k, name in enumerate(run.channels, 1)] if len(run.channels) > 1 else []
        state.channels = [*state.channels, *[""] * len(channels)][: len(channels)]
        return {
            "models": models,
            "run": run,
            "sources": ({} if source else {"": "Choose"}) | {name: name for name in chosen.sources},
            "cases": [case.name for case in source.cases.cases] if source else [],
            "channels": [(name, Path(file).name) for name, file in zip(channels, state.channels, strict=True)],
            "failure": outlined if isinstance(outlined, InputError) else None,
            "can_insist": isinstance(outlined, DoubtfulScanError),
            "shown": picture.view(state, outlined) if isinstance(outlined, Viewer) else None,
            "review": self.cohort.review_rows(visit, chosen),
            "own_outlines": len(sources.own_outlines(state)),
            "has_outlines": bool(source and source.cases.observers),
        }

    def change_model(self, visit: Visit[Choices]) -> None:
        visit.state.model = visit.argument or visit.state.model
        visit.state.tab = "scans"
        _leave_model(visit.state)
        self._open(visit)

    def change_source(self, visit: Visit[Choices]) -> None:
        visit.state.case = ""
        self._open(visit)

    def change_case(self, visit: Visit[Choices]) -> None:
        visit.state.case = visit.argument or visit.state.case
        self._open(visit)

    def _open(self, visit: Visit[Choices]) -> None:
        """One that failed before is tried again."""
        visit.state.insist = False
        visit.state.slice = ""
        chosen = self.library.chosen(visit)
        if chosen.case and not isinstance(self._outlined.get(chosen.identity), Viewer):
            self._outlined.pop(chosen.identity, None)
            self._outline(visit, chosen)
        visit.scroll_to = "stage"

    def add_scans(self, visit: Visit[Choices]) -> None:
        sources.add_scans(visit.state, [(name, [path]) for name, path in uploads.uploaded_scans(visit.uploads)])
        self._open(visit)

    def add_channel(self, visit: Visit[Choices]) -> None:
        state = visit.state
        name, path = uploads.one_uploaded_scan(visit.uploads)
        state.channels = [str(path) if str(k) == visit.argument else file for k, file in enumerate(state.channels)]
        if all(state.channels):
            files = [Path(file) for file in state.channels]
            state.channels = []
            sources.add_scans(state, [(uploads.case_name(files) or name, files)])
            self._open(visit)

    def add_outline(self, visit: Visit[Choices]) -> None:
        uploads.require_self_contained(Path(visit.uploads[0]))
        sources.add_outline(visit.state, visit.uploads[0])
        visit.state.show_outlines = True
        visit.state.matched = ""
        visit.scroll_to = "stage"

    def _outline(self, visit: Visit[Choices], chosen: Chosen) -> None:
        state = visit.state
        run = chosen.run
        source = chosen.source
        case = chosen.case
        assert source and case
        own = sources.own_outlines(state).get((source.name, case.name))
        insist = state.insist

        def work(progress: Listener) -> None:
            progress(Progress(f"Outlining {case.name}"))
            try:
                model = self.library.model(run, insist)
                cases = source.for_run(run, [case])
                prediction = model(model.read(*cases.cases[0].images))
                with_own = replace(cases.cases[0], masks=(*case.masks, own))
                together = replace(cases, observers=(*cases.observers, sources.YOU), cases=[with_own])
                self._keep(chosen.identity, Viewer(prediction, *_outlines(together, run)))
            except InputError as error:
                self._keep(chosen.identity, error.with_traceback(None))

        def then(visit: Visit[Choices], job: Job) -> None:
            if chosen.identity not in self._outlined:  # so that it is not begun again by itself
                self._keep(chosen.identity, InputError("It was stopped." if job.stopped else UNEXPECTED))
            visit.scroll_to = "stage" if visit.state.tab == "scans" else ""

        self.page.start(visit, _OUTLINING, work, then, lane=_OUTLINING)

    def _keep(self, identity: Identity, outlined: Viewer | InputError) -> None:
        self._outlined[identity] = outlined
        latest_first = list(reversed(self._outlined))
        of_each_visitor: dict[str, Identity] = {}
        for one in latest_first:
            of_each_visitor.setdefault(one.visitor, one)
        kept = {*latest_first[:_VIEWERS_KEPT], *list(of_each_visitor.values())[:_VISITORS_KEPT]}
        for one in set(latest_first) - kept:
            self._outlined.pop(one, None)

    def download(self, visit: Visit[Choices]) -> None:
        viewer = self._outlined.get(self.library.chosen(visit).identity)
        if not isinstance(viewer, Viewer):
            raise InputError("Open a scan first.")
        visit.download = picture.download(visit.state, viewer, everything=visit.argument == "all")


def _leave_model(state: Choices) -> None:
    """An upload stays open. A table's case belongs to the study of the model before."""
    if state.source != sources.UPLOADS:
        state.source = state.case = ""
    state.position = Choices.position
    state.matched = ""
    state.channels = []


def _insist(visit: Visit[Choices]) -> None:
    visit.state.insist = True


def _move(visit: Visit[Choices]) -> None:
    visit.state.position = visit.argument
    visit.scroll_to = "view"


def _turn(visit: Visit[Choices]) -> None:
    visit.state.plane = visit.argument
    visit.state.slice = ""


def _outlines(cases: Cases, run: Run) -> tuple[dict[str, np.ndarray], str]:
    """Of a lone case, under their own columns' names; or why they cannot be shown."""
    if not any(cases.cases[0].masks):
        return {}, ""
    drew = [bool(mask) for mask in cases.cases[0].masks]
    alone = replace(cases.cases[0], masks=tuple(compress(cases.cases[0].masks, drew)))
    cases = replace(cases, observers=tuple(compress(cases.observers, drew)), cases=[alone])
    try:
        dataset = validate(cases, run.reading, legend=replace(run.legend, backgrounds=()))
        dataset.require_sound()
    except InputError as error:
        return {}, f"Its outlines cannot be shown. {error}"
    return dict(zip(dataset.observers, dataset.load(dataset.entries[0]).masks, strict=True)), ""

"""Work on many scans at once: the review list, and where somebody's outlines lie in the range."""

import csv
import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from core.app.errors import InputError
from core.app.progress import Listener, counted
from core.app.web.jobs import Job
from core.app.web.page import Page
from core.app.web.shelf import file_stem
from core.app.web.visit import Visit
from moseg.cases.case import Cases
from moseg.commands.match import place_people
from moseg.inference.review import review
from moseg.planning.fitting import UnlikeScanError
from moseg.reporting.lists import REVIEW, write_review
from moseg.web import sources
from moseg.web.chosen import Chosen, Library
from moseg.web.state import Choices

_LISTED = 100  # rows of the review list; the download has all


class Cohort:
    def __init__(self, page: Page[Choices], library: Library) -> None:
        self.page = page
        self.library = library

    def _review_file(self, visit: Visit[Choices], chosen: Chosen) -> Path | None:
        if chosen.source is None:
            return None
        name = hashlib.sha256(repr((chosen.run.identity, chosen.source.identity)).encode()).hexdigest()[:12]
        return self.page.shelf.place_beside(visit.key, chosen.run.folder) / f"review-{name}" / REVIEW

    def review_rows(self, visit: Visit[Choices], chosen: Chosen) -> list[dict[str, str]]:
        file = self._review_file(visit, chosen)
        if file is None or not file.exists() or chosen.source is None:
            return []
        rows = list(csv.DictReader(file.read_text(encoding="utf-8").splitlines()))[:_LISTED]
        # A name that a spreadsheet would run as a formula is stored with a quote before it.
        return [row if chosen.source.case(row["case"]) else row | {"case": row["case"][1:]} for row in rows]

    def rank(self, visit: Visit[Choices]) -> None:
        chosen = self.library.chosen(visit)
        file = self._review_file(visit, chosen)
        run = chosen.run
        source = chosen.source
        if file is None or source is None:
            raise InputError("Add some scans, or choose a table, first.")

        def work(progress: Listener) -> None:
            model = self.library.model(run)
            reviews = {}
            refused = []
            for case in counted(source.for_run(run, source.cases.cases).cases, progress, "Ranking"):
                try:
                    reviews[case.name] = review(model(model.read(*case.images)))
                except UnlikeScanError:
                    refused.append(case.name)
            file.parent.mkdir(parents=True, exist_ok=True)
            write_review(file.parent, run.legend.titles, reviews, refused)

        self.page.start(visit, "rank", work, lambda visit, job: setattr(visit, "scroll_to", "review"))

    def download_review(self, visit: Visit[Choices]) -> None:
        if (file := self._review_file(visit, self.library.chosen(visit))) and file.exists():
            visit.download = file, f"{file_stem(visit.state.source)}-{REVIEW}"

    def match(self, visit: Visit[Choices]) -> None:
        chosen = self.library.chosen(visit)
        run = chosen.run
        source = chosen.source
        if visit.argument == "table" and source:
            cases = source.for_run(run, source.cases.cases)
        else:
            cases = _with_own_outlines(visit.state, chosen)

        def show(visit: Visit[Choices], job: Job) -> None:
            matches = job.result or []
            visit.state.matched = "\n".join(one.finding() for one in matches)
            can_go_there = len(matches) == 1 and not matches[0].doubt and not matches[0].nearest
            visit.state.matched_at = f"{np.clip(matches[0].position.value, 0, 1):.2f}" if can_go_there else ""
            visit.scroll_to = "matched"

        self.page.start(
            visit, "match", lambda progress: place_people(self.library.model(run), cases, run.reading, progress), show
        )


def _with_own_outlines(state: Choices, chosen: Chosen) -> Cases:
    rows = []
    for (name, case_name), outline in sources.own_outlines(state).items():
        if (source := chosen.sources.get(name)) and (case := source.case(case_name)):
            rows.append(replace(source.for_run(chosen.run, [case]).cases[0], masks=(outline,)))
    if not rows:
        raise InputError("Open a scan and add your outline of it. Three or more scans are best.")
    return Cases((sources.YOU,), chosen.run.channels, rows)

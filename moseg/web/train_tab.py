"""The second tab: check a data set and train on it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import gradio as gr

import moseg
from core.app.errors import InputError
from core.app.progress import Listener
from core.app.web.jobs import LONG, Job, bar, note, stop_job
from core.app.web.server import offered
from core.app.web.shelf import Shelf
from moseg.runs import Run
from moseg.settings import DEMO_MINUTES, LOSSES, MAX_P, METHODS, NETWORKS, OBJECTS, Reading, Settings
from moseg.web.mask_tab import Updates
from moseg.web.uploads import uploaded_table

DEMO, _UPLOAD = "Synthetic phantoms (demo)", "The zip file below"
_MOST_MINUTES = 720


class TrainTab:
    def __init__(self, shelf: Shelf, key: gr.BrowserState, tables: dict[str, Path], device: str) -> None:
        self.shelf, self.key, self.tables, self.device = shelf, key, tables, device
        self.stopped = gr.State()  # the folder of a run that can be continued
        default = Settings()
        with gr.Row():
            with gr.Column(scale=1, min_width=280):
                self.cases = gr.Dropdown([DEMO, *tables, _UPLOAD], label="Cases", filterable=False)
                self.archive = gr.File(
                    label="A zip of a table, scans and masks", height=110, elem_id="archive", elem_classes="drop"
                )
                self.minutes = gr.Number(DEMO_MINUTES, label="Minutes to train", maximum=_MOST_MINUTES)
                with gr.Accordion("More settings", open=False):
                    self.structures = gr.Textbox(
                        label="Structures", info="For Slicer and DICOM masks; separate names with commas."
                    )
                    self.object = gr.Radio(
                        list(OBJECTS), value=Reading().object, label="The object's shade in picture masks"
                    )
                    self.options = {
                        "p": gr.Number(
                            0, label="Number of masks", info="0 lets the observers decide.", precision=0, maximum=MAX_P
                        ),
                        "method": gr.Dropdown(list(METHODS), value=default.method, label="Method"),
                        "loss": gr.Dropdown(list(LOSSES), value=default.loss, label="Loss"),
                        "network": gr.Dropdown(list(NETWORKS), value=default.network, label="Network"),
                        "folds": gr.Number(default.folds, label="Folds", precision=0),
                        "seed": gr.Number(default.seed, label="Seed", precision=0),
                    }
                with gr.Row():
                    check, self.start = (
                        gr.Button("Check", min_width=80),
                        gr.Button("Train", variant="primary", min_width=80),
                    )
            with gr.Column(scale=2, min_width=300):
                with gr.Row(equal_height=True):
                    self.status = gr.HTML(
                        note("Check your cases first: it takes seconds.", "empty"), elem_id="training"
                    )
                    self.stop = gr.Button("Stop", variant="stop", visible=False, scale=0, min_width=100)
                self.curves = gr.Image(
                    show_label=False, format="png", visible=False, buttons=[], interactive=False, elem_id="curves"
                )
                self.resume = gr.Button("Continue training", visible=False)
                self.report = gr.DownloadButton("Download the report", visible=False)

        self.inputs: set[Any] = {
            key,
            self.stopped,
            self.cases,
            self.archive,
            self.minutes,
            self.structures,
            self.object,
            *self.options.values(),
        }
        self.outputs = [self.status, self.stop, self.start, self.curves, self.report, self.resume, self.stopped]
        self.archive.upload(lambda: _UPLOAD, None, self.cases, show_progress="hidden")
        check.click(self._check, self.inputs, self.outputs, **LONG)
        self.stop.click(stop_job, show_progress="hidden")

    def _table(self, values: Updates) -> AbstractContextManager[Path | None]:
        if values[self.cases] != _UPLOAD:
            return nullcontext(self.tables.get(values[self.cases]))
        if not values[self.archive]:
            raise InputError("Add a zip file that holds a table of cases with its scans and masks.")
        return uploaded_table(Path(values[self.archive]))

    def _reading(self, values: Updates) -> Updates:
        names = [name.strip() for name in (values[self.structures] or "").split(",") if name.strip()]
        return {"structures": names, "object": values[self.object]}

    def _check(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        def work(progress: Listener) -> str:
            with self._table(values) as table:
                if table is None:
                    return note(
                        "The phantoms are made when training starts. Choose or add your own cases to check them."
                    )
                checked = moseg.check(table, **self._reading(values), progress=progress)
            return note(checked.summary(), "problem" if checked.problems else "")

        job = Job(work, request)
        for event in job:
            yield {self.status: bar(event), self.stop: gr.Button(visible=True)}
        yield {self.status: job.result or job.failure, self.stop: gr.Button(visible=False)}

    def train(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        def work(progress: Listener) -> Run:
            options = {name: values[control] for name, control in self.options.items()}
            options |= {"p": options["p"] or None, "minutes": values[self.minutes], **self._reading(values)}
            with self._table(values) as table:
                place = self.shelf.new_place(values[self.key], "demo" if table is None else table.stem)
                return moseg.train(table, output=place, device=self.device, progress=progress, **options)

        yield from self._follow(Job(work, request))

    def continue_training(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        yield from self._follow(
            Job(lambda progress: moseg.resume(values[self.stopped], device=self.device, progress=progress), request)
        )

    def _follow(self, job: Job[Run]) -> Iterator[Updates]:
        yield {
            self.curves: gr.Image(visible=False),
            self.resume: gr.Button(visible=False),
            self.report: gr.DownloadButton(visible=False),
        }
        for event in job:
            curves = {self.curves: gr.Image(event.detail, visible=True)} if event.detail else {}
            yield {
                self.status: bar(event),
                self.stop: gr.Button(visible=True),
                self.start: gr.Button(interactive=False),
                **curves,
            }
        unfinished = job.folder if job.result is None else None
        yield {
            self.status: job.failure or note("\n".join(["Trained. Its masks are in the first tab.", *job.notices])),
            self.stop: gr.Button(visible=False),
            self.start: gr.Button(interactive=True),
            self.stopped: unfinished,
            self.resume: gr.Button(visible=unfinished is not None),
            self.report: gr.DownloadButton(value=offered(job.result.report), visible=True) if job.result else gr.skip(),
        }

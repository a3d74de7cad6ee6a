"""The first tab: slide along a scan's range of masks, and take one."""

import html
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

from core.app.errors import InputError
from core.app.front import member_colours
from core.app.progress import Listener, Progress
from core.app.web.jobs import LONG, Job, bar, note
from core.app.web.server import scratch_folder
from core.app.web.shelf import Shelf
from moseg.cases.case import Case, Cases
from moseg.cases.matching import match_channels, match_observers
from moseg.cases.table import read_table
from moseg.cases.validation import validate
from moseg.commands.train import EXAMPLES
from moseg.inference.model import DoubtfulScanError, Model
from moseg.io.suffixes import stem
from moseg.io.writers import WRITERS, require_writable
from moseg.reporting.overlay import DISPUTED_COLOUR, OBSERVER_COLOURS
from moseg.reporting.samples import data_address
from moseg.runs import Run
from moseg.web.uploads import uploaded_scan
from moseg.web.viewer import CHOSEN_COLOUR, Viewer

Updates = dict[Any, Any]  # by component
# A download button needs its file before the click; this one is written only when it is asked for.
_DOWNLOAD = """file => {
    if (file) Object.assign(document.createElement('a'), {href: file.url, download: file.orig_name}).click()
}"""
_LAYERS = ("All masks", "The observers", "Where the masks disagree")
_FORMATS = [
    ("NIfTI, or PNG for a picture", "auto"),
    ("NRRD", "nrrd"),
    ("3D Slicer", "slicer"),
    ("DICOM SEG", "dicom-seg"),
    ("DICOM RTSTRUCT", "rtstruct"),
]


def _outlines(cases: Cases, run: Run) -> dict[str, np.ndarray]:
    """Each observer's mask of a lone case, if they all can be read."""
    with suppress(InputError):
        dataset = validate(match_observers(cases, run.observers), run.reading, legend=run.legend)
        dataset.require_sound()
        case = dataset.load(dataset.entries[0])
        return dict(compress(zip(dataset.observers, case.masks, strict=True), case.outlined))
    return {}


class MaskTab:
    def __init__(self, shelf: Shelf, key: gr.BrowserState, tables: dict[str, Path], device: str) -> None:
        self.shelf, self.key, self.tables, self.device = shelf, key, tables, device
        self.model, self.viewer = gr.State(), gr.State()
        with gr.Column(visible=False) as self.welcome:
            gr.HTML(
                note(
                    "There is no trained model yet. Train one on synthetic phantoms in about two minutes, or on "
                    "your own cases in the next tab.",
                    "empty",
                )
            )
            self.demo = gr.Button("Train the demo", variant="primary", size="lg")
        with gr.Row(visible=False, elem_classes="last-first") as self.body:
            with gr.Column(scale=1, min_width=280):
                self.run = gr.Dropdown(label="Model", interactive=True, filterable=False)
                self.case = gr.Dropdown(label="Pick a case", interactive=True, elem_id="case")
                self.upload = gr.File(
                    label="Or a scan, or a DICOM series",
                    file_count="multiple",
                    height=110,
                    elem_id="scan",
                    elem_classes="drop",
                )
                self.layers = gr.CheckboxGroup(list(_LAYERS), value=[_LAYERS[1]], label="Also show")
                self.level = gr.Slider(value=0, label="Level", buttons=[])
                self.width = gr.Slider(value=1, label="Window", buttons=[])
                with gr.Group():
                    self.format = gr.Dropdown(_FORMATS, label="Format", filterable=False)
                    save = gr.Button("Download this mask", variant="primary")
                file = gr.DownloadButton(visible="hidden", elem_id="mask-file")
            with gr.Column(scale=2, min_width=300):
                self.status = gr.HTML(elem_id="status")
                self.anyway = gr.Button("Outline it anyway", visible=False)
                self.position = gr.Slider(0, 1, 0.5, step=0.01, buttons=[], elem_id="position")
                self.view = gr.HTML(elem_id="view")
                self.slice = gr.Slider(1, 2, 1, step=1, label="Slice", buttons=[], visible=False, elem_id="slice")

        controls: list[Any] = [self.position, self.slice, self.level, self.width, self.layers]
        self.inputs: set[Any] = {key, self.model, self.viewer, self.run, self.case, self.upload, self.format, *controls}
        self.outputs = [
            self.model,
            self.viewer,
            self.welcome,
            self.body,
            self.run,
            self.case,
            self.status,
            self.anyway,
            self.view,
            *controls,
        ]
        drawn = {self.model, self.viewer, *controls}
        gr.on(
            [control.change for control in controls],
            self._draw,
            drawn,
            self.view,
            show_progress="hidden",
            trigger_mode="always_last",
        )
        self.run.input(self._open_run, self.inputs, self.outputs, **LONG)
        self.case.input(self._open_case, self.inputs, self.outputs, **LONG)
        self.upload.upload(self._open_upload, self.inputs, self.outputs, **LONG)
        self.anyway.click(self._open_anyway, self.inputs, self.outputs, **LONG)
        save.click(self._save, self.inputs, [file, self.status], show_progress="hidden").success(
            None,
            file,
            js=_DOWNLOAD,
        )

    def open_newest(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        yield from self._open_run(values | {self.run: None}, request)

    def _open_run(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        """Open the chosen run, or else the newest, at its first case."""
        runs = self.shelf.runs(values[self.key])
        name = values[self.run] if values[self.run] in runs else next(iter(runs), None)
        yield {
            self.welcome: gr.Column(visible=not runs),
            self.body: gr.Row(visible=bool(runs)),
            self.run: gr.Dropdown(choices=list(runs), value=name),
        }
        if name is None:
            return
        try:
            model = Model(runs[name], self.device)
        except InputError as error:
            yield {
                self.model: None,
                self.viewer: None,
                self.view: "",
                self.status: note(error, "problem"),
                self.welcome: gr.Column(visible=True),
            }
            return
        cases, observers = list(self._cases(model.run)), model.run.observers
        yield {
            self.model: model,
            self.viewer: None,
            self.status: "",
            self.anyway: gr.Button(visible=False),
            self.view: note("Pick a case or add a scan.", "empty"),
            self.case: gr.Dropdown(choices=cases, value=next(iter(cases), None), visible=bool(cases)),
            self.position: gr.Slider(label=f"From {observers[0]} to {observers[-1]}", visible=model.run.p > 1),
        }
        if cases:
            yield from self._open_case(values | {self.model: model, self.case: cases[0]}, request)

    def _cases(self, run: Run) -> dict[str, tuple[Cases, Case]]:
        """Those of the tables named at launch, and a demo run's held-out phantoms."""
        found = {}
        if run.synthetic:
            with suppress(InputError):
                cases = read_table(run.folder / EXAMPLES / "cases.csv")
                found = {cases.cases[k].name: (cases, cases.cases[k]) for k in run.validation[0]}
        for title, table in self.tables.items():
            with suppress(InputError):  # not every CSV file is a table of cases
                cases = read_table(table)
                found |= {f"{case.name} ({title})": (cases, case) for case in cases.cases}
        return found

    def _open_case(self, values: Updates, request: gr.Request, insist: bool = False) -> Iterator[Updates]:
        def outline(model: Model) -> Viewer:
            cases, case = self._cases(model.run)[values[self.case]]
            cases = match_channels(replace(cases, cases=[case]), model.run.channels)
            scan = model.read(*cases.cases[0].images)
            return Viewer(case.name, model(scan), _outlines(cases, model.run))

        yield from self._open(outline, insist, values, request)

    def _open_upload(self, values: Updates, request: gr.Request, insist: bool = False) -> Iterator[Updates]:
        def outline(model: Model) -> Viewer:
            path = uploaded_scan(values[self.upload])
            return Viewer(stem(path), model(model.read(path)), {})

        yield {self.case: None}
        yield from self._open(outline, insist, values, request)

    def _open_anyway(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        yield from (self._open_case if values[self.case] else self._open_upload)(values, request, insist=True)

    def _model(self, values: Updates) -> Model:
        if values[self.model] is None:
            raise InputError("Choose a trained model first.")
        return values[self.model]

    def _open(
        self, outline: Callable[[Model], Viewer], insist: bool, values: Updates, request: gr.Request
    ) -> Iterator[Updates]:
        can_insist = False

        def work(progress: Listener) -> Viewer:
            nonlocal can_insist
            model = copy(self._model(values))
            model.insist = insist
            progress(Progress("Outlining"))
            try:
                return outline(model)
            except DoubtfulScanError as error:
                can_insist = True
                raise InputError(error.finding) from error

        job = Job(work, request)
        for event in job:
            yield {self.status: bar(event), self.anyway: gr.Button(visible=False)}
        if (viewer := job.result) is None:
            yield {self.status: job.failure, self.anyway: gr.Button(visible=can_insist)}
            return
        (level, width), slices = viewer.window, len(viewer.pixels)
        step = float(10 ** np.floor(np.log10(width) - 2))
        level, width = (round(round(value / step) * step, 12) for value in (level, width))
        start: Updates = {self.viewer: viewer, self.slice: viewer.best_slice + 1, self.level: level, self.width: width}
        yield {
            self.viewer: viewer,
            self.status: note("You asked for this scan although it is unlike the training scans.") if insist else "",
            self.anyway: gr.Button(visible=False),
            self.view: self._draw(values | start),
            self.slice: gr.Slider(maximum=max(slices, 2), value=start[self.slice], visible=slices > 1),
            self.level: gr.Slider(level - width, level + width, level, step=step),
            self.width: gr.Slider(step, 3 * width, width, step=step),
        }

    def _draw(self, values: Updates) -> Any:
        viewer, position = values[self.viewer], values[self.position]
        if viewer is None or None in (position, values[self.slice], values[self.level], values[self.width]):
            return gr.skip()
        outputs, observers, disputed = (layer in values[self.layers] for layer in _LAYERS)
        index = int(min(values[self.slice], len(viewer.pixels))) - 1
        picture = viewer.picture(
            index, position, (values[self.level], values[self.width]), outputs, observers, disputed
        )
        run = values[self.model].run
        keys = [("your choice", CHOSEN_COLOUR)] + [("disagreement", DISPUTED_COLOUR)] * disputed
        keys += [(f"mask {k}", colour) for k, colour in enumerate(member_colours(run.p), 1)] * outputs
        keys += list(zip(viewer.outlines, OBSERVER_COLOURS, strict=False)) if observers else []
        legend = "".join(
            f'<span><i style="background: {colour}"></i>{html.escape(name)}</span>' for name, colour in keys
        )
        return (
            note(f"{viewer.name}: at {position:.2f}, {viewer.size(position)}", "large")
            + f'<img class="view" alt="The slice with its contours" src="{data_address(picture)}">'
            + f'<div class="legend">{legend}</div>'
        )

    def _save(self, values: Updates) -> tuple[str | None, str]:
        viewer, form, folder = values[self.viewer], values[self.format], scratch_folder()
        try:
            if viewer is None:
                raise InputError("Pick a case or add a scan first.")
            require_writable(form, viewer.prediction.scan, Path(viewer.name))
            WRITERS[form](folder, viewer.prediction.files(float(values[self.position])))
        except InputError as error:
            shutil.rmtree(folder)
            return None, note(error, "problem")
        (written,) = folder.iterdir()
        return str(written.rename(folder / f"{viewer.name}-{written.name}")), ""

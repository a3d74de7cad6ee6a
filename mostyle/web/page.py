"""The page: choose pictures, watch the set arrive, then pick from it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

import mostyle
from core.app.errors import InputError
from core.app.progress import Listener
from core.app.web.jobs import LONG, Job, bar, note, on_worker, stop_job
from core.app.web.server import launch, new_page
from core.app.web.shelf import Shelf
from mostyle.commands.resources import load_networks
from mostyle.runs.run import Run
from mostyle.settings import Settings
from mostyle.web.chooser import Chooser, Updates
from mostyle.web.form import Form


def serve(folders: Sequence[Path], output: Path | None, device: str, weights: Path | None, **server: Any) -> None:
    def build() -> gr.Blocks:
        shelf = Shelf(output or Path("mostyle-runs"), folders)
        on_worker(lambda: load_networks(Settings().quality, weights, device))
        return Page(shelf, {"device": device, "weights": weights}).blocks

    launch(build, **server, most_upload="100mb")


class Page:
    def __init__(self, shelf: Shelf, engine: dict[str, Any]) -> None:
        self.shelf, self.engine, self.blocks = shelf, engine, new_page("mostyle")
        with self.blocks:
            self.key = shelf.key_component()
            gr.HTML(
                "<h1>mostyle</h1><p>See your photo on its way to a painting, then choose.</p>", elem_classes="masthead"
            )
            with gr.Row():
                with gr.Column(scale=1, min_width=300):
                    self.form = form = Form()
                    self.earlier = gr.Dropdown(
                        label="Open an earlier set", value=None, interactive=True, filterable=False
                    )
                with gr.Column(scale=3, min_width=320):
                    with gr.Row(equal_height=True):
                        self.status = gr.HTML(note("Your range of images will appear here.", "empty"), elem_id="status")
                        self.stop = gr.Button("Stop", variant="stop", visible=False, scale=0, min_width=100)
                    self.chooser = chooser = Chooser()

            shown = [self.status, self.stop, self.earlier, form.paint, *chooser.outputs]
            everything = {self.key, self.earlier, *form.inputs, *chooser.inputs}
            self.blocks.load(self.welcome, self.key, [self.key, self.earlier], show_progress="hidden")
            form.paint.click(self.paint, everything, shown, scroll_to_output=True, **LONG)
            chooser.more.click(self.more, everything, shown, **LONG)
            chooser.resume.click(self.resume, everything, shown, **LONG)
            chooser.finish.click(self.finish, everything, shown, **LONG)
            self.earlier.input(self.open, everything, shown, show_progress="hidden")
            self.stop.click(stop_job, show_progress="hidden")

    def welcome(self, key: str) -> tuple[str, gr.Dropdown]:
        key = self.shelf.ensured(key)
        return key, gr.Dropdown(choices=list(self.shelf.runs(key)))

    def open(self, values: Updates) -> Updates:
        try:
            run = mostyle.open_run(self.shelf.find(values[self.key], values[self.earlier]))
            return {self.status: "", **self.chooser.show(run)}
        except InputError as error:
            return {self.status: note(error, "problem")}

    def paint(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        def work(progress: Listener) -> Run:
            photo, styles, options = self.form.read(values)
            place = self.shelf.new_place(values[self.key], photo.stem)
            return mostyle.stylise(photo, styles, output=place, progress=progress, **options, **self.engine)

        yield from self._make_set(work, values, request)

    def more(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        def work(progress: Listener) -> Run:
            run, first = self.chooser.choice(values)
            first, second = sorted([first, int(values[self.chooser.other] or first)])
            place = self.shelf.new_place(values[self.key], f"{Path(run.photo).stem} between {first} and {second}")
            return mostyle.between(run, first, second, output=place, progress=progress, **self.engine)

        yield from self._make_set(work, values, request)

    def resume(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        yield from self._make_set(
            lambda progress: mostyle.resume(self.chooser.choice(values)[0], progress=progress, **self.engine),
            values,
            request,
        )

    def finish(self, values: Updates, request: gr.Request) -> Iterator[Updates]:
        def work(progress: Listener) -> Path:
            (run, number), size = self.chooser.choice(values), int(values[self.chooser.print_size] or 0)
            place = self.shelf.new_place(values[self.key], f"{Path(run.photo).stem[:40]} {number} at {size}")
            path = place.with_name(f"{place.name}.{values[self.chooser.print_format]}")
            return mostyle.finish(run, number, size=size, output=path, progress=progress, **self.engine)

        job = Job(work, request)
        yield self._busy()
        for event in job:
            yield {self.status: bar(event)}
        offer = self.chooser.offer_print(job.result) if job.result else {}
        yield self._idle(job.failure or note("Your print is ready."), values) | offer

    def _make_set(self, work: Callable[[Listener], Run], values: Updates, request: gr.Request) -> Iterator[Updates]:
        job = Job(work, request)
        yield self._busy()
        for event in job:
            yield {self.status: bar(event)} | (self.chooser.preview(event.detail) if event.detail else {})
        shown = self.chooser.show(mostyle.open_run(job.folder)) if job.folder else {}
        yield self._idle(job.failure, values) | shown

    def _busy(self) -> Updates:
        return {self.stop: gr.Button(visible=True), self.form.paint: gr.Button(interactive=False)}

    def _idle(self, status: str, values: Updates) -> Updates:
        return {
            self.status: status,
            self.stop: gr.Button(visible=False),
            self.form.paint: gr.Button(interactive=True),
            self.earlier: gr.Dropdown(choices=list(self.shelf.runs(values[self.key])), value=None),
        }

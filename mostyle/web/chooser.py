"""Choosing from a set: by its gallery, a slider or the plot, which all stay in step."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import gradio as gr
import numpy as np
from PIL import Image

from core.app.errors import InputError
from core.app.web.jobs import note
from core.app.web.server import offered, scratch_folder
from mostyle.io.pictures import flattened, read_picture
from mostyle.runs.outputs import plot_of
from mostyle.runs.run import Run
from mostyle.settings import MAX_P, MAX_PRINT_SIDE, PRINT_SIZE

Updates = dict[Any, Any]  # by component


@dataclass
class _Shown:
    run: Run
    pictures: list[Image.Image]  # small, for the gallery and the plot
    places: np.ndarray | None = None  # of the members in the plot


class Chooser:
    def __init__(self) -> None:
        self.shown = gr.State()
        self.gallery = gr.Gallery(
            show_label=False,
            visible=False,
            allow_preview=False,
            buttons=[],
            interactive=False,
            container=False,
            format="jpeg",
            elem_id="set",
            elem_classes="strip",
        )
        self.live = gr.Image(
            show_label=False, visible=False, buttons=[], interactive=False, format="jpeg", height=480, elem_id="live"
        )
        self.resume = gr.Button("Continue painting this set", visible=False)
        with gr.Column(visible=False) as self.panel:
            self.number = gr.Slider(
                1, MAX_P, 1, step=1, label="From photo to painting", buttons=[], interactive=True, elem_id="number"
            )
            with gr.Row():
                with gr.Column(scale=3, min_width=300):
                    self.caption = gr.HTML(elem_id="caption")
                    self.compare = gr.ImageSlider(
                        label="Drag to compare with your photo",
                        slider_position=12,
                        format="png",
                        interactive=False,
                        buttons=["fullscreen"],
                        elem_id="compare",
                    )
                    with gr.Row():
                        self.one, self.all = (
                            gr.DownloadButton("Download this image", variant="primary"),
                            gr.DownloadButton("Download the set"),
                        )
                with gr.Column(scale=2, min_width=280):
                    self.plot = gr.Image(show_label=False, format="png", interactive=False, buttons=[], elem_id="plot")
                    with gr.Group():
                        self.other = gr.Dropdown(
                            label="Want something between this image and", interactive=True, filterable=False
                        )
                        self.more = gr.Button("More between these two")
                    with gr.Group():
                        with gr.Row():
                            self.print_size = gr.Number(
                                PRINT_SIZE,
                                label="Long side, pixels",
                                precision=0,
                                maximum=MAX_PRINT_SIDE,
                                min_width=110,
                            )
                            self.print_format = gr.Dropdown(
                                ["png", "jpg", "tif"], label="Format", min_width=90, filterable=False
                            )
                        self.finish = gr.Button("Finish at print size")
                    self.print = gr.DownloadButton("Download the print", variant="primary", visible=False)
            with gr.Accordion("The command that repeats this set", open=False):
                self.command = gr.HTML(elem_id="command")

        self.inputs = [self.shown, self.number, self.other, self.print_size, self.print_format]
        chosen = [self.gallery, self.caption, self.compare, self.plot, self.one, self.other]
        self.outputs = [
            *chosen,
            self.shown,
            self.live,
            self.resume,
            self.panel,
            self.number,
            self.all,
            self.print,
            self.command,
        ]
        self.number.change(
            self._choose, [self.shown, self.number], chosen, show_progress="hidden", trigger_mode="always_last"
        )
        self.gallery.select(_clicked_in_gallery, self.shown, self.number, show_progress="hidden")
        self.plot.select(_clicked_in_plot, self.shown, self.number, show_progress="hidden")

    def choice(self, values: Updates) -> tuple[Run, int]:
        if values[self.shown] is None:
            raise InputError("Paint or open a set first.")
        return values[self.shown].run, int(values[self.number])

    def preview(self, pictures: list[Image.Image]) -> Updates:
        pictures = list(map(flattened, pictures))
        return {
            self.shown: None,
            self.gallery: gr.Gallery(_numbered(pictures), visible=True, selected_index=None),
            self.live: gr.Image(pictures[len(pictures) * 2 // 3], visible=True),
            self.panel: gr.Column(visible=False),
            self.resume: gr.Button(visible=False),
        }

    def show(self, run: Run) -> Updates:
        shown = _Shown(run, [flattened(read_picture(path, most=512)) for path in run.images])
        p = len(shown.pictures)
        updates = {
            self.shown: shown,
            self.live: gr.Image(visible=False),
            self.resume: gr.Button(visible=not run.finished),
            self.panel: gr.Column(visible=p > 0),
            self.gallery: gr.Gallery(visible=False),
        }
        if not p:  # killed before any image was written
            return updates
        archive, number = scratch_folder() / f"{Path(run.photo).stem}-set.zip", p // 2 + 1
        with ZipFile(archive, "w") as file:
            for path in filter(None, [*run.images, run.sheet, run.plot]):
                file.write(path, path.name)
        return (
            updates
            | self._choose(shown, number)
            | {
                self.gallery: gr.Gallery(_numbered(shown.pictures), visible=True, selected_index=number - 1),
                self.number: gr.Slider(maximum=max(p, 2), value=number, visible=p > 1),
                self.all: str(archive),
                self.print: gr.DownloadButton(visible=False),
                self.command: note(run.command(), "code"),
            }
        )

    def offer_print(self, path: Path) -> Updates:
        return {self.print: gr.DownloadButton(value=offered(path), visible=True)}

    def _choose(self, shown: _Shown | None, number: int) -> Updates:
        if shown is None or not 1 <= (number or 0) <= len(shown.pictures):
            return gr.skip()
        run, k = shown.run, int(number) - 1
        plot, shown.places = plot_of(run, shown.pictures, k, compact=True)
        others = [(f"{n}  {run.label(result)}", n) for n, result in enumerate(run.results, 1) if n != number]
        image = offered(run.images[k], f"{Path(run.photo).stem}-{k + 1}.png")
        return {
            self.gallery: gr.Gallery(selected_index=k),
            self.caption: note(f"{k + 1} · {run.label(run.results[k])}", "large"),
            self.compare: (offered(run.folder / "photo.png"), image),
            self.plot: plot,
            self.one: image,
            self.other: gr.Dropdown(choices=others, value=others[min(k, len(others) - 1)][1] if others else None),
        }


def _numbered(pictures: list[Image.Image]) -> list[tuple[Image.Image, str]]:
    return [(picture, str(number)) for number, picture in enumerate(pictures, 1)]


def _clicked_in_gallery(shown: _Shown | None, event: gr.SelectData) -> Any:
    return gr.skip() if shown is None else event.index + 1


def _clicked_in_plot(shown: _Shown | None, event: gr.SelectData) -> Any:
    if shown is None or shown.places is None:
        return gr.skip()
    return int(np.linalg.norm(shown.places - event.index, axis=2).min(1).argmin()) + 1

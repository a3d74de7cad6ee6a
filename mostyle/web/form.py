"""The pictures and settings that a set is made from."""

from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image, ImageOps

import assets
from core.app.errors import InputError
from core.app.web.jobs import note
from core.app.web.server import offered
from mostyle.io.pictures import read_picture
from mostyle.settings import MAX_P, MAX_STYLES, METHODS, QUALITIES, Settings
from mostyle.web.chooser import Updates

_EXAMPLES = [("cat", ["starry_night"]), ("coffee", ["autumn_strokes"]), ("cat", ["starry_night", "stained_glass"])]
_LARGEST = 2048


class Form:
    def __init__(self) -> None:
        # gr.File, since gr.Image would convert the upload and refuse HEIC.
        self.photo = gr.File(label="Your photo", height=96, elem_id="photo", elem_classes="drop")
        self.styles = gr.File(
            label="One or more paintings", file_count="multiple", height=96, elem_id="styles", elem_classes="drop"
        )
        given = gr.Gallery(
            show_label=False,
            visible=False,
            allow_preview=False,
            buttons=[],
            interactive=False,
            elem_id="given",
            elem_classes="strip",
        )
        trouble = gr.HTML(visible=False, elem_id="trouble")
        self.paint = gr.Button("Paint the range", variant="primary", size="lg")
        gr.HTML(note("Or try an example:"))
        examples = gr.Gallery(
            [_example_picture(*example) for example in _EXAMPLES],
            show_label=False,
            allow_preview=False,
            buttons=[],
            interactive=False,
            container=False,
            elem_id="examples",
            elem_classes="strip",
        )
        default = Settings()
        with gr.Accordion("More settings", open=False):
            self.options: dict[str, Any] = {
                "quality": gr.Radio(list(QUALITIES), value=default.quality, label="Quality"),
                "p": gr.Slider(1, MAX_P, default.p, step=1, label="Number of images"),
                "size": gr.Number(
                    0,
                    label="Long side in pixels",
                    info="0 lets the quality decide.",
                    precision=0,
                    minimum=0,
                    maximum=_LARGEST,
                ),
                "keep_colours": gr.Checkbox(default.keep_colours, label="Keep the photo's colours"),
                "stroke_size": gr.Slider(0.25, 4, default.stroke_size, step=0.25, label="Stroke size"),
                "protect": gr.File(label="Mask: white stays the photo", height=96, elem_classes="drop"),
                "styles_only": gr.Checkbox(default.styles_only, label="Only the paintings compete"),
                "method": gr.Radio(list(METHODS), value=default.method, label="Method"),
                "seed": gr.Number(default.seed, label="Seed", precision=0),
            }
        self.inputs = [self.photo, self.styles, *self.options.values()]
        examples.select(_example_files, None, [self.photo, self.styles], show_progress="hidden")
        gr.on(
            [self.photo.change, self.styles.change],
            _thumbnails,
            [self.photo, self.styles],
            [given, trouble],
            show_progress="hidden",
            trigger_mode="always_last",
        )

    def read(self, values: Updates) -> tuple[Path, list[Path], dict[str, Any]]:
        if not values[self.photo] or not values[self.styles]:
            raise InputError("Add a photo and at least one painting, or click an example.")
        options = {name: values[control] for name, control in self.options.items()}
        return (
            Path(values[self.photo]),
            [Path(style) for style in values[self.styles]],
            options | {"size": options["size"] or None},
        )


def _example_picture(photo: str, styles: list[str]) -> Image.Image:
    """The photo, with the styles as a band beside it."""
    picture = ImageOps.fit(read_picture(assets.PHOTOS[photo]), (240, 180))
    for k, style in enumerate(styles):
        picture.paste(
            ImageOps.fit(read_picture(assets.STYLES[style]), (100, 180 // len(styles))), (140, k * 180 // len(styles))
        )
    return picture


def _example_files(event: gr.SelectData) -> tuple[str, list[str]]:
    photo, styles = _EXAMPLES[event.index]
    return offered(assets.PHOTOS[photo]), [offered(assets.STYLES[style]) for style in styles]


def _thumbnails(photo: str | None, styles: list[str] | None) -> tuple[gr.Gallery, gr.HTML]:
    pictures, problems = [], []
    for path in filter(None, [photo, *(styles or [])[:MAX_STYLES]]):
        try:
            pictures.append(read_picture(Path(path), most=240))
        except InputError as error:
            problems.append(str(error))
    return gr.Gallery(pictures, visible=bool(pictures)), gr.HTML(
        note("\n".join(problems), "problem"), visible=bool(problems)
    )

"""The page: one tab to explore a model's masks, and one to train."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from core.app.device import choose_device
from core.app.errors import InputError
from core.app.web.jobs import LONG
from core.app.web.server import launch, new_page
from core.app.web.shelf import Shelf
from moseg.runs import open_run
from moseg.web.mask_tab import MaskTab
from moseg.web.train_tab import DEMO, TrainTab
from moseg.web.uploads import tables_in


def serve(run: Path | None, data: Sequence[Path], output: Path | None, device: str, **server: Any) -> None:
    choose_device(device)
    if run is not None:
        open_run(run).require_finished()
    if missing := [folder for folder in data if not folder.is_dir()]:
        raise InputError(f"{missing[0]} is not a folder. Give --data the folder that holds your table of cases.")
    tables = tables_in([folder.resolve() for folder in data])
    launch(
        lambda: _build(Shelf(output or Path("moseg-runs"), [run] if run else []), tables, device),
        **server,
        most_upload="2gb",
    )


def _build(shelf: Shelf, tables: dict[str, Path], device: str) -> gr.Blocks:
    with new_page("moseg") as page:
        key = shelf.key_component()
        gr.HTML(
            "<h1>moseg</h1><p>Slide from one observer's way of outlining to the other's, then choose. "
            "Research software, not a medical device.</p>",
            elem_classes="masthead",
        )
        with gr.Tabs() as tabs:
            with gr.Tab("Choose a mask", id="mask"):
                mask_tab = MaskTab(shelf, key, tables, device)
            with gr.Tab("Check and train", id="train"):
                train_tab = TrainTab(shelf, key, tables, device)

        demo = mask_tab.demo.click(
            lambda: (gr.Tabs(selected="train"), DEMO), None, [tabs, train_tab.cases], show_progress="hidden"
        )
        for changed in (
            page.load(shelf.ensured, key, key, show_progress="hidden"),
            demo.then(train_tab.train, train_tab.inputs, train_tab.outputs, **LONG),
            train_tab.start.click(train_tab.train, train_tab.inputs, train_tab.outputs, **LONG),
            train_tab.resume.click(train_tab.continue_training, train_tab.inputs, train_tab.outputs, **LONG),
        ):
            changed.then(mask_tab.open_newest, mask_tab.inputs, mask_tab.outputs, **LONG)
    return page

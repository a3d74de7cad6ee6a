"""Every feature through the command, Python and the page, on a usual input and on one ten times as large.

python benchmarks/features.py PHOTO PAINTING [--apps mostyle moseg] [--ways command python page] [--scales 1 10]

PHOTO is a 12-megapixel phone photo. Its tenfold is an enlargement, and the scans are synthetic.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from browser import opened
from measure import Measured, call, command, header, row
from synthetic import write_ball

from moseg.io.spreadsheet import write_table
from mostyle.io.pictures import fitted_size, read_picture

Found = Iterator[tuple[str, Measured]]  # by feature


@dataclass(frozen=True)
class Feature:
    name: str
    function: str
    words: list[object]  # after the app's name
    arguments: list[object]
    options: dict[str, Any]


def feature(name: str, function: str, *arguments: object, **options: Any) -> Feature:
    """One whose command is the function's name, its arguments and its options."""
    flags = [word for key, value in options.items() for word in (f"--{key}", value)]
    main_job = function.startswith("stylise")
    return Feature(name, function, [*[function] * (not main_job), *arguments, *flags], list(arguments), options)


class Mostyle:
    """Drafts, so that the work round the painting shows."""

    def __init__(self, folder: Path, scale: int) -> None:
        self.photo, self.size, self.print_size = chosen.photo, round(512 * scale**0.5), round(2000 * scale**0.5)
        if scale > 1:
            photo, self.photo = read_picture(chosen.photo), folder / "large.jpg"
            photo.resize(fitted_size(photo.size, max(photo.size) * scale**0.5)).save(self.photo, quality=90)
        (photos := folder / "photos").mkdir()
        for k in range(2 * scale):
            shutil.copyfile(chosen.photo, photos / f"{k}{chosen.photo.suffix}")
        (paintings := folder / "paintings").mkdir()
        for k in range(5 * scale):
            shutil.copyfile(chosen.painting, paintings / f"{k}{chosen.painting.suffix}")
        draft = {"styles": chosen.painting, "quality": "draft"}
        self.features = [
            feature("a set", "stylise", self.photo, **draft, size=self.size, output="run"),
            feature("between", "between", "run", 2, 3, output="more"),
            feature("finish", "finish", "run", 3, size=self.print_size, output="print.png"),
            feature("adjust", "adjust", "run", 3, variations=1, colours=0.5, output="adjusted"),
            Feature("like", "like", [photos, "--like", "run", 3, "--size", 512], [photos, "run", 3], {"size": 512}),
            feature("preview", "preview", self.photo, paintings),
            feature("a folder", "stylise_folder", photos, **draft, size=96, output="sets"),
        ]

    def on_the_page(self, results: Path) -> Found:
        with opened("mostyle") as visit:
            page = visit.page
            yield "upload", visit.uploaded("Add your photo", self.photo)
            visit.uploaded("Add one or more paintings", chosen.painting)
            page.get_by_text("Gallery of paintings").click()
            yield "preview, 4 paintings", visit.clicked("Try them on my photo")
            page.get_by_text("More settings").click()
            page.get_by_label("Quality").select_option("draft")
            page.get_by_label("Long side in pixels").fill(str(self.size))
            with visit.timed() as whole:
                with visit.timed() as found:
                    visit.button("Paint the range").click()
                    page.locator("#live").wait_for()
                visit.done()
            yield "first previews", found
            yield "a set", whole
            with visit.timed() as found:
                page.locator("#strip button").nth(1).click()
                visit.done()
            yield "choose an image", found
            page.get_by_label("Width, cm").fill(f"{self.print_size / 300 * 2.54:.1f}")
            yield "proof", visit.clicked("Proof")
            yield "finish", visit.clicked("Make the print")
            own_set = page.get_by_label("Open an earlier set").input_value()
            for name, tool, button in [
                ("between", "In between", "More between these two"),
                ("3 variations", "Variations", "Make 3 variations"),
            ]:
                visit.clicked(tool)
                yield name, visit.clicked(button)
                page.get_by_label("Open an earlier set").select_option(own_set)
            visit.button("Paint the range").click()
            page.locator("#live").wait_for()
            yield "Stop", visit.clicked("Stop")


class Moseg:
    def __init__(self, folder: Path, scale: int) -> None:
        (data := folder / "data").mkdir()
        rows = [[f"c{k}", *write_ball(data, f"c{k}", (160, 160, 32), [8, 10], ".nii.gz")] for k in range(20 * scale)]
        write_table(table := data / "cases.csv", ["case", "image", "a", "b"], rows)
        side = round(256 * scale ** (1 / 3))
        self.data, self.scan = data, folder / write_ball(folder, "scan", (side, side, side // 4), [], ".nii.gz")[0]
        self.cases = len(rows)
        self.features = [
            feature("check", "check", table),
            feature("train", "train", table, steps=100, output="run"),
            feature("evaluate", "evaluate", "run", table, output="scores"),
            feature("predict", "predict", "run", self.scan, output="masks"),
            feature("match", "match", "run", table),
            feature("export", "export", "run", output="model.onnx"),
        ]

    def on_the_page(self, results: Path) -> Found:
        with opened("moseg", results / "run", "--data", self.data) as visit:
            visit.done()
            yield "predict", visit.uploaded("Add scans, or DICOM files", self.scan)
            yield "slider", Measured(visit.slider_seconds())
            yield "another plane", visit.clicked("Sagittal")
            yield "download a mask", visit.downloaded("Download this mask")
            visit.page.get_by_label("Scans", exact=True).select_option("data/cases.csv")
            visit.done()
            yield "review list", visit.clicked(f"Rank these {self.cases} scans")
            visit.page.get_by_text("Match my outlines").click()
            yield "match", visit.clicked("Place the table's observers")
            visit.clicked("Train and runs")
            visit.page.get_by_label("Cases").select_option("data/cases.csv")
            yield "check", visit.clicked("Check")
            with visit.timed() as found:
                visit.button("Train").click()
                visit.until("#status", "Step")
            yield "train, to the first step", found
            yield "Stop", visit.clicked("Stop")


def run(app: str, way: str, inputs: Mostyle | Moseg, folder: Path) -> Found:
    """The page uses the run that the command made."""
    if way == "page":
        yield from inputs.on_the_page(folder / "command")
        return
    (place := folder / way).mkdir()
    for one in inputs.features:
        if way == "command":
            yield one.name, command(sys.executable, "-m", app, *one.words, folder=place)
        else:
            yield one.name, call(app, one.function, one.arguments, one.options, place)


APPS = {"mostyle": Mostyle, "moseg": Moseg}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo", type=lambda text: Path(text).resolve())
parser.add_argument("painting", type=lambda text: Path(text).resolve())
parser.add_argument("--apps", nargs="+", choices=APPS, default=list(APPS))
parser.add_argument("--ways", nargs="+", default=["command", "python", "page"])
parser.add_argument("--scales", nargs="+", type=int, default=[1, 10])
parser.add_argument("--keep", type=Path, help="a folder for the inputs and results")
chosen = parser.parse_args()

for app in chosen.apps:
    table: dict[tuple[str, int], dict[str, Measured]] = {}
    for scale in chosen.scales:
        with tempfile.TemporaryDirectory() as scratch:
            (folder := (chosen.keep or Path(scratch)).resolve() / f"{app}-{scale}").mkdir(parents=True)
            inputs = APPS[app](folder, scale)
            for way in chosen.ways:
                for name, found in run(app, way, inputs, folder):
                    table.setdefault((name, scale), {})[way] = found
                    print(app, scale, way, name, found, file=sys.stderr)
    names = [name for name, _ in table]
    header(app, "input", *chosen.ways)
    for name, scale in sorted(table, key=lambda key: names.index(key[0])):
        row(name, f"{scale}x", *(table[name, scale].get(way, "") for way in chosen.ways))

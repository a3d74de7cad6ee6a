"""The set or series that is open, and the image that is chosen in it, as its folder has them now."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar
from zipfile import ZipFile

import torch
from PIL import Image

from core.app.errors import InputError
from core.app.records import RECORD
from core.app.web.scratch import made_once, offered, scratch_folder, version_of
from core.app.web.shelf import file_stem
from core.app.web.visit import clipped
from mostyle.io.pictures import flattened, read_picture
from mostyle.io.writing import write_picture
from mostyle.runs.outputs import plot_of
from mostyle.runs.run import Result, Run, open_run
from mostyle.runs.series import Series, is_series
from mostyle.runs.tensors import pyramid_of, to_picture, with_opacity
from mostyle.web.pictures import THUMBNAIL, thumbnail


@dataclass(frozen=True)
class Shown:
    name: str
    folder: Path
    run: Run | None  # None for a series
    images: list[tuple[Run, Result]]
    position: float  # from 1
    snap: ClassVar[float] = 0.085  # of the way to the next image: a slider this near an image means that image

    @staticmethod
    def of(name: str, folder: Path, position: str) -> "Shown":
        run = None if is_series(folder) else open_run(folder)
        images = [(one, result) for one in ([run] if run else Series(folder).runs()) for result in one.results]
        if lost := [result.file for one, result in images if not (one.folder / result.file).is_file()]:
            raise InputError(
                f"The set {name} has lost {', '.join(lost)}. Put that back in its folder, or paint it anew."
            )
        place = clipped(position, 1, max(len(images), 1), len(images) // 2 + 1 if run else 1)
        is_between = _is_line(run) and abs(place - round(place)) > Shown.snap
        return Shown(name, folder, run, images, round(place, 2) if is_between else round(place))

    @property
    def number(self) -> int:
        """Of the chosen image, or of the one before the position."""
        return int(self.position)

    @property
    def is_between(self) -> bool:
        return self.position != self.number

    @property
    def is_line(self) -> bool:
        return _is_line(self.run)

    @property
    def is_finished(self) -> bool:
        return self.run is None or self.run.finished

    @property
    def chosen(self) -> tuple[Run, Result]:
        return self.images[self.number - 1]

    @property
    def files(self) -> list[Path]:
        return [run.folder / result.file for run, result in self.images]

    @property
    def stem(self) -> str:
        return file_stem(self.name)

    def caption(self, number: int) -> str:
        run, result = self.images[number - 1]
        return f"{number} · {run.label(result) if self.run else Path(run.photo).stem}"

    def image_download(self) -> tuple[Path, str]:
        """Between two images it is their blend, as on the screen."""
        name = f"{self.stem}-image-{self.position:g}.png"
        if not self.is_between:
            return self.files[self.number - 1], name
        lower, upper = (read_picture(file).convert("RGBA") for file in self.files[self.number - 1 : self.number + 1])
        blend = Image.blend(lower, upper, self.position - self.number)
        path = scratch_folder() / "blend.png"
        write_picture(path, blend if blend.getchannel("A").getextrema() != (255, 255) else flattened(blend))
        return path, name

    def set_download(self) -> tuple[Path, str]:
        path = scratch_folder() / "set.zip"
        with ZipFile(path, "w") as archive:
            for number, file in enumerate(self.files, 1):
                archive.write(file, f"{self.stem}-image-{number}.png")
            for extra in (self.folder / "sheet.png", self.folder / "front.png"):
                if extra.exists():
                    archive.write(extra, f"{self.stem}-{extra.name}")
        return path, f"{self.stem}.zip"

    def view(self) -> dict[str, Any]:
        if not self.images:  # a kill leaves only the latest sheet
            latest = [path for path in (self.folder / "sheet.png", self.folder / "photo.png") if path.exists()]
            return {"so_far": offered(latest[0]) if latest else ""}
        run = self.chosen[0]
        with Image.open(self.files[self.number - 1]) as picture:
            size = picture.size
        # The slider needs every image of a line at hand.
        layers = range(1, len(self.images) + 1) if self.is_line else [self.number]
        return {
            "thumbnails": [(thumbnail(file), self.caption(number)) for number, file in enumerate(self.files, 1)],
            "layers": {number: offered(self.files[number - 1]) for number in layers},
            "photo": offered(run.folder / "photo.png"),
            "size": size,
        }

    def colour_ends(self) -> tuple[str, str]:
        """The chosen image in its paintings' colours and in the photo's. Any other colours are a blend of the two."""
        run, result = self.chosen
        painted = run.painted(result) if run.painted(result).exists() else self.files[self.number - 1]

        def write(path: Path) -> None:
            device = torch.device("cpu")
            pyramid = pyramid_of(run.sources(), replace(run.settings, colours=0, keep_colours=False), device)
            image = with_opacity(read_picture(painted), device)
            image[:, :3] = pyramid.coloured(image[:, :3], torch.tensor([result.mix]))
            write_picture(path, to_picture(image[0]))

        return offered(painted), made_once(("photo's colours", version_of(painted)), "tinted.png", write)

    def plot(self) -> dict[str, Any] | None:
        """Its picture, and where each image's mark lies in it, in percent."""
        if self.run is None or self.run.plot is None:
            return None
        picture, marks = _plotted(self.folder, version := version_of(self.folder / RECORD))
        return {"picture": made_once(("plot", version), "plot.png", picture.save), "marks": marks}


@lru_cache(maxsize=8)
def _plotted(folder: Path, version: object) -> tuple[Image.Image, list[list[float]]]:
    run = open_run(folder)
    picture, places = plot_of(run, [flattened(read_picture(file, most=THUMBNAIL)) for file in run.images], compact=True)
    return picture, (100 * places[:, 0] / picture.size).tolist()


def _is_line(run: Run | None) -> bool:
    """Whether its images run from the photo to one painting, so that a place between two of them means something."""
    return run is not None and run.plot is not None and len(run.styles) == 1 and len(run.results) > 1

"""The run folder. It refers to nothing outside itself, so it can be moved."""

import shlex
from dataclasses import asdict, dataclass, fields
from pathlib import Path

from PIL import Image

from core.app.errors import InputError
from core.app.files import Place
from core.app.records import read_record, write_record
from mostyle.io.pictures import fitted_size, read_picture, resized, write_picture
from mostyle.settings import Settings
from mostyle.views.captions import caption, painting_names

FORMAT_VERSION = 2  # format 1 differs in its checkpoint, and in what its distances measure


@dataclass(frozen=True)
class Sources:
    photo: Image.Image
    paintings: list[Image.Image]
    protect: Image.Image | None  # white stays the photo
    regions: list[Image.Image | None]  # for each style; white takes it


@dataclass(frozen=True)
class Result:
    """One image.

    Attributes:
        distances: from the photo, then from each painting.
        weights: the loss weights that it ended with, likewise.
        mix: its part of each painting.
        strength: from 0 for the lightest image of its mix to 1 for the strongest.
    """

    file: str
    distances: list[float]
    weights: list[float]
    mix: list[float]
    strength: float


@dataclass
class Run:
    folder: Path
    settings: Settings
    photo: str  # these two are the files' names, without their folders
    styles: list[str]
    protected: bool
    confined: list[int]  # the styles, from 1, that have a mask
    between: list[int]  # the two images of another run that this one lies between, if it does
    results: list[Result]  # nearest to the photo first
    finished: bool = False

    @property
    def images(self) -> list[Path]:
        return [self.folder / result.file for result in self.results]

    @property
    def sheet(self) -> Path:
        return self.folder / "sheet.png"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    @property
    def style_names(self) -> list[str]:
        return painting_names(self.styles)

    def label(self, result: Result) -> str:
        return caption(self.style_names, result.mix, None if self.settings.styles_only else result.strength)

    def result(self, number: int) -> Result:
        if not 1 <= number <= len(self.results):
            advice = f"Choose from 1 to {len(self.results)}." if self.results else "Continue it with --resume."
            raise InputError(f"{self.folder} has no image {number}. {advice}")
        return self.results[number - 1]

    def command(self) -> str:
        """The command that repeats the run, in a folder that holds its files."""
        if self.between:
            return shlex.join(["mostyle", "between", "RUN", *map(str, self.between), "-p", str(self.settings.p)])
        words = ["mostyle", self.photo, "--styles", *self.styles]
        for field in fields(Settings):
            if (value := getattr(self.settings, field.name)) != field.default:
                option = "-p" if field.name == "p" else "--" + field.name.replace("_", "-")
                words += [option] if value is True else [option, str(value)]
        if self.protected:
            words += ["--protect", "MASK"]
        for number in self.confined:
            words += ["--confine", str(number), "MASK"]
        return shlex.join(words)

    def save(self) -> None:
        content = asdict(self)
        del content["folder"]
        write_record(self.folder, "mostyle", FORMAT_VERSION, content)

    def store_sources(self, sources: Sources, folder: Path) -> None:
        """Copies without metadata, large enough for any print."""
        named = {"photo.jpg": sources.photo, "protect.png": sources.protect}
        for k, (painting, region) in enumerate(zip(sources.paintings, sources.regions, strict=True), 1):
            named |= {f"style-{k}.jpg": painting, f"region-{k}.png": region}
        for name, picture in named.items():
            if picture is not None:
                write_picture(folder / name, picture)

    def sources(self, long_side: int | None = None) -> Sources:
        """With the photo at the run's own size, or at another."""

        def stored(name: str) -> Image.Image:
            return read_picture(self.folder / "sources" / name)

        photo = read_picture(self.folder / "photo.png") if long_side is None else stored("photo.jpg")
        numbers = range(1, len(self.styles) + 1)
        return Sources(
            resized(photo, fitted_size(photo.size, long_side or max(photo.size))),
            [stored(f"style-{k}.jpg") for k in numbers],
            stored("protect.png").convert("L") if self.protected else None,
            [stored(f"region-{k}.png").convert("L") if k in self.confined else None for k in numbers],
        )


def open_run(folder: Place | Run) -> Run:
    if isinstance(folder, Run):
        folder = folder.folder
    with read_record(Path(folder), "mostyle", FORMAT_VERSION) as record:
        content = {key: value for key, value in record.items() if not key.startswith("format")}
        content["settings"] = Settings(**record["settings"])
        content["results"] = [Result(**{**result, "file": f"{k}.png"}) for k, result in enumerate(record["results"], 1)]
        return Run(Path(folder), **content)

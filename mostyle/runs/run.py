"""The run folder. It refers to nothing outside itself, so it can be moved."""

import shlex
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path

from core.app.errors import InputError
from core.app.files import Place
from core.app.records import read_record, write_record
from mostyle.runs.sources import Sources, stored_sources
from mostyle.settings import Settings, option_name
from mostyle.views.captions import caption, painting_names

FORMAT_VERSION = 2  # format 1 differs in its checkpoint, its sources, and what its distances measure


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
    between_at: float | None = None  # its one image's place between those two, if that was asked for
    like: Result | None = None  # the image of another run whose look this one repeats
    adjustments: list[str] = field(default_factory=list)  # the words of `mostyle adjust`, if that made this run
    references: list[Result] = field(default_factory=list)  # the set that adjusting began from; it lies in sources
    local: bool = False  # regions have strengths of their own, in `local_file`
    sheet_name: str = "sheet.png"  # another only if a viewer held that one open at the end
    format_version: int = FORMAT_VERSION  # that of the record that was read

    @property
    def images(self) -> list[Path]:
        return [self.folder / result.file for result in self.results]

    @property
    def sheet(self) -> Path:
        return self.folder / Path(self.sheet_name).name

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    @property
    def plot(self) -> Path | None:
        """Only a range of images has one."""
        is_single_strength = self.like or self.adjustments or self.settings.strength is not None
        return None if is_single_strength else self.folder / "front.png"

    @property
    def local_file(self) -> Path:
        return self.folder / "sources" / "local.safetensors"

    def reference_file(self, reference: Result) -> Path:
        return self.folder / "sources" / f"reference-{reference.file}"

    def painted(self, result: Result) -> Path:
        """An image in its paintings' colours. A run of format 1 that kept the photo's has no such file."""
        return self.folder / ("" if self.settings.painting_colours == 1 else "painted") / result.file

    @property
    def style_names(self) -> list[str]:
        return painting_names(self.styles)

    def label(self, result: Result) -> str:
        words = caption(self.style_names, result.mix, None if self.settings.styles_only else result.strength)
        return f"{words}, adjusted" if self.adjustments else words

    def result(self, number: int) -> Result:
        if not 1 <= number <= len(self.results):
            advice = f"Choose from 1 to {len(self.results)}." if self.results else "Continue it with --resume."
            raise InputError(f"{self.folder} has no image {number}. {advice}")
        return self.results[number - 1]

    def command(self) -> str:
        """The command that repeats the run, in a folder that holds its files."""
        if self.between:
            how = ["-p", str(self.settings.p)] if self.between_at is None else ["--at", f"{self.between_at:g}"]
            return shlex.join(["mostyle", "between", "RUN", *map(str, self.between), *how])
        if self.adjustments:
            return shlex.join(["mostyle", "adjust", "RUN", *self.adjustments])
        if self.like:
            return shlex.join(["mostyle", self.photo, "--like", "RUN", Path(self.like.file).stem])
        words = ["mostyle", self.photo, "--styles", *self.styles]
        for setting in fields(Settings):
            if (value := getattr(self.settings, setting.name)) != setting.default:
                option = option_name(setting.name)
                words += [option] if value is True else [option, str(value)]
        if self.protected:
            words += ["--protect", "MASK"]
        for number in self.confined:
            words += ["--confine", str(number), "MASK"]
        return shlex.join(words)

    def save(self) -> None:
        self.format_version = FORMAT_VERSION
        content = asdict(self)
        del content["folder"], content["format_version"]
        write_record(self.folder, "mostyle", FORMAT_VERSION, content)

    def sources(self, full_photo: bool = False) -> Sources:
        """With the photo at the run's own size, unless it is asked for in full."""
        photo = None if full_photo else self.folder / "photo.png"
        return stored_sources(self.folder / "sources", photo, len(self.styles), self.protected, self.confined)


def open_run(folder: Place | Run) -> Run:
    if isinstance(folder, Run):
        folder = folder.folder
    with read_record(Path(folder), "mostyle", FORMAT_VERSION) as record:
        content = {key: value for key, value in record.items() if key != "format"}
        content["settings"] = Settings(**record["settings"])
        for key in ("results", "references"):
            content[key] = [Result(**{**result, "file": f"{k}.png"}) for k, result in enumerate(record.get(key, []), 1)]
        content["like"] = Result(**record["like"]) if record.get("like") else None
        return Run(Path(folder), **content)

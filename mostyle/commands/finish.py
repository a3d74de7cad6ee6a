"""`mostyle finish`: a chosen image, or a whole series, at print size."""

import re
from dataclasses import dataclass
from pathlib import Path

from core.app.device import choose_device
from core.app.errors import InputError, require_choice
from core.app.files import Place, fresh_file, require_new_file
from core.app.progress import Jobs, Listener, Progress, silent
from mostyle.commands.inputs import is_same_picture
from mostyle.io.pictures import flattened, read_picture
from mostyle.io.writing import format_of, write_picture
from mostyle.printing.layout import TILE, layout_of
from mostyle.runs.prints import PrintJob
from mostyle.runs.proofs import proof_of
from mostyle.runs.run import Result, Run
from mostyle.runs.series import Series, is_series, open_choice
from mostyle.settings import PRINT_DPI, PRINT_FORMATS, PRINT_SIZE

_COMPARED_AT = 16  # pixels: here a print's own detail has gone
_LEAST_KEPT_UNSAID = 0.98  # a crop that loses more of the picture is mentioned


def finish(
    run: Place | Run,
    number: int | None = None,
    *,
    size: int | str = PRINT_SIZE,
    dpi: int = PRINT_DPI,
    crop: str | float = "centre",
    proof: bool = False,
    format: str = "png",
    output: Place | None = None,
    device: str = "auto",
    weights: Place | None = None,
    progress: Listener = silent,
) -> Path:
    """Enlarge image `number` of a run for print, with the paintings' own marks as the finer detail.

    After an interruption, the same call goes on. A series with no number gives a folder of prints.

    Args:
        size: the long side in pixels, or a width and a height such as "60x40cm" or "24x16in".
        crop: the side to keep if the shapes differ: left, right, top, bottom or centre; or from 0 to 1.
        proof: write only a sheet with a few patches of the print.
        format: png, jpg or tif, where `output` does not name a file.
        output: a new PNG, JPEG or (16-bit) TIFF file; by default one in the run's folder.
        weights: not needed, since a print uses no network.
    """
    require_choice("The format", format, PRINT_FORMATS)
    order = _Order(size, dpi, crop, proof, format, device)
    if number is None and not isinstance(run, Run) and is_series(run):
        return _finish_series(Series(Path(run)), order, output, progress)
    opened, chosen = open_choice(run, number)
    if output is not None:
        path = Path(output)
    else:
        folder = opened.folder if isinstance(run, Run) else Path(run)
        path = order.path(folder, opened.folder.name if is_series(run) else Path(chosen.file).stem)
    format_of(path)
    require_new_file(path, 0)
    order.fulfil(order.job(opened, chosen, progress), path, progress)
    return path


@dataclass(frozen=True)
class _Order:
    size: int | str
    dpi: int
    crop: str | float
    proof: bool
    format: str
    device: str

    def path(self, folder: Path, name: str) -> Path:
        """It says all that makes one print of an image differ from another."""
        stem = name + "-at-" + re.sub(r"[^a-z\d.]+", "", str(self.size).lower().replace(",", "."))
        if self.dpi != PRINT_DPI:
            stem += f"-{self.dpi}dpi"
        if self.crop != "centre":
            stem += f"-{Path(str(self.crop)).name}"
        return fresh_file(folder / f"{stem}-proof", ".png") if self.proof else folder / f"{stem}.{self.format}"

    def job(self, run: Run, chosen: Result, progress: Listener, turn: bool = False) -> PrintJob:
        sources = run.sources(full_photo=True)
        layout = layout_of(sources.photo.size[::-1], self.size, self.dpi, self.crop, turn)
        if layout.kept < _LEAST_KEPT_UNSAID:
            lost = f"A print of {self.size} loses {1 - layout.kept:.0%} of {run.photo}."
            progress(Progress(f"{lost} The width comes first, and --crop says which side to keep.", notice=True))
        return PrintJob(run, chosen, sources, layout, choose_device(self.device))

    def fulfil(self, job: PrintJob, path: Path, progress: Listener) -> None:
        if self.proof:
            write_picture(path, proof_of(job), self.dpi)
        else:
            job.write(path, progress)


def _finish_series(series: Series, order: _Order, output: Place | None, progress: Listener) -> Path:
    """Each print is turned to suit its photo. Those that exist are kept."""
    if not series.is_finished():
        raise InputError(f'{series.folder} is unfinished. Repeat its command with: -o "{series.folder}" --resume')
    folder = series.folder / "prints" if output is None else Path(output)
    if folder.suffix.lower().lstrip(".") in PRINT_FORMATS:
        raise InputError(f"{folder} names a file, and {series.folder} is a series. Give a folder, and --format.")
    runs = series.runs()
    jobs = Jobs(progress, len(runs), "Print")
    for number, run in enumerate(runs):
        path = order.path(folder, run.folder.name)
        relay = jobs.listener(number)
        job = order.job(run, run.result(1), relay, turn=True)
        if path.exists() and is_same_picture(flattened(read_picture(path, most=TILE)), job.overview(), _COMPARED_AT):
            progress(Progress(f"{path} is already there.", notice=True))
            jobs.drop(number)
        else:
            require_new_file(path, 0)
            order.fulfil(job, path, relay)
    return folder

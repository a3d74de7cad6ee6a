"""A folder of photos in one command."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from core.app.errors import InputError
from core.app.files import Place, as_paths, new_run_folder, require_new_file, visible_files
from core.app.progress import Listener, Progress, silent
from core.app.records import RECORD
from core.app.torchrun import process_count, process_rank
from mostyle.commands.inputs import read_styles
from mostyle.commands.resources import load_networks
from mostyle.commands.resume import resume as resume_run
from mostyle.commands.stylise import stylise
from mostyle.io.pictures import SUFFIXES
from mostyle.runs.run import Run
from mostyle.settings import Settings


@dataclass(frozen=True)
class Batch:
    folder: Path
    runs: list[Run] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def stylise_folder(
    photos: Place,
    styles: Place | Sequence[Place],
    *,
    output: Place | None = None,
    resume: bool = False,
    device: str = "auto",
    weights: Place | None = None,
    progress: Listener = silent,
    **options: Any,
) -> Batch:
    """`stylise` each photo of a folder into `output/<name>/`. A bad photo is reported, and the rest go on.

    Under torchrun each process takes its share. With `resume`, the runs already in `output` are completed or skipped.
    """
    rank, size = process_rank(), process_count()
    files = [path for path in visible_files(Path(photos)) if path.suffix.lower() in SUFFIXES]
    if not files:
        raise InputError(f"{photos} holds no pictures. Give a photo, or the folder that directly holds them.")
    if output is None and (size > 1 or resume):
        raise InputError("Name the folder for the results with -o.")
    settings = Settings(**{one.name: options[one.name] for one in fields(Settings) if one.name in options})
    read_styles(as_paths(styles), settings)
    load_networks(settings.quality, weights, device)
    if output is None:
        with new_run_folder(None, f"{Path(photos).resolve().name}-styled") as output:
            pass
    require_new_file(Path(output, RECORD), 1e7)

    batch, stems, own = Batch(Path(output)), Counter(path.stem.casefold() for path in files), files[rank::size]
    for k, photo in enumerate(own):
        folder = batch.folder / (photo.stem if stems[photo.stem.casefold()] == 1 else photo.name)

        def relay(event: Progress, k: int = k) -> None:
            message = f"Photo {k + 1} of {len(own)}"
            left = (
                None
                if event.seconds_left is None
                else event.seconds_left * (1 + (len(own) - k - 1) / max(1 - event.fraction, 0.02))
            )
            progress(
                event
                if event.notice
                else replace(event, message=message, fraction=(k + event.fraction) / len(own), seconds_left=left)
            )

        shared: dict[str, Any] = {"device": device, "weights": weights, "progress": relay}
        try:
            if resume and (folder / RECORD).exists():
                batch.runs.append(resume_run(folder, **shared))
            else:
                batch.runs.append(stylise(photo, styles, output=folder, **shared, **options))
        except InputError as error:
            batch.failures.append(str(error))
            progress(Progress(f"Skipped {photo.name}: {error}", notice=True))
        except KeyboardInterrupt:
            raise KeyboardInterrupt(
                f'The sets so far are kept. To continue, repeat the command with: -o "{output}" --resume'
            ) from None
    return batch

"""`mostyle preview PHOTO FOLDER`: one sheet of the photo in many paintings."""

from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing
from math import ceil, sqrt
from pathlib import Path

import torch
from PIL import Image, ImageOps

from core.app.errors import InputError
from core.app.files import Place, fresh_file, require_new_file
from core.app.progress import Listener, Progress, counted, silent
from mostyle import bundled
from mostyle.commands.folders import pictures_in
from mostyle.commands.inputs import read_photo, read_visible
from mostyle.commands.resources import load_networks
from mostyle.engine.optimiser import Optimiser
from mostyle.engine.schedule import set_stages
from mostyle.engine.state import aimed_state
from mostyle.engine.workers import IMAGES_AT_ONCE, Workers
from mostyle.io.pictures import fitted_size, flattened, reduced, resized
from mostyle.io.writing import format_of, write_picture
from mostyle.runs.sources import Sources
from mostyle.runs.tensors import pyramid_of, to_picture
from mostyle.settings import MAX_PREVIEWS, Settings
from mostyle.views.sheet import contact_sheet

_SIZE = 352
_STRENGTH = 0.6  # a painting shows fully, and the subject is still there
_SWATCH = 0.18  # of the long side: the painting in the corner of its preview


def preview(
    photo: Place,
    paintings: Place | None = None,
    *,
    output: Place | None = None,
    device: str = "auto",
    progress: Listener = silent,
) -> Path:
    """Make one sheet of the photo in each painting of a folder, or else in the bundled ones.

    A bad painting is reported, and the rest go on. A stop keeps the sheet so far.
    """
    files = list(bundled.STYLES.values()) if paintings is None else pictures_in(Path(paintings), progress)
    if len(files) > MAX_PREVIEWS:
        raise InputError(f"{paintings} holds {len(files)} pictures. Give a folder of at most {MAX_PREVIEWS}.")
    path = fresh_file(f"{Path(photo).stem[:100]}-preview", ".png") if output is None else Path(output)
    format_of(path)
    require_new_file(path, 2e7)
    previewer = Previewer(Path(photo), device, progress)

    previews = {"The photo": previewer.photo}
    try:
        for file, made in zip(files, previewer.each(files, progress), strict=True):
            if isinstance(made, InputError):
                progress(Progress(f"Skipped {file.name}: {made}", notice=True))
            else:
                previews[file.name] = made
    except KeyboardInterrupt:
        _write_sheet(path, previews)
        raise KeyboardInterrupt(f"The previews so far are in {path}.") from None
    if len(previews) == 1:
        raise InputError(f"No picture in {paintings} could be read. Give a folder of paintings.")
    _write_sheet(path, previews)
    return path


class Previewer:
    """One photo, small, in many paintings."""

    def __init__(self, photo: Path, device: str, progress: Listener) -> None:
        self.settings = Settings(size=_SIZE, quality="draft", strength=_STRENGTH)
        picture = read_photo(photo, self.settings, progress)
        self.photo = resized(picture, fitted_size(picture.size, _SIZE))
        self.networks = load_networks(self.settings.quality, None, device)

    def each(self, files: Sequence[Path], progress: Listener) -> Generator[Image.Image | InputError, None, None]:
        """In order. One image keeps only one core busy, so several are painted at once."""
        workers = Workers(self.networks.thin.device, min(len(files), IMAGES_AT_ONCE) or 1)
        notices: list[Progress] = []

        def attempt(file: Path) -> Image.Image | InputError:
            try:
                return self._painted(file, notices.append)
            except InputError as error:
                return error

        with closing(workers.map(attempt, files)) as previews:
            for _ in counted(files, progress, "Painting"):
                yield next(previews)
                while notices:
                    progress(notices.pop(0))

    def _painted(self, file: Path, progress: Listener) -> Image.Image:
        """With the painting in a corner."""
        painting = read_visible(file, progress, 2 * _SIZE)
        settings = self.settings
        pyramid = pyramid_of(Sources(self.photo, [painting], None, [None]), settings, self.networks.thin.device)
        start = aimed_state(pyramid, set_stages(pyramid.size, settings), torch.ones(1), _STRENGTH)
        (state,) = deque(Optimiser(self.networks, pyramid).run(start), maxlen=1)
        picture = to_picture(torch.cat([state.images, pyramid.opacity(pyramid.size)], 1)[0])
        swatch = ImageOps.expand(flattened(reduced(painting, round(_SWATCH * _SIZE))), 2, "white")
        picture.paste(swatch, (0, picture.height - swatch.height))
        return picture


def _write_sheet(path: Path, previews: dict[str, Image.Image]) -> None:
    require_new_file(path, 0)
    columns = max(4, ceil(sqrt(len(previews))))
    write_picture(path, contact_sheet(list(previews.values()), list(previews), columns))

"""Paints one image of a run at print size. Bands wait on disk, so memory stays level and a stop loses little."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from math import prod
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from core.app.files import claimed, replacing, require_new_file, require_room
from core.app.memory import require_memory
from core.app.progress import Listener, Progress
from core.app.records import reading
from mostyle.engine.pixels import Size
from mostyle.engine.pyramid import styles_in
from mostyle.engine.workers import Workers
from mostyle.io.pictures import fitted_size, flattened, read_picture
from mostyle.io.writing import format_of, write_print
from mostyle.printing.boxes import Box, Source
from mostyle.printing.enlarger import Enlarger, Original
from mostyle.printing.layout import TILE, Layout
from mostyle.runs.driver import Pace
from mostyle.runs.run import Result, Run
from mostyle.runs.sources import Sources
from mostyle.runs.tensors import source_of, to_tensor

_METHOD_VERSION = 2  # bands of another version would not match their neighbours
_TILES_AT_ONCE = 8
_WORKING_BYTES = 6e8  # the marks, and a tile on each core
_PILLOW_PIXEL = 4  # bytes; PNG and JPEG are encoded from the whole picture


class PrintJob:
    """`sources` are at full quality."""

    def __init__(self, run: Run, chosen: Result, sources: Sources, layout: Layout, device: torch.device) -> None:
        self.run = run
        self.chosen = chosen
        self.sources = sources
        self.layout = layout
        self.device = device
        self.picture = read_picture(run.folder / chosen.file)
        self.channels = len(sources.photo.mode)

    def paint(self, tiles: list[Box]) -> Iterator[np.ndarray]:
        """Each as 16-bit `(h, w, channels)`."""
        enlarger = self._enlarger

        def paint_tile(tile: Box) -> np.ndarray:
            pixels = enlarger.paint(tile, with_opacity=self.channels == 4)[0].permute(1, 2, 0)
            return (pixels * 65535).round().cpu().numpy().astype(np.uint16)

        return Workers(self.device, _TILES_AT_ONCE).map(paint_tile, tiles)

    def overview(self) -> Image.Image:
        """The chosen image, cropped as the print is."""
        layout = self.layout
        picture = self.picture
        shown = layout.box.scaled(layout.size, (picture.height, picture.width))
        return flattened(picture.resize(fitted_size(layout.box.size[::-1], TILE), Image.Resampling.LANCZOS, shown))

    def write(self, path: Path, progress: Listener) -> None:
        shape = (*self.layout.box.size, self.channels)
        held = 0 if format_of(path) == "TIFF" else _PILLOW_PIXEL * prod(shape[:2])
        remedy = "Write it as .tif, which takes less." if held else "Close other programs."
        require_memory(_WORKING_BYTES + held, f"A print of {shape[1]} x {shape[0]} pixels", remedy)
        require_memory(_WORKING_BYTES, "A print", "Close other programs.", self.device)
        require_new_file(path, 0)
        folder = path.with_name(f"unfinished-print-{self._fingerprint()}")
        files = [folder / f"{number}.npy" for number in range(len(self.layout.bands))]
        waiting = {file: band for file, band in zip(files, self.layout.bands, strict=True) if not file.exists()}
        require_room(path.parent, 2 * prod(shape) * (1 + len(waiting) / len(files)))

        folder.mkdir(exist_ok=True)
        try:
            with claimed(folder):
                self._paint_bands(waiting, progress)
                progress(Progress("Writing the file", 1))
                require_new_file(path, 0)
                write_print(path, map(_read_band, files), shape, TILE, self.layout.dpi)
        except KeyboardInterrupt:
            raise KeyboardInterrupt("The print so far is saved. Repeat the command to continue it.") from None
        finally:
            with suppress(OSError):
                folder.rmdir()  # only if it holds nothing
        shutil.rmtree(folder)

    def _paint_bands(self, bands: dict[Path, list[Box]], progress: Listener) -> None:
        pace = Pace(progress, "Adding detail")
        pace.total = sum(prod(tile.size) for band in bands.values() for tile in band)
        for file, band in bands.items():
            pieces = []
            for piece in self.paint(band):
                pieces.append(piece)
                pace.tick(prod(piece.shape[:2]))
            with replacing(file) as partial:
                np.save(partial, np.hstack(pieces))

    def _fingerprint(self) -> str:
        job = (_METHOD_VERSION, self.chosen, self.run.settings, self.layout.size, self.layout.box)
        return hashlib.sha256(repr(job).encode() + self.picture.tobytes()).hexdigest()[:12]

    @cached_property
    @torch.no_grad()
    def _enlarger(self) -> Enlarger:
        def original(picture: Image.Image) -> Original:
            return Original((picture.height, picture.width), source_of(picture, self.device))

        styles = styles_in(torch.tensor(self.chosen.mix))
        return Enlarger(
            to_tensor(self.picture.convert("RGBA"), self.device),
            self.layout.size,
            photo=original(self.sources.photo),
            paintings=[original(self.sources.paintings[style]) for style in styles],
            free=self._free(styles),
            stroke_size=self.run.settings.stroke_size,
        )

    def _free(self, styles: list[int]) -> Source | None:
        masks = [self.sources.regions[style] for style in styles]
        regions = [source_of(mask, self.device) for mask in masks if mask] if all(masks) else []
        protect = source_of(self.sources.protect, self.device) if self.sources.protect else None
        if not regions and protect is None:
            return None

        def free(size: Size, box: Box) -> Tensor:
            allowed = torch.stack([region(size, box) for region in regions]).amax(0) if regions else torch.tensor(1)
            return allowed if protect is None else allowed * (1 - protect(size, box))

        return free


def _read_band(file: Path) -> np.ndarray:
    with reading(file):
        return np.load(file)

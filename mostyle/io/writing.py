"""Writing sRGB files, whole or not at all, and without the originals' metadata."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from core.app.errors import InputError
from core.app.files import replacing
from mostyle.io.colour_spaces import SRGB
from mostyle.io.pictures import flattened

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}
# The profile's header holds the time it was made. Without it, equal pixels give equal files.
_PROFILE = SRGB.tobytes()[:24] + bytes([7, 208, 0, 1, 0, 1]) + bytes(6) + SRGB.tobytes()[36:]


class _CheckedFile(io.BufferedWriter):
    """Given a descriptor, Pillow writes to it directly, and takes a write that a full disk cut short for a success."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: mostyle cannot write this kind of file. End the name in .png, .jpg or .tif.")
    return _FORMATS[path.suffix.lower()]


def write_picture(path: Path, picture: Image.Image, dpi: int | None = None) -> None:
    """By extension. PNG and TIFF lose nothing; JPEG puts clear parts on white."""
    kind = format_of(path)
    if kind == "TIFF":
        pixels = np.asarray(picture)
        # Lossless like PNG, and several times as fast on a phone's photo
        _write_tiff(path, pixels, pixels.shape, dpi, compression="zlib", compressionargs={"level": 1}, predictor=True)
        return
    options: dict[str, Any] = {"compress_level": 2, "quality": 95, "subsampling": 0, "icc_profile": _PROFILE}
    if picture.mode == "L":
        del options["icc_profile"]
    if dpi:
        options["dpi"] = (dpi, dpi)
    with replacing(path) as partial, _CheckedFile(io.FileIO(partial, "w")) as file:
        (flattened(picture) if kind == "JPEG" else picture).save(file, kind, **options)


def write_print(path: Path, bands: Iterable[np.ndarray], shape: tuple[int, int, int], rows: int, dpi: int) -> None:
    """From 16-bit bands of `rows` rows each. TIFF keeps the 16 bits, and never holds more than a band."""
    if format_of(path) == "TIFF":
        _write_tiff(path, (band.tobytes() for band in bands), shape, dpi, dtype=np.uint16, rowsperstrip=rows)
        return
    height, width, channels = shape
    is_clear = channels == 4 and format_of(path) == "PNG"
    picture = Image.new("RGBA" if is_clear else "RGB", (width, height))
    for number, band in enumerate(bands):
        piece = eight_bit(band)
        picture.paste(piece if is_clear else flattened(piece), (0, number * rows))
    write_picture(path, picture, dpi)


def eight_bit(pixels: np.ndarray) -> Image.Image:
    """Of 16-bit pixels `(h, w, channels)`."""
    return Image.fromarray((pixels >> 8).astype(np.uint8))


def _write_tiff(
    path: Path, data: np.ndarray | Iterator[bytes], shape: tuple[int, ...], dpi: int | None, **for_tifffile: Any
) -> None:
    import tifffile

    with replacing(path) as partial:
        tifffile.imwrite(
            partial,
            data,
            shape=shape,
            photometric="rgb",
            extrasamples=["unassalpha"] * (shape[2] - 3),
            iccprofile=_PROFILE,
            resolution=(dpi, dpi) if dpi else None,
            maxworkers=2,
            **for_tifffile,
        )

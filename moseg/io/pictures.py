"""PNG, JPEG, GIF and BMP files. Of an animation, only the first frame counts."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from core.app.files import replacing
from moseg.io.itk import read_itk
from moseg.io.pixels import Pixels, require_upright
from moseg.io.tiff import read_tiff
from moseg.io.volume import require_size


def read_pixels(path: Path) -> Pixels:
    with path.open("rb") as file:
        if file.read(2) in (b"II", b"MM"):
            return read_tiff(path)
    with Image.open(path) as picture:
        require_size(path, picture.size)
        deep_colour = picture.mode.startswith("RGB") and ";16" in str(picture.tile[:1])
        require_upright(path, picture.getexif().get(ExifTags.Base.Orientation, 1))
        lossy = picture.format in ("JPEG", "MPO")
        alpha = _planes(picture.convert("RGBA"))[3] if picture.has_transparency_data else None
        if deep_colour:  # Pillow would keep only the high byte
            return Pixels(read_itk(path).data[:3], alpha=alpha)
        if picture.mode == "P":
            palette = np.zeros((256, 3), np.uint8)
            colours = np.reshape(picture.getpalette() or [], (-1, 3))
            palette[: len(colours)] = colours
            return Pixels(_planes(picture), palette, alpha)
        if picture.mode in ("1", "LA"):
            return Pixels(_planes(picture.convert("L")), alpha=alpha)
        grey = len(picture.getbands()) == 1
        return Pixels(_planes(picture if grey else picture.convert("RGB")), alpha=alpha, lossy=lossy)


def _planes(picture: Image.Image) -> np.ndarray:
    data = np.atleast_3d(np.asarray(picture))[None].T
    return data.astype(data.dtype.newbyteorder("="), copy=False)


def write_png(path: Path, values: np.ndarray) -> None:
    with replacing(path) as partial:
        Image.fromarray(values[:, :, 0].T).save(partial, compress_level=2)

"""Picture files as people have them, in; sRGB files without metadata, out."""

import io
import warnings
from pathlib import Path

import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from core.app.errors import InputError
from core.app.files import replacing
from core.app.memory import require_memory
from mostyle.settings import MAX_SIZE

MAX_PIXELS = 250_000_000  # above the 200-megapixel phones
FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "WEBP", "TIFF", "GIF", "BMP")
PRINT_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
SUFFIXES = (*PRINT_SUFFIXES, ".heic", ".heif", ".hif", ".avif", ".webp", ".gif", ".bmp", ".mpo", ".jfif")
_SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
# The profile's header holds the time it was made. Without it, equal pixels give equal files.
_SRGB_BYTES = _SRGB.tobytes()[:24] + bytes([7, 208, 0, 1, 0, 1]) + bytes(6) + _SRGB.tobytes()[36:]

register_heif_opener()
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or MAX_PIXELS, MAX_PIXELS // 2)  # Pillow refuses at twice this


def read_picture(path: Path, background: str = "white", most: int = MAX_SIZE) -> Image.Image:
    """The first frame, upright, in 8-bit sRGB, with clear parts on `background`, at most `most` pixels a side."""
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=FORMATS) as opened,
        ):
            opened.draft(None, fitted_size(opened.size, most))  # a JPEG can be decoded at a fraction of its size
            needed = opened.width * opened.height * (9 if opened.mode == "RGB" else 20)
            require_memory(needed, f"Reading {path}", "Save a smaller copy.")
            opened.load()
            ImageOps.exif_transpose(opened, in_place=True)
            picture = _to_srgb(opened, background)
            return resized(picture, fitted_size(picture.size, most)) if max(picture.size) > most else picture
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file. Check the name and the folder.") from None
    except (IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}. Give a picture file that you can open.") from None
    except Image.DecompressionBombError:
        raise InputError(f"{path} has over {MAX_PIXELS // 10**6} megapixels. Save a smaller copy.") from None
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a picture that mostyle reads. Save it as JPEG, PNG, HEIC or TIFF.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, ImageCms.PyCMSError) as error:
        raise InputError(f"{path} is damaged or incomplete ({error}). Copy or export it again.") from error


def _to_srgb(picture: Image.Image, background: str) -> Image.Image:
    profile = picture.info.get("icc_profile")
    if picture.mode.startswith(("I", "F")):
        values = np.asarray(picture, np.float32)
        white = next(top for top in (1, 255, 65535, np.inf) if not values.max() > top) if picture.mode == "F" else 65535
        picture = Image.fromarray(np.nan_to_num(values * 255 / white).clip(0, 255).round().astype(np.uint8))
    alpha = picture.convert("RGBA").getchannel("A") if picture.has_transparency_data else None
    mode = {"CMYK": "CMYK", "1": "L", "L": "L", "LA": "L"}.get(picture.mode, "RGB")
    if alpha or picture.mode != mode:
        picture = (picture.convert("RGBA") if alpha else picture).convert(mode)
    if profile:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        # Editors often leave the old profile in a file that they turned grey or RGB; viewers ignore it.
        if source.profile.xcolor_space.strip() == {"L": "GRAY"}.get(mode, mode):
            picture = (
                ImageCms.profileToProfile(picture, source, _SRGB, outputMode="RGB", inPlace=mode == "RGB") or picture
            )
    if picture.mode != "RGB":
        picture = picture.convert("RGB")
    if alpha:
        picture = Image.composite(picture, Image.new("RGB", picture.size, background), alpha)
    picture.info = {}
    return picture


def fitted_size(size: tuple[int, int], long_side: float) -> tuple[int, int]:
    """The same shape, to the pixel, with this long side."""
    return max(1, round(size[0] * long_side / max(size))), max(1, round(size[1] * long_side / max(size)))


def resized(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    return picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def write_picture(path: Path, picture: Image.Image) -> None:
    """PNG or JPEG, by extension."""
    profile = _SRGB_BYTES if picture.mode == "RGB" else None
    with replacing(path) as partial:
        picture.save(partial, icc_profile=profile, compress_level=2, quality=95, subsampling=0)


def write_print(path: Path, pixels: np.ndarray) -> None:
    """`(h, w, 3)` values from 0 to 1 as PNG, JPEG or 16-bit TIFF, by extension."""
    if path.suffix.lower().startswith(".tif"):
        import tifffile

        with replacing(path) as partial:
            deep = (pixels * 65535).round().astype(np.uint16)
            tifffile.imwrite(partial, deep, photometric="rgb", iccprofile=_SRGB_BYTES, resolution=(300, 300))
    else:
        write_picture(path, Image.fromarray((pixels * 255).round().astype(np.uint8)))

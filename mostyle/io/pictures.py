"""Reading picture files as people have them."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from core.app.errors import InputError
from core.app.memory import require_memory
from core.app.progress import Listener, Progress, silent
from mostyle.io.colour_spaces import coded_space, to_srgb

MAX_PIXELS = 250_000_000  # above the 200-megapixel phones
_FORMATS = ("JPEG", "PNG", "AVIF", "WEBP", "TIFF", "GIF", "BMP")
SUFFIXES = (
    ".png", ".apng", ".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".tif", ".tiff", ".heic", ".heif", ".hif", ".avif",
    ".webp", ".gif", ".bmp",
)  # fmt: skip
# Most of these are TIFF files, of which Pillow would read the thumbnail.
RAW_SUFFIXES = (
    ".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dng", ".erf", ".iiq", ".kdc", ".mos", ".mrw", ".nef", ".nrw", ".orf",
    ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f",
)  # fmt: skip
_SEQUENCES = ("GIF", "PNG", "WEBP", "AVIF", "TIFF")  # in the others, further frames are depth maps and the like
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7]")  # any but the two kinds that lie among the pixels
_JPEG_END = b"\xff\xd9"
_JPEG_FILL = (128, 128, 128)  # what the decoder puts where the data has run out


class _PixelLimit:
    """Pillow's limit is global, and below a phone's largest photos. It is raised only while a thread is reading."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readers = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._readers:
                self._before = Image.MAX_IMAGE_PIXELS
                Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns at this, and refuses at twice as many
            self._readers += 1

    def __exit__(self, *failure: object) -> None:
        with self._lock:
            self._readers -= 1
            if not self._readers:
                Image.MAX_IMAGE_PIXELS = self._before


_OWN_LIMIT = _PixelLimit()


def read_picture(path: Path, most: int | None = None, progress: Listener = silent) -> Image.Image:
    """The first frame, upright, in 8-bit sRGB, at most `most` pixels a side. It is RGBA only if it has clear parts."""
    if path.suffix.lower() in RAW_SUFFIXES:
        raise InputError(f"{path} is a camera's RAW file, which mostyle does not read. Export it as JPEG or TIFF.")
    with _named_errors(path), _OWN_LIMIT, Image.open(path, formats=_formats(path)) as opened:
        if opened.format in _SEQUENCES and (frames := getattr(opened, "n_frames", 1)) > 1:
            progress(Progress(f"{path} has {frames} frames. Only the first is used.", notice=True))
        space = coded_space(opened, path)
        picture = _decoded(opened, path, most)
        ImageOps.exif_transpose(picture, in_place=True)
        picture = to_srgb(picture, space)
        return picture if most is None else reduced(picture, most)


def _formats(path: Path) -> tuple[str, ...]:
    """HEIF's plug-in is loaded only for a file in its container, whatever that is called."""
    with path.open("rb") as file:
        if file.read(8)[4:] != b"ftyp":
            return _FORMATS
    from pi_heif import register_heif_opener

    register_heif_opener()
    return ("HEIF", *_FORMATS)


@contextmanager
def _named_errors(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            yield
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


def _decoded(opened: Image.Image, path: Path, most: int | None) -> Image.Image:
    if most is not None:
        opened.draft(None, fitted_size(opened.size, most))  # a JPEG can be decoded at a fraction of its size
    needed = opened.width * opened.height * (9 if opened.mode == "RGB" else 20)
    require_memory(needed, f"Reading {path}", "Save a smaller copy.")
    try:
        opened.load()
    except OSError:
        if opened.format not in ("JPEG", "MPO") or opened.info.get("progressive"):
            raise
        return _without_trailer(path)
    return opened


def _without_trailer(path: Path) -> Image.Image:
    """Some phones put a video where a JPEG's end marker belongs. The file counts if its last pixel is there."""
    content = path.read_bytes()
    file = io.BytesIO(content)
    Image.open(file, formats=["JPEG"])  # reads up to the pixels
    marker = _JPEG_MARKER.search(content, file.tell())
    picture = Image.open(io.BytesIO(content[: marker.start() if marker else None] + _JPEG_END))
    if picture.convert("RGB").getpixel((-1, -1)) == _JPEG_FILL or picture.mode == "CMYK":
        raise OSError("its pixels end early")
    return picture


def fitted_size(size: tuple[int, int], long_side: float) -> tuple[int, int]:
    """The same shape, to the pixel, with this long side."""
    return max(1, round(size[0] * long_side / max(size))), max(1, round(size[1] * long_side / max(size)))


def resized(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    return picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


def reduced(picture: Image.Image, long_side: int) -> Image.Image:
    """Never enlarged."""
    return resized(picture, fitted_size(picture.size, long_side)) if max(picture.size) > long_side else picture


def flattened(picture: Image.Image, background: str = "white") -> Image.Image:
    """With its clear parts on a colour."""
    if picture.mode != "RGBA":
        return picture
    flat = Image.new("RGB", picture.size, background)
    flat.paste(picture, mask=picture)
    return flat

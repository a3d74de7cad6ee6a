"""Pictures at addresses that the page can show."""

from pathlib import Path

from PIL import Image

from core.app.web.scratch import address, made_once, scratch_folder, version_of
from mostyle.io.pictures import flattened, read_picture

THUMBNAIL = 320
_QUALITY = 88


def thumbnail(path: Path) -> str:
    def write(small: Path) -> None:
        flattened(read_picture(path, most=THUMBNAIL)).save(small, quality=_QUALITY)

    return made_once(("thumbnail", version_of(path)), "thumbnail.jpg", write)


def previews(pictures: list[Image.Image]) -> list[str]:
    """Of a set while it is painted."""
    folder = scratch_folder()
    for k, picture in enumerate(pictures):
        flattened(picture).save(folder / f"{k}.jpg", quality=_QUALITY)
    return [address(folder / f"{k}.jpg") for k in range(len(pictures))]

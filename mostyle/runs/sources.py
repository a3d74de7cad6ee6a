"""What a run is made from, and the copies of it in the run's `sources` folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from mostyle.io.pictures import read_picture
from mostyle.io.writing import write_picture


@dataclass(frozen=True)
class Sources:
    photo: Image.Image
    paintings: list[Image.Image]
    protect: Image.Image | None  # white stays the photo
    regions: list[Image.Image | None]  # for each style; white takes it

    def store(self, folder: Path) -> None:
        """Every pixel, and no metadata."""
        named = {"photo.tif": self.photo, "protect.png": self.protect}
        for number, (painting, region) in enumerate(zip(self.paintings, self.regions, strict=True), 1):
            named |= {f"style-{number}.tif": painting, f"region-{number}.png": region}
        for name, picture in named.items():
            if picture is not None:
                write_picture(folder / name, picture)


def stored_sources(folder: Path, photo: Path | None, styles: int, protected: bool, confined: Sequence[int]) -> Sources:
    """`photo` is a smaller copy to read in place of the stored one."""

    def picture(stem: str) -> Image.Image:
        of_format_1 = folder / f"{stem}.jpg"
        return read_picture(of_format_1 if of_format_1.exists() else folder / f"{stem}.tif")

    def mask(stem: str) -> Image.Image:
        return read_picture(folder / f"{stem}.png").convert("L")

    numbers = range(1, styles + 1)
    return Sources(
        picture("photo") if photo is None else read_picture(photo),
        [picture(f"style-{number}") for number in numbers],
        mask("protect") if protected else None,
        [mask(f"region-{number}") if number in confined else None for number in numbers],
    )

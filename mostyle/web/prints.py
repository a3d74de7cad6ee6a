"""A set's prints on the page. Each is ordered in a small record, so that it is listed whether or not it is finished."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from core.app.errors import InputError
from core.app.files import write_text
from core.app.records import reading
from core.app.web.scratch import made_once, offered, version_of
from core.app.web.visit import clipped, number
from mostyle.io.pictures import flattened, read_picture
from mostyle.printing.layout import Layout, layout_of
from mostyle.settings import MAX_DPI, PRINT_FORMATS
from mostyle.web.pictures import THUMBNAIL
from mostyle.web.shown import Shown
from mostyle.web.state import Choices

_FORMAT_VERSION = 1
_USUAL_LONG_SIDE = 30.0  # centimetres
_SIDES = (1.0, 1000.0)  # centimetres
_SLIVER = 0.995  # a print that keeps so much of the picture has no crop to choose


@dataclass(frozen=True)
class Order:
    number: int
    width: float  # these two in centimetres
    height: float
    dpi: int
    crop: float
    format: str

    @staticmethod
    def typed(state: Choices, image: int, picture: tuple[int, int]) -> "Order":
        """A side that is left empty follows the picture's shape, `(width, height)`."""
        width = number(state.width, "Width, cm", *_SIDES) if state.width.strip() else None
        height = number(state.height, "Height, cm", *_SIDES) if state.height.strip() else None
        scale = width / picture[0] if width else height / picture[1] if height else _USUAL_LONG_SIDE / max(picture)
        width, height = round(width or scale * picture[0], 1), round(height or scale * picture[1], 1)
        kind = state.format if state.format in PRINT_FORMATS else PRINT_FORMATS[0]
        order = Order(image, width, height, number(state.dpi, "dpi", 1, MAX_DPI), clipped(state.crop, 0, 1, 0.5), kind)
        order.layout(picture)
        return order

    @property
    def size(self) -> str:
        return f"{self.width:g}x{self.height:g}cm"

    @property
    def stem(self) -> str:
        """It says all that makes one print differ from another."""
        centred = f"image-{self.number}-{self.size}-{self.dpi}dpi"
        return centred if self.crop == 0.5 else f"{centred}-crop-{self.crop:g}"

    @property
    def file(self) -> str:
        return f"{self.stem}.{self.format}"

    @property
    def proof_file(self) -> str:
        return f"{self.stem}-proof.png"

    @property
    def options(self) -> dict[str, Any]:
        """For `finish`."""
        return {"number": self.number, "size": self.size, "dpi": self.dpi, "crop": self.crop}

    def layout(self, picture: tuple[int, int]) -> Layout:
        return layout_of(picture[::-1], self.size, self.dpi, self.crop)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_text(folder / f"{self.file}.json", json.dumps({"format_version": _FORMAT_VERSION, **asdict(self)}))


def orders_in(folder: Path) -> dict[str, Order]:
    """By the print's file name, newest first."""
    found = {}
    for record in sorted(folder.glob("*.json"), key=lambda path: -path.stat().st_mtime):
        with reading(record):
            content = json.loads(record.read_bytes())
            if content.pop("format_version") == _FORMAT_VERSION:
                found[record.stem] = Order(**content)
    return found


def listed(shown: Shown, folder: Path) -> list[dict[str, Any]]:
    return [
        {"order": order, "is_ready": (folder / order.file).exists(), "picture": _preview(shown, order)}
        for order in orders_in(folder).values()
        if order.number <= len(shown.images)
    ]


def planned(state: Choices, shown: Shown, picture: tuple[int, int], folder: Path) -> dict[str, Any]:
    """What the fields come to. While somebody types they may come to nothing, which is no error yet."""
    try:
        order = Order.typed(state, shown.number, picture)
    except InputError as error:
        return {"order": None, "hint": str(error)}
    layout = order.layout(picture)
    proof = folder / order.proof_file
    left, top, right, bottom = layout.box.scaled(layout.size, (100, 100))
    return {
        "order": order,
        "pixels": layout.box.size[::-1],
        "frame": None if layout.kept > _SLIVER else (top, 100 - right, 100 - bottom, left),
        "lost": 1 - layout.kept,
        "proof": offered(proof) if proof.exists() else "",
    }


def _preview(shown: Shown, order: Order) -> str:
    file = shown.files[order.number - 1]

    def write(path: Path) -> None:
        picture = flattened(read_picture(file, most=THUMBNAIL))
        layout = order.layout(picture.size)
        picture.crop(layout.box.scaled(layout.size, picture.size[::-1])).save(path)

    return made_once((version_of(file), order), "print.jpg", write)

"""What a visitor has chosen on the page."""

from dataclasses import dataclass, field

from core.app.web.visit import State
from mostyle.settings import PRINT_DPI, Settings


@dataclass
class Choices(State):
    # For a new set. The files are uploads; a painting may also be a bundled one's name.
    photo: str = ""
    paintings: list[str] = field(default_factory=list)
    protect: str = ""
    quality: str = Settings.quality
    p: str = str(Settings.p)
    size: str = ""
    keep_colours: bool = Settings.keep_colours
    stroke_size: str = f"{Settings.stroke_size:g}"
    styles_only: bool = Settings.styles_only
    method: str = Settings.method
    seed: str = str(Settings.seed)

    set: str = ""  # its name on the shelf
    position: str = ""  # an image's number, or a place between two
    tool: str = "print"
    region_from: str = ""  # the image whose strength goes to the region
    colours: str = ""
    other: str = ""  # the image at the far end of "in between"
    width: str = ""  # these two in centimetres
    height: str = ""
    dpi: str = str(PRINT_DPI)
    crop: str = "0.5"
    format: str = "png"

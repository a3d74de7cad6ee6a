"""What a user chooses, with every default and limit."""

from dataclasses import dataclass
from typing import TypedDict

from core.app.errors import InputError, require_choice, require_range

METHODS = ("hv", "cosmos", "linear")
MAX_STYLES = 8
MAX_P = 16
MIN_SIDE = 16
MAX_SIZE = 8192
BETWEEN_P = 3
MAX_PREVIEWS = 50
PRINT_SIZE = 3000
PRINT_DPI = 300
PRINT_FORMATS = ("png", "jpg", "tif")
MAX_PRINT_PIXELS = 300_000_000
MAX_PRINT_SIDE = 30_000
MAX_DPI = 2400
QUALITIES = {"draft": 256, "standard": 512, "best": 512}  # each with its long side, unless the user gives one


@dataclass(frozen=True)
class Settings:
    """How to make a set.

    Attributes:
        p: the number of images.
        size: their long side in pixels; by default 512, or 256 for a draft.
        quality: draft, standard or best.
        method: hv spreads the images by hypervolume; cosmos and linear keep fixed preferences.
        seed: the same seed gives the same pixels on the same machine.
        styles_only: drop the content objective, so that only the styles compete.
        keep_colours: take only light and dark from the styles; the same as `colours=0`.
        stroke_size: 2 makes the paintings' marks twice as large, 0.5 half as large.
        colours: from 0 for the photo's colours to 1, the default, for the paintings'.
        strength: from 0 to 1, for one image at that place in a set, and no set.
    """

    p: int = 5
    size: int | None = None
    quality: str = "standard"
    method: str = "hv"
    seed: int = 0
    styles_only: bool = False
    keep_colours: bool = False
    stroke_size: float = 1.0
    colours: float | None = None
    strength: float | None = None

    def __post_init__(self) -> None:
        require_choice("The quality", self.quality, QUALITIES)
        require_choice("The method", self.method, METHODS)
        require_range("The number of images", self.p, 1, MAX_P)
        require_range("The size", self.long_side, 2 * MIN_SIDE, MAX_SIZE)
        require_range("The seed", self.seed, 0, 2**32 - 1)
        require_range("The stroke size", self.stroke_size, 0.25, 4.0)
        if self.colours is not None:
            require_range("The colours' place between the photo's and the painting's", self.colours, 0.0, 1.0)
        if self.colours and self.keep_colours:
            raise InputError(f"--keep-colours means --colours 0, and --colours is {self.colours}. Give only one.")
        if self.strength is not None:
            require_range("The strength", self.strength, 0.0, 1.0)
            if self.p not in (1, Settings.p) or self.styles_only:
                raise InputError("--strength makes one image between photo and painting. Drop -p and --styles-only.")
            object.__setattr__(self, "p", 1)

    @property
    def painting_colours(self) -> float:
        if self.keep_colours:
            return 0
        return 1 if self.colours is None else self.colours

    @property
    def long_side(self) -> int:
        return QUALITIES[self.quality] if self.size is None else self.size


class Options(TypedDict, total=False):
    """The fields of `Settings`, as keywords that an editor can complete and check."""

    p: int
    size: int | None
    quality: str
    method: str
    seed: int
    styles_only: bool
    keep_colours: bool
    stroke_size: float
    colours: float | None
    strength: float | None


def option_name(setting: str) -> str:
    return "-p" if setting == "p" else "--" + setting.replace("_", "-")

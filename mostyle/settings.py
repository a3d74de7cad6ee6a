"""What a user chooses, with every default and limit."""

from dataclasses import dataclass

from core.app.errors import require_choice, require_range

METHODS = ("hv", "cosmos", "linear")
MAX_STYLES, MAX_P, MIN_SIDE, MAX_SIZE = 8, 16, 16, 8192
BETWEEN_P, PRINT_SIZE = 3, 3000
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
        keep_colours: take only light and dark from the styles.
        stroke_size: 2 makes the paintings' marks twice as large, 0.5 half as large.
    """

    p: int = 5
    size: int | None = None
    quality: str = "standard"
    method: str = "hv"
    seed: int = 0
    styles_only: bool = False
    keep_colours: bool = False
    stroke_size: float = 1.0

    def __post_init__(self) -> None:
        require_choice("The quality", self.quality, QUALITIES)
        require_choice("The method", self.method, METHODS)
        require_range("The number of images", self.p, 1, MAX_P)
        require_range("The size", self.long_side, 2 * MIN_SIDE, MAX_SIZE)
        require_range("The seed", self.seed, 0, 2**32 - 1)
        require_range("The stroke size", self.stroke_size, 0.25, 4.0)

    @property
    def long_side(self) -> int:
        return QUALITIES[self.quality] if self.size is None else self.size

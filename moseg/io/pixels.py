"""A picture's pixels as they are stored, which both the scan and the mask reader start from."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from core.app.errors import InputError


@dataclass(frozen=True)
class Pixels:
    values: np.ndarray  # (channels, x, y, z), without alpha
    palette: np.ndarray | None = None  # (indices, 3) bytes, if the values are its indices
    alpha: np.ndarray | None = None  # (x, y, z)
    lossy: bool = False

    def shown(self) -> np.ndarray:
        """`(channels, x, y, z)`, with one channel if the picture is grey."""
        data = self.values if self.palette is None else np.moveaxis(self.palette[self.values[0]], -1, 0)
        return data[:1] if (data == data[:1]).all() else data


def require_upright(path: Path, orientation: int) -> None:
    if orientation not in (0, 1):
        raise InputError(
            f"{path} has an EXIF rotation, which some outlining tools apply and others ignore, so a mask "
            "could be misaligned. Save it upright as PNG."
        )

"""Contours over a slice, for the report and the page."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from nibabel.orientations import io_orientation
from PIL import Image, ImageColor
from scipy import ndimage

from moseg.io.volume import Volume
from moseg.portable.voxels import Orientation

# Okabe and Ito's colours, first those least like the outputs' own. The green is lightened to show on grey.
OBSERVER_COLOURS = ("#56B4E9", "#1FD197", "#E69F00", "#CC79A7", "#F0E442", "#999999", "#D55E00", "#0072B2")
_SIDE = 640
_PLANES = {2: "Axial", 1: "Coronal", 0: "Sagittal"}  # by the anatomical axis that crosses it
_ENDS = ("RL", "AP", "SI")  # of each anatomical axis


@dataclass(frozen=True)
class Heat:
    """How a map from 0 to 1 is laid over a slice."""

    colour: str
    least_cover: float  # of anything above 0
    most_cover: float


DISAGREEMENT = Heat("#F0E442", 0.35, 0.85)
PROBABILITY = Heat("#FF3B1F", 0.0, 0.7)


@dataclass(frozen=True)
class View:
    """A scan as slices, laid out as radiologists read them."""

    orientation: Orientation
    placed: bool
    aspect: float  # a pixel's height over its width
    marks: str  # the patient's sides at the left, right, top and bottom; empty if the scan does not say

    @staticmethod
    def of(scan: Volume) -> "View":
        """Across its coarsest axis."""
        return next(iter(View.planes(scan).values()))

    @staticmethod
    def planes(scan: Volume) -> dict[str, "View"]:
        """By name, with the one across the coarsest axis first. A picture or a single slice has only its own."""
        canonical = Orientation.of(scan).ordered(scan.spacing)
        first = int(canonical.argmax()) if canonical.max() > 1.5 * canonical[2] else 2
        axes = [first] if scan.affine is None or 1 in scan.shape else dict.fromkeys([first, *_PLANES])
        return {_PLANES[axis]: View._across(scan, axis) for axis in axes}

    @staticmethod
    def _across(scan: Volume, axis: int) -> "View":
        orientation = Orientation.of(scan, axis)
        spacing = orientation.ordered(scan.spacing)
        across, down, _ = orientation.ordered(io_orientation(scan.placement)[:, 0]).astype(int)
        is_in_patient = scan.affine is not None and (scan.series is None or scan.series.positioned)
        marks = _ENDS[across] + _ENDS[down] if is_in_patient else ""
        return View(orientation, scan.affine is not None, spacing[1] / spacing[0], marks)

    def slices(self, data: np.ndarray) -> np.ndarray:
        """`(channels, x, y, z)` as `(slice, channels, row, column)`, without a copy."""
        stack = self.orientation.apply(data).transpose(3, 0, 2, 1)
        return stack[:, :, ::-1, ::-1] if self.placed else stack


def default_window(scan: Volume) -> tuple[float, float]:
    """A level and width that span all but the most extreme values."""
    channels = scan.data if is_colour(scan) else scan.data[:1]
    step = max(1, round((channels.size / 10**5) ** (1 / 3)))
    sample = channels[:, ::step, ::step, ::step].astype(np.float32)
    low, high = np.percentile(
        np.append(sample[np.isfinite(sample)], [] if np.isfinite(sample).any() else [0]), [0.5, 99.8]
    )
    return float(low + high) / 2, float(high - low) or 1.0


def is_colour(scan: Volume) -> bool:
    return scan.affine is None and len(scan.data) == 3


def draw(
    pixels: np.ndarray,
    window: tuple[float, float],
    aspect: float,
    contours: Sequence[tuple[np.ndarray, str, int]] = (),
    heat: np.ndarray | None = None,
    kind: Heat = DISAGREEMENT,
    side: int = _SIDE,
) -> Image.Image:
    """`pixels (1 or 3, rows, columns)` under `heat` from 0 to 1 and each `(classes, colour, line width)`."""
    rows, columns = pixels.shape[1:]
    zoom = side / max(columns, rows * aspect)
    size = max(1, round(columns * zoom)), max(1, round(rows * aspect * zoom))

    def fitted(plane: np.ndarray, how: Image.Resampling = Image.Resampling.BILINEAR) -> np.ndarray:
        return np.array(Image.fromarray(np.ascontiguousarray(plane, np.uint8)).resize(size, how))

    grey = np.nan_to_num((pixels.astype(np.float32) - window[0]) / max(window[1], 1e-12) + 0.5).clip(0, 1) * 255
    canvas = fitted(np.broadcast_to(grey, (3, rows, columns)).transpose(1, 2, 0))
    if heat is not None:
        warmth = fitted(heat * 255, Image.Resampling.NEAREST)
        hot = warmth > 0
        cover = (kind.least_cover + (kind.most_cover - kind.least_cover) * warmth[hot] / 255)[:, None]
        canvas[hot] = canvas[hot] * (1 - cover) + cover * ImageColor.getrgb(kind.colour)
    for classes, colour, width in contours:
        for label in np.flatnonzero(np.bincount(classes.ravel())[1:]) + 1:
            inside = fitted((classes == label) * np.uint8(255)) > 127
            y, x = np.nonzero(inside & ~ndimage.minimum_filter(inside, 2 * width + 1))
            # Observers after the first are dashed, so that they differ by more than colour.
            is_dashed = colour in OBSERVER_COLOURS[1:]
            drawn = (y // 6 + x // 6 + OBSERVER_COLOURS.index(colour)) % 3 > 0 if is_dashed else slice(None)
            canvas[y[drawn], x[drawn]] = ImageColor.getrgb(colour)
    return Image.fromarray(canvas)

"""The photo, paintings and masks as tensors, at any size."""

import torch
from PIL import Image
from torch import Tensor

from mostyle.engine.pixels import Size, luminance, shrink, size_of, to_tensor
from mostyle.io.pictures import fitted_size, resized
from mostyle.runs.run import Sources
from mostyle.settings import MIN_SIDE, Settings


def toned(images: Tensor, settings: Settings) -> Tensor:
    return luminance(images).repeat(1, 3, 1, 1) if settings.keep_colours else images


class Scene:
    """With `keep_colours` everything here is grey, and `coloured` puts the photo's colours back."""

    def __init__(self, sources: Sources, settings: Settings, device: torch.device) -> None:
        self.sources, self.settings, self.device = sources, settings, device
        self.size = sources.photo.height, sources.photo.width
        self.original = to_tensor(sources.photo, device)
        self._photo = toned(self.original, settings)
        self._paintings = [self._painting(picture) for picture in sources.paintings]

    def coloured(self, images: Tensor) -> Tensor:
        if not self.settings.keep_colours:
            return images
        return (images + shrink(self.original - self._photo, size_of(images))).clamp(0, 1)

    def photo(self, size: Size) -> Tensor:
        return shrink(self._photo, size)

    def paintings(self, size: Size) -> list[Tensor]:
        scale = max(size) / max(self.size)
        # Enlarged past its own detail, a painting would ask for blur; then its marks get finer instead.
        wanted = [
            min(max(self.size) * self.settings.stroke_size * scale / max(size_of(one)), 1) for one in self._paintings
        ]
        return [
            shrink(one, (max(int(one.shape[2] * k), MIN_SIDE), max(int(one.shape[3] * k), MIN_SIDE)))
            for one, k in zip(self._paintings, wanted, strict=True)
        ]

    def regions(self, size: Size) -> list[Tensor | None]:
        """Where each style applies, or None for everywhere. Styles without a mask of their own share one tensor."""

        def read(mask: Image.Image) -> Tensor:
            return to_tensor(mask.resize(size[::-1], Image.Resampling.BOX), self.device)

        free = None if self.sources.protect is None else 1 - read(self.sources.protect)
        return [free if mask is None else read(mask) * (1 if free is None else free) for mask in self.sources.regions]

    def _painting(self, picture: Image.Image) -> Tensor:
        settings = self.settings
        useful = max(max(picture.size), settings.long_side * settings.stroke_size)
        width, height = fitted_size(picture.size, min(max(self.size) * settings.stroke_size, useful))
        painting = to_tensor(resized(picture, (max(width, MIN_SIDE), max(height, MIN_SIDE))), self.device)
        painting = toned(painting, settings)
        return (painting - painting.mean() + self._photo.mean()).clamp(0, 1) if settings.keep_colours else painting

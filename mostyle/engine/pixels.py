"""Small operations on batches of images, `(n, 3, h, w)` with values from 0 to 1."""

import torch
import torch.nn.functional as F
from torch import Tensor

Size = tuple[int, int]  # height, width
OPAQUE = 0.99  # resampling leaves an opaque picture a little under 1
_MOST_SHRINKING = 32  # at once; beyond about 94 the antialiasing does not fit a CUDA block's memory


def size_of(images: Tensor) -> Size:
    return images.shape[-2], images.shape[-1]


def halved(size: Size) -> Size:
    return size[0] // 2, size[1] // 2


def fitted(size: Size, long_side: int) -> Size:
    """The same shape, no larger than `long_side`."""
    scale = min(1, long_side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def shrink(images: Tensor, size: Size) -> Tensor:
    while (own := size_of(images)) != size:
        height, width = (max(wanted, side // _MOST_SHRINKING) for wanted, side in zip(size, own, strict=True))
        images = F.interpolate(images, (height, width), mode="bilinear", antialias=True)
    return images


def enlarge(images: Tensor, size: Size) -> Tensor:
    return images if size_of(images) == size else F.interpolate(images, size, mode="bicubic")


def resample(maps: Tensor, size: Size) -> Tensor:
    return stretch(maps, size) if max(size) > max(size_of(maps)) else shrink(maps, size)


def stretch(images: Tensor, size: Size) -> Tensor:
    """Enlarge linearly: smooth, and never beyond the range of the values."""
    return images if size_of(images) == size else F.interpolate(images, size, mode="bilinear")


def luminance(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def blur(images: Tensor) -> Tensor:
    """A 3 x 3 binomial filter. A box would invert the finest patterns, and a step through it would make them grow."""
    padded = F.pad(images, [1] * 4, mode="replicate")
    rows = (padded[..., :-2, :] + padded[..., 2:, :]).add_(padded[..., 1:-1, :], alpha=2)
    return (rows[..., :-2] + rows[..., 2:]).add_(rows[..., 1:-1], alpha=2).div_(16)


def per_image(values: Tensor) -> Tensor:
    """One number for each image, shaped to multiply a batch."""
    return torch.reshape(values, (-1, 1, 1, 1))


def filled(picture: Tensor) -> Tensor:
    """A picture `(1, 4, h, w)` whose colours run on smoothly under its clear parts, so that its outline is no edge."""
    colours = picture[:, :3]
    opacity = picture[:, 3:]
    if opacity.min() > OPAQUE:
        return picture

    def spread(weighted: Tensor) -> Tensor:
        """Colours times opacity, and opacity; each size takes what it lacks from the next smaller."""
        if max(size_of(weighted)) == 1:
            return weighted[:, :3] / weighted[:, 3:].clamp(min=1e-12)
        smaller = spread(shrink(weighted, fitted(size_of(weighted), max(size_of(weighted)) // 2)))
        return weighted[:, :3] + (1 - weighted[:, 3:]) * stretch(smaller, size_of(weighted))

    return torch.cat([spread(torch.cat([colours * opacity, opacity], 1)), opacity], 1)

"""Small operations on batches of images, `(n, 3, h, w)` with values from 0 to 1."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

Size = tuple[int, int]  # height, width


def size_of(images: Tensor) -> Size:
    return images.shape[-2], images.shape[-1]


def to_tensor(picture: Image.Image, device: torch.device) -> Tensor:
    return torch.from_numpy(np.atleast_3d(np.array(picture))).to(device).permute(2, 0, 1)[None].contiguous() / 255


def to_picture(image: Tensor) -> Image.Image:
    return Image.fromarray((image.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).cpu().numpy())


def shrink(images: Tensor, size: Size) -> Tensor:
    return images if size_of(images) == size else F.interpolate(images, size, mode="bilinear", antialias=True)


def enlarge(images: Tensor, size: Size) -> Tensor:
    return images if size_of(images) == size else F.interpolate(images, size, mode="bicubic")


def stretch(images: Tensor, size: Size) -> Tensor:
    """Enlarge linearly: smooth, and never beyond the range of the values."""
    return images if size_of(images) == size else F.interpolate(images, size, mode="bilinear")


def luminance(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def blur(images: Tensor) -> Tensor:
    """A 3x3 box filter."""
    padded = F.pad(images, [1] * 4, mode="replicate")
    rows = (padded[..., :-2, :] + padded[..., 1:-1, :]).add_(padded[..., 2:, :])
    return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:]).div_(9)

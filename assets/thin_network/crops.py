"""An endless supply of varied crops from a few dozen pictures."""

from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor

CROP = 80
_TILE = 256
_SHORT_SIDES = (256, 384, 600, 900)  # each picture is cut into tiles at each of these sizes
_TILES_A_SIZE = 4


def cut_tiles(pictures: Iterable[Image.Image], random: np.random.Generator) -> Tensor:
    """`(n, 3, 256, 256)` bytes."""
    tiles = []
    for picture in pictures:
        for side in _SHORT_SIDES:
            pixels = np.asarray(ImageOps.cover(picture, (side, side), Image.Resampling.LANCZOS))
            for _ in range(_TILES_A_SIZE):
                top, left = (random.integers(length - _TILE + 1) for length in pixels.shape[:2])
                tiles.append(pixels[top : top + _TILE, left : left + _TILE])
    return torch.from_numpy(np.stack(tiles)).permute(0, 3, 1, 2)


def random_crops(tiles: Tensor, count: int) -> Tensor:
    """Turned, zoomed, recoloured, and some overlaid with another's detail or with noise, as a half-made image is."""

    def uniform(low: float, high: float) -> Tensor:
        return torch.empty(count, 1, 1, 1, device=tiles.device).uniform_(low, high)

    def sometimes(chance: float) -> Tensor:
        return (uniform(0, 1) < chance).float()

    def normal(*shape: int) -> Tensor:
        return torch.randn(count, *shape, device=tiles.device)

    angle = (uniform(0, 2 * torch.pi) * sometimes(0.6)).flatten()
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)
    placing = torch.cat([turn * uniform(0.4, 0.85)[:, 0] * normal(1, 2).sign(), 0.15 * normal(2, 1)], 2)
    grid = F.affine_grid(placing, [count, 3, CROP, CROP], align_corners=False)
    chosen = tiles[torch.randint(len(tiles), (count,), device=tiles.device)] / 255
    crops = F.grid_sample(chosen, grid, padding_mode="reflection", align_corners=False)

    mean = crops.mean((2, 3), keepdim=True)
    mixing = torch.eye(3, device=tiles.device) + 0.35 * normal(3, 3) * sometimes(0.6)[:, 0]
    contrast = uniform(-0.6, 0.8).exp() * (1 - 2 * sometimes(0.1))
    crops = torch.einsum("nab,nbhw->nahw", mixing, crops - mean) * contrast
    crops += mean.lerp(mean.roll(1, 0), sometimes(0.4)) + 0.1 * normal(1, 1, 1)
    crops = crops.lerp(crops.mean(1, keepdim=True), uniform(0.3, 1) * sometimes(0.25))

    other = crops.roll(2, 0)
    crops += (other - F.avg_pool2d(other, 9, 1, 4, count_include_pad=False)) * uniform(0, 1.2) * sometimes(0.4)
    noise = normal(1, CROP, CROP) + 0.4 * normal(3, CROP, CROP)
    return (crops + noise * uniform(0, 0.04) * sometimes(0.3)).clamp(0, 1)

"""Between a run's pictures and the engine's tensors."""

from math import ceil, floor
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from core.app.records import read_tensors, reading, write_tensors
from mostyle.engine.pixels import Size, filled
from mostyle.engine.pyramid import Local, Pyramid
from mostyle.io.pictures import fitted_size, resized
from mostyle.printing.boxes import Box, Source
from mostyle.runs.sources import Sources
from mostyle.settings import MIN_SIDE, Settings

_LANCZOS_REACH = 3


def to_tensor(picture: Image.Image, device: torch.device) -> Tensor:
    """`(1, channels, h, w)`, from 0 to 1."""
    return torch.from_numpy(np.atleast_3d(np.array(picture))).to(device).permute(2, 0, 1)[None].contiguous() / 255


def with_opacity(picture: Image.Image, device: torch.device) -> Tensor:
    """`(1, 4, h, w)`, as `Pyramid` holds pictures."""
    return filled(to_tensor(picture.convert("RGBA"), device))


def to_picture(image: Tensor) -> Image.Image:
    """Of `(3 or 4, h, w)`. It is RGBA only if it has clear parts."""
    pixels = (image.clamp(0, 1) * 255).round().byte()
    if len(pixels) == 4 and pixels[3].min() == 255:
        pixels = pixels[:3]
    return Image.fromarray(pixels.permute(1, 2, 0).cpu().numpy())


def to_mask(picture: Image.Image, size: Size, device: torch.device) -> Tensor:
    return to_tensor(picture.resize(size[::-1], Image.Resampling.BOX), device)


def pyramid_of(sources: Sources, settings: Settings, device: torch.device, local: Local | None = None) -> Pyramid:
    size = sources.photo.height, sources.photo.width

    def painting(picture: Image.Image) -> Tensor:
        width, height = fitted_size(picture.size, max(size) * settings.stroke_size)
        return with_opacity(resized(picture, (max(width, MIN_SIDE), max(height, MIN_SIDE))), device)

    free = None if sources.protect is None else 1 - to_mask(sources.protect, size, device)
    masks = [
        free if region is None else to_mask(region, size, device) * (1 if free is None else free)
        for region in sources.regions
    ]
    return Pyramid(with_opacity(sources.photo, device), list(map(painting, sources.paintings)), masks, settings, local)


def source_of(picture: Image.Image, device: torch.device) -> Source:
    """A mask gives one channel, and any other picture four. Only the part that is asked for is resized."""
    own = picture.height, picture.width

    def read(size: Size, box: Box) -> Tensor:
        left, top, right, bottom = box.scaled(size, own)
        reach = ceil(_LANCZOS_REACH * max(1, own[0] / size[0], own[1] / size[1]))
        part = Box(floor(left), floor(top), ceil(right), ceil(bottom)).widened(reach).within(own)
        inside = left - part.left, top - part.top, right - part.left, bottom - part.top
        piece = picture.crop(part).resize(box.size[::-1], Image.Resampling.LANCZOS, inside)
        return to_tensor(piece if piece.mode == "L" else piece.convert("RGBA"), device)

    return read


def save_local(path: Path, local: Local) -> None:
    write_tensors(path, {"offsets": local.offsets.half(), "territories": local.territories.half()})


def load_local(path: Path, device: torch.device) -> Local:
    with reading(path):
        return Local(**{name: maps.to(device, torch.float32) for name, maps in read_tensors(path).items()})

"""Between a run's pictures and the engine's tensors."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from mostyle.engine.scene import Scene
from mostyle.io.pictures import fitted_size, resized
from mostyle.runs.run import Sources
from mostyle.settings import MIN_SIDE, Settings


def to_tensor(picture: Image.Image, device: torch.device) -> Tensor:
    """`(1, channels, h, w)`, from 0 to 1."""
    return torch.from_numpy(np.atleast_3d(np.array(picture))).to(device).permute(2, 0, 1)[None].contiguous() / 255


def to_picture(image: Tensor) -> Image.Image:
    return Image.fromarray((image.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).cpu().numpy())


def scene_of(sources: Sources, settings: Settings, device: torch.device) -> Scene:
    size = sources.photo.size

    def painting(picture: Image.Image) -> Tensor:
        """A small painting is enlarged to suit the set, but no further for a print."""
        most = max(*picture.size, settings.long_side * settings.stroke_size)
        width, height = fitted_size(picture.size, min(max(size) * settings.stroke_size, most))
        return to_tensor(resized(picture, (max(width, MIN_SIDE), max(height, MIN_SIDE))), device)

    def mask(picture: Image.Image) -> Tensor:
        return to_tensor(picture.resize(size, Image.Resampling.BOX), device)

    free = None if sources.protect is None else 1 - mask(sources.protect)
    masks = [free if one is None else mask(one) * (1 if free is None else free) for one in sources.regions]
    return Scene(to_tensor(sources.photo, device), [painting(one) for one in sources.paintings], masks, settings)

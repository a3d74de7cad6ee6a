"""The steps of an exported MONAI bundle, as its configs/inference.json names them."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data import MetaTensor
from monai.inferers import Inferer
from monai.transforms import Transform
from torch import Tensor

from .calibration import Calibration
from .maps import Decoding, Maps
from .plan import Plan
from .voxels import FLIP_XY, Voxels
from .windows import slide


def decoding(plan: dict[str, Any], shares: list[float], anonymous: bool, calibration: dict[str, Any]) -> Decoding:
    return Decoding(Plan(**plan), tuple(shares), anonymous, Calibration(**calibration))


def scans(place: str) -> list[str]:
    """One file, or those of a folder."""
    return sorted(map(str, Path(place).glob("[!.]*"))) if Path(place).is_dir() else [place]


class Prepared(Transform):
    """From `image`, as LoadImaged gives it with its channels first, to the network's `input`."""

    def __init__(self, decoding: Decoding) -> None:
        self.plan = decoding.plan

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        image = data["image"]
        voxels = image.numpy().reshape(len(image), *(*image.shape[1:], 1)[:3])
        scan = Voxels(voxels, None if self.plan.pictures else FLIP_XY @ image.affine.numpy())
        if len(voxels) != self.plan.channels and not self.plan.can_recolour(scan):
            raise ValueError(f"The scan has {len(voxels)} channels, and the network takes {self.plan.channels}.")
        return data | {"scan": scan, "input": self.plan.prepare(scan)}


class Windows(Inferer):
    """The outputs' probabilities in 255ths."""

    def __init__(self, decoding: Decoding, device: torch.device) -> None:
        self.plan = decoding.plan
        self.p = len(decoding.shares)
        self.device = device

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Tensor:
        return slide(self.plan, lambda windows: network(windows).flatten(1, 2) * 255, inputs, self.p, self.device)


class Masks(Transform):
    """From `outputs`, each mask and the probability on the scan's own grid, under the name of its file."""

    def __init__(self, decoding: Decoding) -> None:
        self.decoding = decoding

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        maps = Maps(self.decoding, data["scan"], data["outputs"])
        image = data["image"]
        labels = self.decoding.plan.labels
        is_picture = self.decoding.plan.pictures and image.ndim == 3
        values = np.array([0, 255] if is_picture and len(labels) == 1 else [0, *labels], np.float32)
        classes = {str(k): mask for k, mask in enumerate(maps.masks(), 1)} | maps.spread()
        results = {name: values[mask] for name, mask in classes.items()}
        results["probability"] = maps.any_label / np.float32(1 if is_picture else 255)
        return {name: MetaTensor(one.reshape(1, *image.shape[1:]), meta=image.meta) for name, one in results.items()}

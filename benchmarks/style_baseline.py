"""The yardstick for mostyle, using none of its optimiser: a score for any set, and the published method.

An image's distances are roots of relative squared errors in stock float32 VGG16 features, averaged
over its full, half and quarter size: relu4_2 for content, Gram matrices of relu1_1 ... relu5_1 for a style.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import moocore
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from torch import Tensor, nn
from torchvision.models.vgg import cfgs, make_layers
from torchvision.transforms.functional import normalize, to_tensor

import core
from mostyle.weights import load_weights


def load(path: Path, long_side: int) -> Tensor:
    picture = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    size = [round(side * long_side / max(picture.size)) for side in picture.size]
    return to_tensor(picture.resize(size, Image.Resampling.LANCZOS)).unsqueeze(0)


class Yardstick:
    def __init__(self, photo: Path, styles: list[Path], long_side: int) -> None:
        self.layers = make_layers(cfgs["D"])[:26].requires_grad_(False)
        convolutions = [layer for layer in self.layers if isinstance(layer, nn.Conv2d)]
        for layer, (kernel, bias) in zip(convolutions, load_weights(), strict=True):
            layer.load_state_dict({"weight": kernel, "bias": bias})
        self.photo, self.reference = load(photo, long_side), [1.5] + [1.0] * len(styles)
        self.own = self.describe(self.photo)
        self.styles = [self.describe(load(style, long_side)) for style in styles]

    def describe(self, image: Tensor) -> list[list[Tensor]]:
        """At each size: the content features, then five Gram matrices."""
        sizes = []
        for factor in (1, 2, 4):
            x = F.interpolate(image, [side // factor for side in image.shape[2:]], mode="bilinear", antialias=True)
            x, found = normalize(x, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]), []
            for index, layer in enumerate(self.layers):
                x = layer(x)
                if index == 20:
                    found.insert(0, x)
                elif index in (1, 6, 11, 18, 25):
                    found.append(x.flatten(2) @ x.flatten(2).mT / x[0, 0].numel())
            sizes.append(found)
        return sizes

    def distances(self, image: Tensor) -> Tensor:
        seen = self.describe(image)
        errors = [[F.mse_loss(a[0], b[0]) / b[0].square().mean() for a, b in zip(seen, self.own, strict=True)]]
        for style in self.styles:
            pairs = [(k, layer) for k in range(3) for layer in range(1, 6)]
            errors.append(
                [F.mse_loss(seen[k][n], style[k][n]) / F.mse_loss(self.own[k][n], style[k][n]) for k, n in pairs]
            )
        return torch.stack([torch.stack(terms).mean() for terms in errors]).sqrt()

    def hypervolume(self, points: Tensor) -> float:
        """The share of the box up to the reference that the set dominates."""
        return moocore.hypervolume(points.detach().numpy(), ref=self.reference) / self.reference[0]

    def baseline(self, p: int) -> Iterator[tuple[float, float]]:
        """p full-size images, Adam and hypervolume weights. Yields the score before each step, and its seconds."""
        torch.manual_seed(0)
        images = [(self.photo + 0.01 * torch.randn_like(self.photo)).requires_grad_() for _ in range(p)]
        optimizer = torch.optim.Adam(images, lr=0.02)
        while True:
            start = time.perf_counter()
            points = torch.stack([self.distances(image) for image in images])
            optimizer.zero_grad()
            points.backward(core.hv_weights(points, self.reference))
            optimizer.step()
            for image in images:
                image.detach().clamp_(0, 1)
            yield self.hypervolume(points), time.perf_counter() - start

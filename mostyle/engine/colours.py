"""Giving an image the paintings' colours, and keeping others out."""

import torch
from torch import Tensor

_BINS, _SAMPLES = 32, 700


def matched_colours(photo: Tensor, painting: Tensor) -> Tensor:
    """The photo with the painting's colour mean and covariance, by the linear map that moves it least."""

    def spread(image: Tensor) -> Tensor:
        return image[0].flatten(1).cov().cpu().double() + 1e-4 * torch.eye(3)

    def power(matrix: Tensor, exponent: float) -> Tensor:
        values, vectors = torch.linalg.eigh(matrix)
        return vectors * values**exponent @ vectors.T

    root, inverse = power(spread(photo), 0.5), power(spread(photo), -0.5)
    transport = (inverse @ power(root @ spread(painting) @ root, 0.5) @ inverse).float().to(photo.device)
    centred = photo - photo.mean((2, 3), keepdim=True)
    return (torch.einsum("ab,nbhw->nahw", transport, centred) + painting.mean((2, 3), keepdim=True)).clamp(0, 1)


class Palette:
    """The colours that occur in some pictures."""

    def __init__(self, pictures: list[Tensor]) -> None:
        pixels = [picture[0].flatten(1).T for picture in pictures]
        known = torch.cat([one[:: len(one) // _SAMPLES | 1] for one in pixels])
        steps = torch.linspace(0, 1, _BINS, device=known.device)
        cube = torch.cartesian_prod(steps, steps, steps)
        nearest = torch.cat([(part @ known.T - known.square().sum(1) / 2).max(1).indices for part in cube.split(1024)])
        self.offsets = (cube - known[nearest]).T.contiguous()

    def offset(self, images: Tensor) -> Tensor:
        """Each pixel's colour minus the nearest known one."""
        red, green, blue = (images * (_BINS - 1)).round_().unbind(1)
        index = blue.add(green, alpha=_BINS).add_(red, alpha=_BINS**2).int().flatten()
        offsets = torch.stack([channel.index_select(0, index) for channel in self.offsets])
        return offsets.view(3, *red.shape).transpose(0, 1)

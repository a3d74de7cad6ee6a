"""Giving a photo a painting's colours, by a table that says what each colour becomes. A table leaves no halos."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from mostyle.engine.tuning import Tuning

_STEPS = 17  # of the table, along each of red, green and blue
_SAMPLES = 1000  # pixels that stand for a picture
_LEAST_CHANCE = 1e-9  # a speck on a clear layer may vanish as it is shrunk
_LEAST_VARIANCE = 1e-4  # a grey picture varies in only one direction of colour
_EXTREME = 0.02  # the part of a photo that counts as its darkest, or its lightest
_INK = 0.005  # and of a painting; a drawing has few dark pixels
_SAME_COLOUR = 0.06  # the distance within which two of the photo's colours count as one
_NEAR_COLOUR = 0.2  # and within which the painting's plain colours are averaged; wide, so that a sky stays in one piece


@dataclass(frozen=True)
class Palette:
    """A sample of a picture's opaque colours `(n, 3)`, how plain the picture is at each `(n,)`, and all in all."""

    colours: Tensor
    plainness: Tensor
    plain_part: float

    @staticmethod
    def of(picture: Tensor, opacity: Tensor, plainness: Tensor) -> "Palette":
        pixels = torch.cat([picture, plainness, opacity], 1)[0].flatten(1).T.cpu()
        chances = pixels[:, 4] + _LEAST_CHANCE
        random = torch.Generator().manual_seed(0)
        chosen = pixels[torch.multinomial(chances, _SAMPLES, replacement=True, generator=random)]
        return Palette(chosen[:, :3], chosen[:, 3], (pixels[:, 3] @ chances / chances.sum()).item())


def colour_table(photo: Palette, painting: Palette, tuning: Tuning, bareness: float) -> Tensor:
    """`(1, 3, blue, green, red)`.

    All colours move towards the painting's mean and covariance. Those of the photo's plain areas also move, as far as
    the painting has `bareness`, to the nearest of its plain areas. Left between two, a sky would split into stains.
    """
    steps = torch.linspace(0, 1, _STEPS)
    cube = torch.cartesian_prod(steps, steps, steps).flip(1)
    transport = _transport(photo, painting, tuning.most_contrast)

    def move(colours: Tensor) -> Tensor:
        return ((colours - photo.colours.mean(0)) @ transport + painting.colours.mean(0)).clamp(0, 1)

    moved = move(cube)
    moved -= tuning.shadows * _shadows(moved, move(photo.colours), painting.colours)
    in_plain_areas = _nearness(cube, photo.colours, _SAME_COLOUR).softmax(1) @ photo.plainness
    plain_colours = (_nearness(moved, painting.colours, _NEAR_COLOUR) + 2 * painting.plainness.log()).softmax(1)
    flattened = tuning.flattening * bareness * in_plain_areas[:, None]
    table = cube.lerp(moved, tuning.tint).lerp(plain_colours @ painting.colours, flattened)
    return table.T.reshape(1, 3, _STEPS, _STEPS, _STEPS)


def _shadows(colours: Tensor, photo: Tensor, painting: Tensor) -> Tensor:
    """What to take from `colours`, so that the photo's darkest tones are as dark as the painting's ink."""
    darkest, lightest = photo.mean(1).quantile(torch.tensor([_EXTREME, 1 - _EXTREME]))
    fog = (darkest - painting.mean(1).quantile(_INK)).clamp(min=0)
    depth = (lightest - colours.mean(1, keepdim=True)) / (lightest - darkest + _SAME_COLOUR)
    return fog * depth.clamp(0, 1) ** 2


def recoloured(photo: Tensor, table: Tensor) -> Tensor:
    places = 2 * photo.permute(0, 2, 3, 1)[:, None] - 1
    return F.grid_sample(table, places, padding_mode="border", align_corners=True)[:, :, 0]


def _nearness(first: Tensor, second: Tensor, width: float) -> Tensor:
    """The logarithm of a Gaussian of each distance."""
    return -0.5 * (torch.cdist(first, second) / width).square()


def _transport(photo: Palette, painting: Palette, most_contrast: float) -> Tensor:
    """The matrix that changes one covariance to the other with the least movement, within a limit on stretching."""
    root = _power(_covariance(photo), 0.5)
    inverse = root.inverse()
    gains, directions = torch.linalg.eigh(inverse @ _power(root @ _covariance(painting) @ root, 0.5) @ inverse)
    return (directions * gains.clamp(max=most_contrast) @ directions.T).float()


def _covariance(palette: Palette) -> Tensor:
    return palette.colours.T.double().cov() + _LEAST_VARIANCE * torch.eye(3)


def _power(matrix: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix)
    return vectors * values**exponent @ vectors.T

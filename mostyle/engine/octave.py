"""The distances at one octave, which is one image size: what they measure against, and in which units."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from mostyle.engine.pixels import Size, resample, size_of
from mostyle.engine.pyramid import Pyramid
from mostyle.engine.tiles import is_large, sampled
from mostyle.features.descriptors import CELL, LAYERS, Describer, cell_means
from mostyle.features.network import STRIDES, Features, Network
from mostyle.losses.content import energy
from mostyle.losses.moments import Moments
from mostyle.losses.nearest import NearestFeatures

BORDER = 8  # mirrored pixels round each picture, which take the network's edge effects and are then thrown away
_LEAST_ERROR = 1e-6  # a photo that already matches a painting in one layer must not make that layer count unboundedly
_CLEAR = 1e-3  # what a clear pixel counts for: just enough to stay put, since Adam follows the faintest pull
_OPAQUE = 0.9
_FINE = 400  # the long side from which a size holds detail and marks, rather than shapes
_MIDDLE = 256  # the long side at which the content has a weight of 1; in a small set, half of its own

Shift = tuple[int, int]  # of the network's grid, down and across


def bordered(maps: Tensor, shift: Shift = (0, 0)) -> Tensor:
    down, across = shift
    return F.pad(maps, [BORDER + across, BORDER - across, BORDER + down, BORDER - down], mode="reflect")


def unbordered(maps: Tensor, shift: Shift) -> Tensor:
    down, across = shift
    return maps[..., BORDER + down : down - BORDER, BORDER + across : across - BORDER]


@dataclass(frozen=True)
class Seen:
    features: Features
    rows: Tensor


@dataclass(frozen=True)
class Reference:
    """For images of one mix of paintings: what counts as the photo, where it invites marks, and where each paints."""

    photo: Tensor
    inviting: Tensor
    territories: dict[int, Tensor]


@dataclass(frozen=True)
class Style:
    """One painting's losses. Each unit is the loss of the photo in that painting's colours, which so scores 1."""

    nearest: NearestFeatures
    nearest_unit: Tensor
    moments: Moments | None  # they are of a whole image, so a tiled one leaves them to the smaller sizes
    moment_units: Tensor
    region: Tensor  # (1, 1, h, w): where the painting applies
    marked: Tensor  # the part of that in which marks may be invented


class Octave:
    def __init__(self, network: Network, pyramid: Pyramid, size: Size) -> None:
        tuning = pyramid.tuning
        self.network = network
        self.pyramid = pyramid
        self.size = size
        self.describer = Describer(network, tuning.colour, tuning.pattern)
        self.emphasis = self.describer.layers_only()
        fine = max(size) >= _FINE
        self.moment_layers = () if is_large(size) else tuning.fine_moments if fine else tuning.coarse_moments
        self.deepest = max([*LAYERS, *self.moment_layers], key=list(STRIDES).index)
        self._references: dict[tuple[float, ...], Reference] = {}

        all_styles = torch.full((len(pyramid.originals),), 1 / len(pyramid.originals))
        rows = self.see(bordered(sampled(pyramid.tinted(all_styles, size)))).rows
        self.opacity = pyramid.opacity(size).clamp(min=_CLEAR)
        photo_energy = energy(rows, self.emphasis, cell_means(bordered(sampled(self.opacity))))
        middle = min(_MIDDLE, max(pyramid.size) / 2)
        importance = (middle / max(size)) ** tuning.composition * (1 + tuning.faces * pyramid.faces(size))
        self.importance = importance / photo_energy * self.opacity / self.opacity.mean()
        self.offsets = pyramid.offsets(size)
        self.plain = pyramid.plain(size)
        self.styles = [self._style(style) for style in range(len(pyramid.originals))]

    def see(self, images: Tensor, deepest: str | None = None) -> Seen:
        features = self.network(images, deepest or self.deepest)
        return Seen(features, self.describer(images, features))

    def reference(self, mix: Tensor) -> Reference:
        key = tuple(mix.tolist())
        if key not in self._references:
            pyramid = self.pyramid
            size = self.size
            self._references[key] = Reference(
                pyramid.tinted(mix, size), pyramid.inviting(mix, size), pyramid.territories(mix, size)
            )
        return self._references[key]

    def _style(self, style: int) -> Style:
        pyramid = self.pyramid
        painting, opacity = pyramid.painting(style, self.size)
        marked, painting_marked = pyramid.marked(style, self.size)
        painting_marked = bordered(sampled(resample(painting_marked, size_of(painting)) * opacity))
        painting = bordered(sampled(painting))
        seen = self.see(painting)
        nearest = NearestFeatures(self._keys(bordered(sampled(opacity)), seen.rows))
        moments = (
            Moments(self.network, seen.features, painting_marked, self.moment_layers) if self.moment_layers else None
        )

        region = pyramid.region(style, self.size)
        region = pyramid.opacity(self.size) * (1 if region is None else region)
        alone = torch.eye(len(pyramid.originals))[style]
        photo = self.see(bordered(sampled(pyramid.tinted(alone, self.size))))
        cells = cell_means(bordered(sampled(self.opacity))).mean(0, keepdim=True)
        variety = pyramid.tuning.variety * cell_means(bordered(sampled(marked))[:1])
        nearest_unit = nearest.match(photo.rows, cells, variety).distances().mean()
        moment_units = torch.empty(0)
        if moments:
            errors = moments.errors(photo.features, moments.regions(bordered(region * marked)))
            moment_units = errors.clamp(min=_LEAST_ERROR)
        return Style(nearest, nearest_unit, moments, moment_units, region, region * marked)

    def _keys(self, opacity: Tensor, rows: Tensor) -> Tensor:
        """A sample of a painting's opaque rows, but not from its edge, where it has its frame or bare canvas."""
        edge = BORDER // CELL + 1
        height, width = (side // CELL for side in size_of(opacity))
        keys, opacity = (
            one.unflatten(1, (height, width))[:, edge:-edge, edge:-edge].flatten(0, 2)
            for one in (rows, cell_means(opacity))
        )
        keys = keys[opacity[:, 0] >= _OPAQUE * opacity.max()]
        order = torch.randperm(len(keys), generator=torch.Generator().manual_seed(self.pyramid.settings.seed))
        return keys[order[: self.pyramid.tuning.keys]]

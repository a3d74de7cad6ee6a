"""What a set is made from, as an image pyramid: the photo, the paintings and the masks, at any size."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from mostyle.engine.blends import territories
from mostyle.engine.colours import Palette, colour_table, recoloured
from mostyle.engine.pixels import Size, blur, fitted, luminance, resample, shrink, size_of, stretch
from mostyle.engine.tuning import TUNING, Tuning
from mostyle.features.faces import face_map
from mostyle.settings import MIN_SIDE, Settings

_THUMBNAIL_SIDE = 256  # colours and plain areas are judged at this size, where a camera's noise has gone
_SURROUNDINGS_SIDE = 96  # a line is what is darker than the picture at this size
_FACE_SIDE = 384  # the smallest face that is found is then a sixteenth of the photo


@dataclass(frozen=True)
class Local:
    offsets: Tensor  # (1, 1, h, w): how much stronger than its image each place is
    territories: Tensor  # (styles, 1, h, w): where each painting paints


@dataclass(frozen=True)
class Pyramid:
    """Pictures are `(1, 4, h, w)`: colours, which run on smoothly under any clear parts, and then opacity.

    Attributes:
        original: the photo, at the size of the results.
        originals: the paintings, of any size.
        masks: for each painting, `(1, 1, h, w)` where it applies, or None for everywhere.
        local: what the user has adjusted region by region.
    """

    original: Tensor
    originals: list[Tensor]
    masks: list[Tensor | None]
    settings: Settings
    local: Local | None = None
    tuning: Tuning = TUNING

    @property
    def size(self) -> Size:
        return size_of(self.original)

    def coloured(self, images: Tensor, mixes: Tensor) -> Tensor:
        """Painted images as they are shown: as far in the photo's colours and brightness as the settings ask."""
        if self.settings.painting_colours == 1:
            return images
        size = size_of(images)
        photo = self.photo(size)
        opacity = self.opacity(size)
        light = luminance(images - photo)
        for own, mix in zip(light.split(1), mixes, strict=True):
            free = self.free(mix, size)
            free = torch.ones_like(own) if free is None else free
            own -= free * (own * opacity).sum() / (free * opacity).sum().clamp(min=1)
        return (photo + light).lerp(images, self.settings.painting_colours).clamp(0, 1)

    def photo(self, size: Size) -> Tensor:
        return shrink(self.original[:, :3], size)

    def opacity(self, size: Size) -> Tensor:
        return shrink(self.original[:, 3:], size)

    def painting(self, style: int, size: Size) -> tuple[Tensor, Tensor]:
        """Its colours and opacity at the scale that suits images of this size; never enlarged, which would blur."""
        painting = self.originals[style]
        height, width = fitted(size_of(painting), round(max(size) * self.settings.stroke_size))
        painting = shrink(painting, (max(height, MIN_SIDE), max(width, MIN_SIDE)))
        return painting[:, :3], painting[:, 3:]

    def region(self, style: int, size: Size) -> Tensor | None:
        mask = self.masks[style]
        return None if mask is None else shrink(mask, size)

    def free(self, mix: Tensor, size: Size) -> Tensor | None:
        """How far each pixel of an image with this mix of paintings may change, or None if all may."""
        regions = [self.region(style, size) for style in styles_in(mix)]
        if any(region is None for region in regions):
            return None
        return torch.stack([region for region in regions if region is not None]).amax(0)

    def tinted(self, mix: Tensor, size: Size) -> Tensor:
        """The photo, most of the way to the colours of this mix of paintings. It is the content to keep."""
        photo = self.photo(size)
        tinted = photo.clone()
        for style, territory in self.territories(mix, size).items():
            own = self._with_lines(recoloured(photo, self._colour_tables[style]), photo)
            change = (own - photo) * territory
            region = self.region(style, size)
            tinted += change if region is None else change * region
        return tinted

    def _with_lines(self, tinted: Tensor, photo: Tensor) -> Tensor:
        """Darken the tinted photo where it has lost the photo's lines. Lightening would put halos in the sky."""
        if max(size_of(photo)) <= _SURROUNDINGS_SIDE:
            return tinted
        lost = self.tuning.lines * _lines(photo) - _lines(tinted)
        return (tinted - lost.clamp(min=0)).clamp(min=0)

    def territories(self, mix: Tensor, size: Size) -> dict[int, Tensor]:
        """For each painting of a mix, `(1, 1, h, w)` where it is the one that paints.

        Paintings that the user has confined are not moved: they share whatever their masks have in common.
        """
        styles = styles_in(mix)
        if self.local is not None and len(styles) > 1:
            return dict(zip(styles, shrink(self.local.territories[styles], size).split(1), strict=True))
        if len(styles) == 1 or any(self.masks[style] is not self.masks[styles[0]] for style in styles):
            return dict.fromkeys(styles, 1 / self._sharing(styles, size))
        photo = self.photo(self._thumbnail_size)
        tinted = torch.cat([recoloured(photo, self._colour_tables[style]) for style in styles])
        return dict(zip(styles, resample(territories(photo, tinted, mix[styles]), size).split(1), strict=True))

    def _sharing(self, styles: list[int], size: Size) -> Tensor:
        """How many paintings the user's masks let into each place, or 1."""
        count = self.original.new_zeros(1, 1, *size)
        for style in styles:
            region = self.region(style, size)
            count += 1 if region is None else region
        return count.clamp(min=1)

    def offsets(self, size: Size) -> Tensor:
        return self.original.new_zeros(1, 1, *size) if self.local is None else shrink(self.local.offsets, size)

    def faces(self, size: Size) -> Tensor:
        return resample(self._faces, size)

    def plain(self, size: Size) -> Tensor:
        """From 1 where the photo is smooth, as a sky is, to 0 where it is rough."""
        return resample(self._plain_photo, size)

    def marked(self, style: int, size: Size) -> tuple[Tensor, Tensor]:
        """Where marks may be invented in the photo, and where the painting has them; each from 0 to 1."""
        spared = self.tuning.spared * self._bareness(style)
        return 1 - spared * self.plain(size), 1 - spared * self._plain_paintings[style]

    def inviting(self, mix: Tensor, size: Size) -> Tensor:
        """The photo's plain areas, as far as this mix of paintings has marks all over to fill them with."""
        bareness = sum(part * self._bareness(style) for style, part in enumerate(mix.tolist()))
        return self.plain(size) * (1 - bareness)

    def _bareness(self, style: int) -> float:
        """From 0 for a painting with marks all over, to 1 for one with enough plain area to lend a sky.

        This is why a sky becomes bare paper under a drawing, and fills with swirls under van Gogh.
        """
        few, many = self.tuning.plain_parts
        return min(max((self._palettes[style].plain_part - few) / (many - few), 0), 1)

    @cached_property
    def _thumbnail_size(self) -> Size:
        return fitted(self.size, _THUMBNAIL_SIDE)

    @cached_property
    def _plain_photo(self) -> Tensor:
        return _plainness(self.photo(self._thumbnail_size), self.tuning.plain_roughness)

    @cached_property
    def _plain_paintings(self) -> list[Tensor]:
        paintings = [self.painting(style, self._thumbnail_size)[0] for style in range(len(self.originals))]
        return [_plainness(painting, self.tuning.plain_roughness) for painting in paintings]

    @cached_property
    def _palettes(self) -> list[Palette]:
        size = self._thumbnail_size
        return [Palette.of(*self.painting(style, size), plain) for style, plain in enumerate(self._plain_paintings)]

    @cached_property
    def _colour_tables(self) -> list[Tensor]:
        photo = Palette.of(self.photo(self._thumbnail_size), self.opacity(self._thumbnail_size), self._plain_photo)
        tables = [colour_table(photo, one, self.tuning, self._bareness(k)) for k, one in enumerate(self._palettes)]
        return [table.to(self.original) for table in tables]

    @cached_property
    def _faces(self) -> Tensor:
        grey = luminance(self.photo(fitted(self.size, _FACE_SIDE)))
        return face_map(grey[0, 0])[None, None].to(grey)


def _lines(picture: Tensor) -> Tensor:
    light = luminance(picture)
    surroundings = blur(shrink(light, fitted(size_of(light), _SURROUNDINGS_SIDE)))
    return (stretch(surroundings, size_of(light)) - light).clamp(min=0)


def _plainness(picture: Tensor, half_way: float) -> Tensor:
    light = luminance(picture)
    roughness = blur(blur((light - blur(blur(light))).abs()))
    return 1 / (1 + (roughness / half_way) ** 4)


def styles_in(mix: Tensor) -> list[int]:
    return mix.nonzero().flatten().tolist()

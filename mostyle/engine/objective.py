"""The distances of some images at one octave, and the gradient of their weighted sum."""

import torch
from torch import Tensor

from mostyle.engine.octave import Octave, Seen, Shift, bordered, unbordered
from mostyle.engine.pixels import shrink, size_of
from mostyle.engine.tiles import Tile
from mostyle.features.descriptors import LAYERS, cell_means
from mostyle.losses.content import Content
from mostyle.losses.nearest import Matches
from mostyle.losses.pull import Pull

_NEAREST_CONTENT = 0.05  # a root's slope has no bound at 0, so a nearer image counts as this far
_TINY = 1e-4


class View:
    """An octave as one round sees it: one tile, through a shifted grid, for images of one mix of paintings.

    Where the photo is plain, every cell of a light image would match the same key, and that repeats as a weave. So
    there all images take the matches of `leader`, the strongest one's tile, and its marks fade in along the set.

    If `divided`, each painting of a blend counts only in its own territory.
    """

    def __init__(
        self, octave: Octave, mix: Tensor, tile: Tile, shrunk: int, shift: Shift, leader: Tensor | None, divided: bool
    ) -> None:
        def cut(maps: Tensor) -> Tensor:
            return bordered(tile.cut(maps, shrunk), shift)

        self.octave = octave
        self.tuning = octave.pyramid.tuning
        self.shift = shift
        self.size = size_of(tile.cut(octave.importance, shrunk))
        self.has_moments = bool(octave.moment_layers) and self.size == octave.size  # they are of a whole image
        reference = octave.reference(mix)
        rows = octave.see(cut(reference.photo), LAYERS[-1]).rows
        self.content = Content(rows, octave.emphasis, cell_means(cut(octave.importance)))
        territories = [reference.territories.get(style, 1) if divided else 1 for style in range(len(octave.styles))]
        styles = list(zip(octave.styles, territories, strict=True))
        self.regions = [cell_means(cut(style.region * territory)) for style, territory in styles]
        marked = [cut(style.marked * territory) for style, territory in styles]
        self.variety = [self.tuning.variety * cell_means(own) for own in marked]
        self.moment_regions = [
            style.moments.regions(own) if style.moments and self.has_moments else {}
            for style, own in zip(octave.styles, marked, strict=True)
        ]
        self.offsets = cell_means(cut(octave.offsets))
        self.inviting = cell_means(cut(reference.inviting))
        self.plain = self.tuning.leading * cell_means(cut(octave.plain)).to(rows.dtype)
        self.leader = (
            None if leader is None else octave.see(bordered(shrink(leader, self.size), shift), LAYERS[-1]).rows
        )

    def matches(self, seen: Seen, style: int) -> Matches:
        queries = None if self.leader is None else seen.rows.lerp(self.leader, self.plain)
        return self.octave.styles[style].nearest.match(seen.rows, self.regions[style], self.variety[style], queries)

    def nearest_scale(self, style: int) -> Tensor:
        """Turns the matches' distances into their part of the distance from a painting."""
        return (1 - self.tuning.moments) / self.octave.styles[style].nearest_unit

    def moment_distances(self, seen: Seen, style: int) -> Tensor:
        """The moments' part of each image's distance from a painting."""
        own = self.octave.styles[style]
        if own.moments is None or not self.has_moments:
            return torch.zeros(len(seen.rows), device=seen.rows.device)
        errors = own.moments.errors(seen.features, self.moment_regions[style]) / own.moment_units
        return self.tuning.moments * (errors.mean(1) + _TINY).sqrt()

    def distances(self, images: Tensor) -> Tensor:
        """`(n, 1 + styles)`: from the photo, and from every painting."""
        seen = self.octave.see(bordered(images, self.shift))
        styles = [
            self.nearest_scale(style) * self.matches(seen, style).distances() + self.moment_distances(seen, style)
            for style in range(len(self.octave.styles))
        ]
        return torch.stack([self.content.errors(seen.rows).sqrt(), *styles], 1)


class Objective:
    """Its first gradient matches each cell to the paintings and measures the images. Later ones keep those matches.

    Args:
        styles: those that the images take. Their distances from the others stay at 1.
        weights: `(n, 1 + styles)`, for the photo and then each painting.
        content: the images' last distances from the photo, which give the slope of its root.
        strengths: their places along the set.
    """

    def __init__(self, view: View, styles: list[int], weights: Tensor, content: Tensor, strengths: Tensor) -> None:
        self.view = view
        self.styles = styles
        self.style_weights = weights[:, 1:]
        root_slopes = weights[:, 0] / (2 * content.clamp(min=_NEAREST_CONTENT))
        tuning = view.tuning
        local_strengths = strengths.view(-1, 1, 1) + view.offsets
        in_plain_areas = tuning.loosening ** (view.inviting * (tuning.unloosened - local_strengths))
        self.content_slopes = root_slopes.view(-1, 1, 1) * in_plain_areas * tuning.hold_range**-view.offsets
        self.distances = torch.ones_like(weights)
        self._pull: Pull | None = None

    def gradient(self, images: Tensor) -> Tensor:
        view = self.view
        images = bordered(images, view.shift).requires_grad_()
        with torch.enable_grad():
            seen = view.octave.see(images, None if view.has_moments else LAYERS[-1])
            moments = {style: view.moment_distances(seen, style) for style in self.styles}
        if self._pull is None:
            self._pull = self._match(seen, moments)
        outputs = [seen.rows]
        slopes = [self._pull.gradient(seen.rows)]
        if view.has_moments:
            outputs += moments.values()
            slopes += [self.style_weights[:, style] for style in moments]
        return unbordered(torch.autograd.grad(outputs, images, slopes)[0], view.shift)

    def _match(self, seen: Seen, moments: dict[int, Tensor]) -> Pull:
        view = self.view
        self.distances[:, 0] = view.content.errors(seen.rows).sqrt()
        pull = view.content.pull(self.content_slopes)
        for style in self.styles:
            matches = view.matches(seen, style)
            scale = view.nearest_scale(style)
            self.distances[:, 1 + style] = scale * matches.distances() + moments[style]
            matches.add_to(pull, scale * self.style_weights[:, style])
        return pull

"""The objectives at one image size, and their gradient, tile by tile where the image is large."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from mostyle.engine.pixels import size_of
from mostyle.engine.tiles import Tile, tiles
from mostyle.losses.distances import STYLE_DISTANCES, StyleDistance
from mostyle.losses.moments import at_layer, moment_sums
from mostyle.network import BLOCKS, Features, Network

CPU_PIXELS, GPU_PIXELS = 768 * 768, 1536 * 1536  # in the network at once
_CPU_BATCH_PIXELS = 300 * 300  # larger batches fall out of the cache


class Level:
    """Squared errors to the photo and to each style, relative to the photo's own: it scores (0, 1, 1, ...).

    Args:
        photo: `(1, 3, h, w)`.
        paintings: one `(1, 3, h, w)` for each style, of any size.
        regions: for each style, `(1, 1, h, w)` where it applies, or None for everywhere.
        depth: how many style layers count.
        tick: told the pixels of each piece of work as it ends.
    """

    def __init__(
        self,
        network: Network,
        photo: Tensor,
        paintings: list[Tensor],
        regions: list[Tensor | None],
        depth: int = len(BLOCKS),
        tick: Callable[[float], None] = lambda pixels: None,
    ) -> None:
        self.network, self.size, self.depth, self.tick = network, size_of(photo), depth, tick
        self.content_stride = 2 ** min(depth - 1, 3)
        # Styles that apply everywhere share their moments.
        self.regions = [region for region in regions if region is not None] + [None] * any(r is None for r in regions)
        self.region_of = [next(k for k, known in enumerate(self.regions) if known is region) for region in regions]
        self.shares = [[None if r is None else at_layer(r, k) for k in range(depth)] for r in self.regions]

        own_sums, self.content = self._survey(photo, self.shares, keep_content=True)
        self.content_norm = torch.linalg.vector_norm(self.content, dtype=torch.float32).square().clamp(min=1e-12)
        self.distances: list[list[tuple[int, float, StyleDistance]]] = []
        for painting in paintings:
            everywhere: list[list[Tensor | None]] = [[None] * depth]
            moments = self._means(self._survey(painting, everywhere)[0], size_of(painting), everywhere)[0]
            self.distances.append(
                [
                    (layer, share, kind(*moments[layer]))
                    for kind, shares in STYLE_DISTANCES.items()
                    for layer, share in enumerate(shares[:depth])
                    if share
                ]
            )
        own = self._style_terms(own_sums)
        # A photo that already matches a style in one term must not make that term count without bound.
        blank = self._style_terms([torch.zeros_like(total) for total in own_sums])
        term_shares = own.new_tensor([share for _, share, _ in self.distances[0]])
        self.term_weights = term_shares / term_shares.sum() / own.maximum(1e-3 * blank).clamp(min=1e-12)

    def gradient(self, images: Tensor, slopes: Tensor, softness: float = 0) -> tuple[Tensor, Tensor]:
        """The errors `(n, 1 + styles)`, and the gradient of their sum weighted by `slopes`, of the same shape."""
        errors, gradient, cover = [], torch.zeros_like(images), self._tiles(images)
        for chosen in self._batches(images):
            batch, slope = images[chosen].detach(), slopes[chosen]
            if len(cover) == 1:
                found = self._errors(self._sums(batch.requires_grad_(), cover[0], softness))
                gradient[chosen] = torch.autograd.grad(found, batch, slope)[0]
                self.tick(batch[:, 0].numel())
            else:
                # The errors depend on the pixels only through sums. Given the whole image's, each tile's part is exact.
                totals = [total.requires_grad_() for total in self._totals(batch)]
                found = self._errors(totals)
                pulls = torch.autograd.grad(found, totals, slope, materialize_grads=True)
                for tile in cover:
                    piece = tile.outer(batch).requires_grad_()
                    tile.outer(gradient[chosen]).add_(
                        torch.autograd.grad(self._sums(piece, tile, softness), piece, pulls)[0]
                    )
                    self.tick(batch[:, 0].numel() / len(cover))
            errors.append(found.detach())
        return torch.cat(errors), gradient

    def errors(self, images: Tensor) -> Tensor:
        return torch.cat([self._errors(self._totals(images[chosen])) for chosen in self._batches(images)])

    def _tiles(self, images: Tensor) -> list[Tile]:
        return tiles(
            size_of(images), GPU_PIXELS if images.is_cuda else CPU_PIXELS, margin=(16, 16, 16, 48, 80)[self.depth - 1]
        )

    def _batches(self, images: Tensor) -> Iterator[slice]:
        step = max(1, (GPU_PIXELS if images.is_cuda else _CPU_BATCH_PIXELS) // images[0, 0].numel())
        return (slice(start, start + step) for start in range(0, len(images), step))

    @torch.no_grad()
    def _totals(self, images: Tensor) -> list[Tensor]:
        totals: list[Tensor] = []
        for tile in self._tiles(images):
            totals = _added(totals, self._sums(tile.outer(images), tile))
            self.tick(0)
        return totals

    @torch.no_grad()
    def _survey(
        self, image: Tensor, shares: list[list[Tensor | None]], keep_content: bool = False
    ) -> tuple[list[Tensor], Tensor]:
        """A source picture's moment sums, and its content features if they are to be kept."""
        totals: list[Tensor] = []
        content = image.new_empty(0)
        for tile in self._tiles(image):
            features = self.network(tile.outer(image), self.depth)
            totals = _added(totals, self._moment_sums(features, tile, shares))
            if keep_content:
                if not content.numel():
                    height, width = (side // self.content_stride for side in size_of(image))
                    content = features.content.new_empty(1, height, width, features.content.shape[1]).permute(
                        0, 3, 1, 2
                    )
                tile.part_of(content, self.content_stride).copy_(tile.own(features.content, self.content_stride))
            self.tick(0)
        return totals, content

    def _sums(self, piece: Tensor, tile: Tile, softness: float = 0) -> list[Tensor]:
        """One tile's moment sums, then its squared content error."""
        features, stride = self.network(piece, self.depth, softness), self.content_stride
        difference = tile.own(features.content, stride) - tile.part_of(self.content, stride)
        return [
            *self._moment_sums(features, tile, self.shares),
            difference.square().sum((1, 2, 3), dtype=torch.float32),
        ]

    @staticmethod
    def _moment_sums(features: Features, tile: Tile, shares: list[list[Tensor | None]]) -> list[Tensor]:
        return [
            total
            for region in shares
            for k, (layer, share) in enumerate(zip(features.style, region, strict=True))
            for total in moment_sums(tile.own(layer, 2**k), None if share is None else tile.part_of(share, 2**k))
        ]

    @staticmethod
    def _means(
        sums: list[Tensor], size: tuple[int, int], shares: list[list[Tensor | None]]
    ) -> list[list[tuple[Tensor, Tensor]]]:
        """The sums as means, by region and layer."""
        totals = iter(sums)

        def layer_means(k: int, share: Tensor | None) -> tuple[Tensor, Tensor]:
            count = (size[0] >> k) * (size[1] >> k) if share is None else share.sum().clamp(min=1e-3)
            return next(totals) / count, next(totals) / count

        return [[layer_means(k, share) for k, share in enumerate(region)] for region in shares]

    def _style_terms(self, sums: list[Tensor]) -> Tensor:
        """`(n, styles, terms)`."""
        means = self._means(sums, self.size, self.shares)
        return torch.stack(
            [
                torch.stack([distance(*means[region][layer]) for layer, _, distance in terms], 1)
                for region, terms in zip(self.region_of, self.distances, strict=True)
            ],
            1,
        )

    def _errors(self, sums: list[Tensor]) -> Tensor:
        styles = (self._style_terms(sums) * self.term_weights).sum(2)
        return torch.cat([sums[-1].unsqueeze(1) / self.content_norm, styles], 1)


def _added(totals: list[Tensor], sums: list[Tensor]) -> list[Tensor]:
    return [total + more for total, more in zip(totals, sums, strict=True)] if totals else sums

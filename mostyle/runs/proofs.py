"""A proof: a few of a print's own tiles, chosen where it matters most."""

import numpy as np
import torch
from PIL import Image

from mostyle.engine.pixels import luminance, shrink, size_of
from mostyle.features.faces import face_map
from mostyle.io.pictures import flattened, reduced
from mostyle.io.writing import eight_bit
from mostyle.printing.boxes import Box
from mostyle.runs.prints import PrintJob
from mostyle.runs.tensors import with_opacity
from mostyle.views.proof import proof_sheet

_PATCHES = 5
_LEAST_OPAQUE = 0.5  # of a patch that is worth showing
_THUMBNAIL_SIDE = 384


def proof_of(job: PrintJob) -> Image.Image:
    layout = job.layout
    tiles = _telling_tiles(job)
    patches = [eight_bit(pixels) for pixels in job.paint(tiles)]
    left, top = layout.box[:2]
    places = [(tile.left - left, tile.top - top) for tile in tiles]
    return proof_sheet(job.overview(), list(map(flattened, patches)), places, layout.box.size[::-1], layout.dpi)


def _telling_tiles(job: PrintJob) -> list[Box]:
    """One on a face if there is any, and the others at even ranks from the busiest to the plainest."""
    photo = with_opacity(reduced(job.sources.photo, _THUMBNAIL_SIDE), torch.device("cpu"))
    size = size_of(photo)
    light = luminance(shrink(with_opacity(job.picture, torch.device("cpu"))[:, :3], size))[0, 0]
    faces = face_map(luminance(photo[:, :3])[0, 0])

    def part(maps: torch.Tensor, tile: Box) -> torch.Tensor:
        left, top, right, bottom = map(int, tile.scaled(job.layout.size, size))
        return maps[top : bottom + 1, left : right + 1]

    tiles = [tile for band in job.layout.bands for tile in band]
    tiles = [tile for tile in tiles if tile.size == tiles[0].size]
    tiles = [tile for tile in tiles if part(photo[0, 3], tile).mean() > _LEAST_OPAQUE] or tiles
    on_a_face = max(tiles, key=lambda tile: (part(faces, tile) * part(light, tile).std(correction=0)).mean().item())
    chosen = [on_a_face] if part(faces, on_a_face).any() else []
    others = sorted(set(tiles) - set(chosen), key=lambda tile: (-part(light, tile).std(correction=0).item(), tile))
    ranks = np.linspace(0, len(others) - 1, min(_PATCHES - len(chosen), len(others))).round().astype(int)
    return chosen + [others[rank] for rank in ranks]

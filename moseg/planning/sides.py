"""Structures that are outlined on one side only, such as the left of two glands.

Mirroring a patch would teach the network the other side too. And a patch that cannot see the midline has no way to
tell the two apart, so the network gets a further input channel that says on which side each voxel lies.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from moseg.portable.midline import body_centre

CASES_ASKED = 16  # more add time and no certainty
_NEARLY_ALL = 0.9
_BEYOND_CHANCE = 8  # so many structures on one side, and none on the other, happen by chance less than once in 100
# The correlation from which a mirror image counts as found: from left to right, where anatomy has pairs, and otherwise.
_LIKENESS_ACROSS = 0.5
_LIKENESS = 0.7
_WIDEST = 0.6  # of the scan; a wider structure has no room for a twin
_TEMPLATE = 16  # voxels along a template, at most; larger structures are compared more coarsely


@dataclass(frozen=True)
class Placement:
    """Of one label in one case, along one axis."""

    label: int
    axis: int
    offset: float  # of its centre from the body's, in voxels
    clear_of_midline: bool
    twin: float  # how well its mirror image is found, as a correlation; negative if that is down the axis


def placements(image: np.ndarray, masks: np.ndarray, labels: int) -> list[Placement]:
    """From a prepared scan's first channel and its observers' classes."""
    found = []
    centre = body_centre(image)
    for label, box in enumerate(ndimage.find_objects(masks.max(0)), 1):
        if box is None:
            continue
        inside = np.argwhere((masks[:, *box] == label).any(0)) + [part.start for part in box]
        for axis, offsets in enumerate((inside - centre).T):
            if box[axis].stop - box[axis].start > _WIDEST * image.shape[axis]:
                continue
            clear = bool(max((offsets > 0).mean(), (offsets < 0).mean()) >= _NEARLY_ALL)
            # Several labels are never mirrored, so for them a twin matters only if the midline tells them apart.
            twin = _twin(image, box, axis) if clear or labels == 1 else 0
            found.append(Placement(label, axis, float(offsets.mean()), clear, twin))
    return found


def find_sides(cases: Sequence[list[Placement]], across: int) -> tuple[tuple[int, float], ...]:
    """The axes along which a label keeps to one side, each with the distance at which its channel reaches 1.

    A label does so if its twin always lies in one direction. Along `across`, from left to right, it is enough that
    many cases agree. Along the others they do as soon as the scans were framed alike, which says nothing.
    """
    by_label = defaultdict(list)
    for case in cases:
        for one in case:
            by_label[one.axis, one.label].append(one)
    outlined = {label: sum(any(one.label == label for one in case) for case in cases) for _, label in by_label}
    reaches: dict[int, float] = {}
    for (axis, label), own in sorted(by_label.items()):
        twins = [
            np.sign(one.twin) for one in own if abs(one.twin) >= (_LIKENESS_ACROSS if axis == across else _LIKENESS)
        ]
        has_twin = len(twins) >= max(2, outlined[label] / 2) and abs(np.mean(twins)) >= 2 * _NEARLY_ALL - 1
        sides = sum(np.sign(one.offset) for one in own if one.clear_of_midline)
        keeps_side = axis == across and abs(sides) >= max(_BEYOND_CHANCE, _NEARLY_ALL * outlined[label])
        if has_twin or keeps_side:
            reach = max(float(np.median([abs(one.offset) for one in own])) / 2, 1.0)
            reaches[axis] = min(reach, reaches.get(axis, reach))
    return tuple(reaches.items())


def _twin(image: np.ndarray, box: tuple[slice, ...], axis: int) -> float:
    """Slide the structure's mirror image along the axis, with some play across it."""
    from skimage.feature import match_template

    sizes = np.array([part.stop - part.start for part in box])
    steps = sizes // _TEMPLATE + 1

    def widened(fraction: float) -> list[slice]:
        margins = np.ceil(fraction * sizes).astype(int) + 1
        return [
            slice(max(part.start - m, 0), part.stop + m, step)
            for part, m, step in zip(box, margins, steps, strict=True)
        ]

    def smoothed(part: list[slice]) -> np.ndarray:
        """Noise would hide the likeness."""
        return ndimage.gaussian_filter(image[*part].astype(np.float32), 0.7)

    template = np.flip(smoothed(widened(0.25)), axis)
    corridor = widened(0.75)
    best = {0: 0.0}
    for direction, beside in [
        (-1, slice(0, box[axis].start, steps[axis])),
        (1, slice(box[axis].stop, None, steps[axis])),
    ]:
        corridor[axis] = beside
        searched = smoothed(corridor)
        if 3 * searched.shape[axis] >= 2 * template.shape[axis]:  # the template's margin may hang over
            lacking = np.maximum(np.subtract(template.shape, searched.shape), 0)
            lacking[axis] = template.shape[axis] // 5 + 1
            best[direction] = match_template(np.pad(searched, [(n, n) for n in lacking], "edge"), template).max()
    direction = max(best, key=best.__getitem__)
    return direction * float(best[direction])

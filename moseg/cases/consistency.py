"""What is wrong with a case only beside the others."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from moseg.cases.columns import PRIOR
from moseg.cases.entry import Entry
from moseg.io.volume import Volume

_NEARLY_ALL = 0.9
_LEAST_VOXELS = 20  # of a sample, to tell anything
_OTHER_SPACING = 1.2


def channel_problems(entries: Sequence[Entry], names: tuple[str, ...]) -> list[str]:
    problems = []
    if all(entry.mask_like for entry in entries) and not any(PRIOR in name for name in names):
        files = ", ".join(map(str, entries[0].case.images[1:]))
        problems.append(
            f"A further channel ({files}) holds a mask in every case. If it is an observer's, give its column a "
            f"name that does not start with image. If it is an input, put {PRIOR!r} in its name."
        )
    kinds = [(entry.channels, entry.grid.affine is None) for entry in entries]
    if len(entries[0].case.images) == 1 and set(kinds) <= {(1, True), (3, True)}:
        return problems  # grey pictures among coloured ones are given three equal channels
    usual = Counter(kinds).most_common(1)[0][0]

    def described(channels: int, is_picture: bool) -> str:
        return f"{channels}-channel {'picture' if is_picture else 'scan with geometry'}"

    return problems + [
        f"{entry.case.name}: {entry.case.images[0]} is a {described(*kind)}, but most cases are a {described(*usual)}. "
        "Export all cases alike."
        for entry, kind in zip(entries, kinds, strict=True)
        if kind != usual
    ]


def lost_headers(entries: Sequence[Entry]) -> list[str]:
    """Scans with a library's default geometry, among scans whose own is quite another."""
    spacings = np.array([entry.grid.spacing for entry in entries if not entry.grid.has_default_geometry])
    if 2 * len(spacings) <= len(entries):
        return []
    differs = (spacings.min(0) > _OTHER_SPACING) | (spacings.max(0) < 1 / _OTHER_SPACING)
    return [
        f"{entry.case.name}: {entry.case.images[0]} has voxels of exactly 1 mm from the origin, unlike the other "
        "scans, so it has probably lost its header. Export it again with its geometry."
        for entry in entries
        if entry.grid.has_default_geometry and (differs & np.greater(entry.grid.shape, 1)).any()
    ]


def misplaced_masks(entries: Sequence[Entry]) -> list[str]:
    """Masks that happen to lie on their scan, but have exactly the grid of another patient's."""
    owners = defaultdict(list)
    for entry in entries:
        owners[_grid_key(entry.grid)].append(entry)
    problems = []
    for entry in entries:
        for outline in entry.outlines.values():
            grid = outline.sample.grid
            others = [] if grid is None else owners.get(_grid_key(grid), [])
            if grid is None or len(others) != 1 or others[0].group == entry.group:
                continue
            shares_the_file = any(own.file.path == outline.file.path for own in others[0].outlines.values())
            if not shares_the_file and _grid_key(grid) != _grid_key(entry.grid):
                problems.append(
                    f"{entry.case.name}: {outline.file} has the grid of {others[0].case.name}'s scan, not of its own. "
                    "Check that the rows are not mixed up; if both are one patient's, add a patient column."
                )
    return problems


def _grid_key(grid: Volume) -> tuple[float, ...]:
    return (*grid.shape, *grid.placement.round(2).ravel().tolist())


def swapped_labels(entries: Sequence[Entry], observers: tuple[str, ...], labels: tuple[int, ...]) -> list[str]:
    """Observers who outline the same things under other numbers, in all cases or in single ones."""
    if len(labels) == 1:
        return []
    samples = [{k: outline.classes_of(outline.sample) for k, outline in entry.outlines.items()} for entry in entries]
    problems = []
    for (j, first), (k, second) in combinations(enumerate(observers), 2):
        shared = [case for case, entry in enumerate(entries) if {j, k} <= entry.outlines.keys()]
        if not shared:
            continue
        tables = [_confusion(samples[case][j], samples[case][k], len(labels)) for case in shared]
        total = np.sum(tables, 0)
        if pairs := _renumbered(total) + [(a, b) for b, a in _renumbered(total.T)]:
            a, b = (labels[index] for index in pairs[0])
            problems.append(
                f"The observers number their labels differently: what {first} marks as {a}, {second} marks as {b}. "
                "Renumber one's masks, or give the values in the same order with FILE#VALUE#VALUE."
            )
            continue
        exchanged = [[(a, b) for a, b in _renumbered(table) if (b, a) in _renumbered(table)] for table in tables]
        rest = np.sum([table for table, own in zip(tables, exchanged, strict=True) if not own] or [total], 0)
        # Observers may truly dispute a class, such as a grade. Then they do so in many cases.
        if np.trace(rest) >= _NEARLY_ALL * rest.sum():
            problems += [
                f"{entry.case.name}: the labels {labels[own[0][0]]} and {labels[own[0][1]]} are exchanged between "
                f"{entry.outlines[j].file} and {entry.outlines[k].file}. Renumber the one that is wrong."
                for entry, own in zip((entries[case] for case in shared), exchanged, strict=True)
                if own
            ]
    return problems


def _confusion(one: np.ndarray, other: np.ndarray, labels: int) -> np.ndarray:
    """Counts of each pair of labels, where both observers marked something."""
    counts = np.bincount(one.astype(int) * (labels + 1) + other, minlength=(labels + 1) ** 2)
    return counts.reshape(labels + 1, labels + 1)[1:, 1:]


def _renumbered(table: np.ndarray) -> list[tuple[int, int]]:
    """Each label of the rows that is nearly always another one in the columns."""
    return [
        (label, int(row.argmax()))
        for label, row in enumerate(table)
        if row.sum() >= _LEAST_VOXELS and row[label] <= (1 - _NEARLY_ALL) * row.sum() and row.max() > row.sum() / 2
    ]

"""Between contours and pixels, in one plane. Points are indices, so a pixel's centre is a whole number."""

from collections.abc import Sequence

import numpy as np

Point = tuple[float, ...]
ON_RIM = 0.02  # pixels: positions are stored rounded, to as few as two decimals of a millimetre
_SAME_AREA = 0.99  # a contour with this much of another's area is a copy of it, not a hole


def filled(contours: Sequence[np.ndarray], shape: tuple[int, ...], exclusive: bool = False) -> np.ndarray:
    """The pixels whose centres the contours enclose or pass through.

    Contours that overlap or repeat add up. One that lies inside another is a hole, and one inside that an island.
    With `exclusive`, every overlap cancels.
    """
    mask = np.zeros(shape, bool)
    points = np.concatenate(contours)
    start = np.clip(np.floor(points.min(0)), 0, shape).astype(int)
    end = np.clip(np.ceil(points.max(0)) + 1, 0, shape).astype(int)
    box = mask[start[0] : end[0], start[1] : end[1]]
    rims = [_rim(contour - start, box.shape) for contour in contours]
    insides = [_inside(contour - start, box.shape) for contour in contours]
    if exclusive:
        box[:] = np.logical_xor.reduce(insides) | np.logical_or.reduce(rims)
        return mask

    closed = [inside | rim for inside, rim in zip(insides, rims, strict=True)]
    around = _enclosing(contours, closed)
    depths: dict[int, int] = {}
    for k in sorted(around, key=lambda k: -_area(contours[k])):
        depths[k] = max((depths[outer] + 1 for outer in around[k]), default=0)
    for k, depth in depths.items():
        if depth % 2 == 0:
            for hole in around:
                if k in around[hole] and depths[hole] == depth + 1:
                    closed[k] &= rims[hole] | ~insides[hole]
            box |= closed[k]
    return mask


def _enclosing(contours: Sequence[np.ndarray], pixels: list[np.ndarray]) -> dict[int, set[int]]:
    """For each contour, those that it lies inside."""
    areas = [_area(contour) for contour in contours]
    lows = np.array([contour.min(0) for contour in contours])
    highs = np.array([contour.max(0) for contour in contours])
    within_box = ((lows[:, None] >= lows - ON_RIM) & (highs[:, None] <= highs + ON_RIM)).all(2)
    around: dict[int, set[int]] = {k: set() for k in range(len(contours))}
    for inner, outer in np.argwhere(within_box).tolist():
        if areas[inner] < _SAME_AREA * areas[outer] and not (pixels[inner] & ~pixels[outer]).any():
            around[inner].add(outer)
    return around


def _signed_area(contour: np.ndarray) -> float:
    x, y = (contour - contour[0]).T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def _area(contour: np.ndarray) -> float:
    return abs(_signed_area(contour))


def _crossings(contour: np.ndarray, rows: int, slack: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row that an edge crosses, and the column where it does. Edges are longer by `slack` at both ends."""
    a, b = contour, np.roll(contour, -1, 0)
    first = np.ceil(np.minimum(a, b)[:, 0] - slack).clip(0, rows).astype(int)
    counts = np.ceil(np.maximum(a, b)[:, 0] + slack).clip(0, rows).astype(int) - first
    edge = np.repeat(np.arange(len(a)), counts)
    row = first[edge] + np.arange(len(edge)) - (counts.cumsum() - counts)[edge]
    rise = (b - a)[edge]
    along = np.divide(row - a[edge, 0], rise[:, 0], out=np.zeros(len(edge)), where=rise[:, 0] != 0)
    return row, a[edge, 1] + along.clip(0, 1) * rise[:, 1]


def _inside(contour: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """By the even-odd rule, row by row. scikit-image tests each pixel against each edge, which takes far longer."""
    rows, columns = _crossings(contour, shape[0], 0)
    flips = np.zeros((shape[0], shape[1] + 1), np.uint8)
    np.bitwise_xor.at(flips, (rows, np.ceil(columns).clip(0, shape[1]).astype(int)), 1)
    return np.bitwise_xor.accumulate(flips, 1)[:, :-1].astype(bool)


def _rim(contour: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The centres on the line itself. Tools built on OpenCV draw through the outermost pixels that they mean."""
    rim = np.zeros(shape, bool)
    for view, points in [(rim, contour), (rim.T, contour[:, ::-1])]:
        rows, columns = _crossings(points, len(view), ON_RIM)
        nearest = columns.round()
        on = (np.abs(columns - nearest) <= ON_RIM) & (nearest >= 0) & (nearest < view.shape[1])
        view[rows[on], nearest[on].astype(int)] = True
    return rim


def traced(mask: np.ndarray) -> list[np.ndarray]:
    """Closed lines halfway between the pixels inside and outside, one for each connected part.

    A hole is joined to the line round it by a channel of no width: the standard's keyhole, which every reader fills
    alike, whether it adds contours up or lets them cancel.
    """
    from skimage.measure import find_contours

    lines = [line[:-1] - 1 for line in find_contours(np.pad(mask, 1), 0.5, positive_orientation="high")]
    following: dict[Point, Point] = {}
    for line in lines:
        points = list(map(tuple, line.tolist()))
        following |= zip(points, [*points[1:], points[0]], strict=True)
    channels: dict[Point, Point] = {}
    for hole in (line for line in lines if _signed_area(line) < 0):
        x, y = hole[hole[:, 0].argmin()].tolist()
        # From the hole's first point, straight through the mask to the next line, which is never the hole's own.
        outside = np.flatnonzero(~mask[: int(x + 0.5), int(y)])
        far_end = (float(outside[-1]) + 0.5 if len(outside) else -0.5, y)
        channels |= {(x, y): far_end, far_end: (x, y)}

    contours = []
    for line in (line for line in lines if _signed_area(line) > 0):
        start = point = tuple(line[0].tolist())
        path: list[Point] = []
        while not path or point != start:
            path += [point, channels[point]] if point in channels else [point]
            point = following[path[-1]]
        contours.append(np.array(path))
    return contours

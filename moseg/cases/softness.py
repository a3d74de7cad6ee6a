"""Deciding, for all of one observer's masks at once, whether their shades are labels or soft edges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from moseg.cases.tones import BLACK, WHITE, Ramp, Tone, Tones
from moseg.io.masks import unpacked

_SAME_COLOUR = 48  # in each channel: how far blurring and JPEG move a colour
_FULL_SCALES = (1.5, 400)  # these part masks that run to 1, to 255 and to 65535, with room for overshoot


@dataclass(frozen=True)
class Cut:
    """Where a mask with soft edges is cut into its two tones."""

    channel: int
    threshold: float


def settle_softness(files: Sequence[Tones], crisp: set[Tone]) -> list[tuple[tuple[Tone, ...], Cut | None]]:
    """Each file's tones, and its cut if it has soft edges. `crisp` are the tones of all masks that have none."""
    blurred = [file for file in files if file.sloped and not (file.exact and set(file.exact) <= crisp)]
    # One shade along an edge is a rim that somebody drew; resampling leaves several.
    is_soft = any(not file.exact for file in blurred) or len({tone for file in blurred for tone in file.exact}) > 3
    ramps = [file.ramp if is_soft else None for file in files]
    seen = [tone for file, ramp in zip(files, ramps, strict=True) if not ramp for tone in file.exact]
    seen = [*dict.fromkeys(seen), Tone(0, 0, None, BLACK), Tone(0, 255, None, WHITE)]
    ranges: dict[tuple[int, int], tuple[float, float]] = {}
    for ramp in filter(None, ramps):
        low, high = ranges.get(_scale(ramp), (ramp.low, ramp.high))
        ranges[_scale(ramp)] = min(low, ramp.low), max(high, ramp.high)

    def two_toned(ramp: Ramp) -> tuple[tuple[Tone, ...], Cut]:
        # A faint outline never reaches full strength, so the cut comes from the range of all of them.
        low, high = ranges[_scale(ramp)]
        return tuple(_snapped(end, seen) for end in ramp.ends), Cut(ramp.channel, (low + high) / 2)

    return [two_toned(ramp) if ramp else (file.exact, None) for file, ramp in zip(files, ramps, strict=True)]


def _scale(ramp: Ramp) -> tuple[int, int]:
    return ramp.channel, int(np.searchsorted(_FULL_SCALES, ramp.high))


def _snapped(end: Tone, seen: list[Tone]) -> Tone:
    """A blurred mask's colour as the nearly equal one of an earlier mask. A new one joins `seen`."""
    if end.colour is None:
        return end
    for tone in seen:
        if tone.shown is not None and np.abs(unpacked(tone.shown) - unpacked(end.colour)).max() <= _SAME_COLOUR:
            return replace(tone, code=end.code, border=end.border)
    seen.append(end)
    return end

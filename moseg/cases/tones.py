"""The values that one mask file uses, found without deciding what they mean."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from core.app.errors import InputError
from moseg.cases.soft_edges import two_colours, two_levels
from moseg.io.masks import StoredMask, packed, unpacked
from moseg.settings import MAX_LABELS

CLEAR = -1  # the code of transparent pixels
BLACK = 0x000000
WHITE = 0xFFFFFF
_GREY = 0x010101
_FEW_LABELS = 8  # more than this must come in patches, or be sparse, not to be a scan's noise
_DIM = 32  # a JPEG that is nowhere brighter held label numbers
_ROUNDING = 8  # colours on a clear layer differ by up to this where they are half transparent


@dataclass(frozen=True)
class Tone:
    code: int = field(compare=False)  # its value in `codes`
    number: int | None  # a label's number, a grey level or a palette's index
    colour: int | None = None  # 0xRRGGBB, unless the file is grey
    shown: int | None = None  # how it looks in a picture: the colour, or the grey as one
    border: float = field(default=0, compare=False)  # the fraction of a picture's border that has it


@dataclass(frozen=True)
class Ramp:
    """Two tones with shades between them, as resizing, blurring and JPEG leave."""

    ends: tuple[Tone, Tone]  # with the codes 0 and 1
    channel: int  # of a coloured file, the one in which they differ most
    low: float
    high: float


@dataclass(frozen=True)
class Tones:
    exact: tuple[Tone, ...]  # each value that occurs; empty if they cannot be labels
    ramp: Ramp | None = None  # if they could be soft edges
    sloped: bool = False  # the shades also lie between lighter and darker ones, as thin labels do not


def find_tones(mask: StoredMask, path: Path) -> Tones:
    values = codes(mask)
    distinct = distinct_values(values)
    drawn = distinct[distinct != CLEAR] if mask.clear is not None else distinct
    whole = not mask.lossy and len(drawn) <= MAX_LABELS + 1 and (drawn >= 0).all() and (drawn % 1 == 0).all()
    exact = _exact_tones(mask, values, distinct.astype(int).tolist()) if whole else ()
    counting = whole and all(tone.colour is None and (tone.number or 0) <= MAX_LABELS for tone in exact)
    if exact and (len(distinct) <= 2 or (counting and len(distinct) <= _FEW_LABELS)):
        return Tones(exact)
    if counting and np.count_nonzero(values) < values.size / 4:
        return Tones(exact)
    # Labels mostly fill patches. The shades of an edge never do.
    thin = _fractions(values, distinct, _is_flat(values)) < 0.25 if exact else np.zeros(0, bool)
    if exact and 2 * thin.sum() < len(distinct) - 2:
        return Tones(exact)

    channel = _most_varied_channel(mask)
    shade = shades(mask, channel)
    if mask.lossy and 0 < shade.max() < _DIM:
        raise InputError(f"{path} is a JPEG of small numbers, which its compression garbles. Save the mask as PNG.")
    edge_tones = (thin & (_fractions(values, distinct, _is_sloped(mask)) >= 0.5)).sum() if exact else len(distinct)
    if not counting and (ramp := _ramp(mask, shade, channel)):
        return Tones(exact, ramp, sloped=bool(edge_tones))
    if exact and edge_tones < max(2, len(distinct) / 2 - 1):
        return Tones(exact)
    kind = "colours" if mask.is_rgb else f"values from {distinct[0]:g} to {distinct[-1]:g}"
    raise InputError(
        f"{path} has {len(distinct):,} different {kind}, so it looks like a scan, or like several labels with blurred "
        f"edges. Check the columns' order; a mask has one plain value for each of at most {MAX_LABELS} labels."
    )


def codes(mask: StoredMask) -> np.ndarray:
    """The values, with `CLEAR` where a picture is transparent, and floats that are nearly whole made whole."""
    values = mask.values
    if values.dtype.kind == "f" and np.abs(values - (rounded := values.round())).max() < 1e-3:
        values = rounded
    return values if mask.clear is None else np.where(mask.clear, np.int32(CLEAR), values)


def without_rounding(mask: StoredMask) -> StoredMask:
    """One colour drawn on a clear layer, as exactly one."""
    if mask.clear is None or mask.clear.all() or mask.palette is not None:
        return mask
    drawn = mask.values[~mask.clear]
    channels = unpacked(drawn) if mask.is_rgb else drawn[None]
    if channels.max() <= MAX_LABELS or np.ptp(channels, axis=1).max() > _ROUNDING:
        return mask
    return replace(mask, values=np.full_like(mask.values, np.quantile(drawn, 0.5, method="lower")))


def shades(mask: StoredMask, channel: int) -> np.ndarray:
    colours = _colours(mask)
    shade = mask.values if colours is None else (colours >> (16 - 8 * channel) & 255).astype(np.uint8)
    return shade if mask.clear is None else shade * ~mask.clear


def distinct_values(values: np.ndarray) -> np.ndarray:
    """np.unique, quick on long runs of one value."""
    flat = values.ravel(order="K")
    return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))


def _colours(mask: StoredMask) -> np.ndarray | None:
    if mask.palette is not None:
        return mask.palette[mask.values]
    return mask.values if mask.is_rgb else None


def _border(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[[0, -1]].ravel(), values[:, [0, -1]].ravel()])


def _grey_tone(code: int, level: int, mask: StoredMask, border: float) -> Tone:
    shown = WHITE if level == 2**16 - 1 else level * _GREY if level <= 255 else None
    return Tone(code, level, None, shown if mask.is_picture else None, border)


def _exact_tones(mask: StoredMask, values: np.ndarray, used: list[int]) -> tuple[Tone, ...]:
    border = _border(values)
    palette = [] if mask.palette is None else mask.palette.tolist()
    # Label maps are often saved with an empty palette, in which every index looks alike.
    if palette and len({palette[code] for code in used if code != CLEAR}) < len(set(used) - {CLEAR}):
        palette = []
    grey_palette = all(colour % _GREY == 0 for colour in palette)

    def tone(code: int) -> Tone:
        on_border = float((border == code).mean())
        if code == CLEAR:
            return Tone(code, None, border=on_border)
        if mask.is_rgb:
            return Tone(code, None, code, code, on_border)
        if not grey_palette:
            return Tone(code, code, palette[code], palette[code], on_border)
        return _grey_tone(code, palette[code] // _GREY if palette else code, mask, on_border)

    return tuple(map(tone, used))


def _most_varied_channel(mask: StoredMask) -> int:
    colours = _colours(mask)
    return 0 if colours is None else int(np.ptp(unpacked(distinct_values(colours)), axis=1).argmax())


def _fractions(values: np.ndarray, distinct: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Of each distinct value's voxels, the fraction that is chosen."""
    others = values != values[0, 0, 0]  # that one is usually most of the scan
    indices = np.searchsorted(distinct, values[others])
    fractions = np.bincount(indices, chosen[others], len(distinct)) / np.bincount(indices, None, len(distinct)).clip(1)
    return np.where(distinct == values[0, 0, 0], chosen.mean(where=~others), fractions)


def _is_flat(values: np.ndarray) -> np.ndarray:
    flat = np.ones_like(values, bool)
    for axis in range(values.ndim):
        flat &= values == np.roll(values, 1, axis)
    return flat


def _is_sloped(mask: StoredMask) -> np.ndarray:
    """The voxels with both a darker and a lighter neighbour."""
    sloped = np.zeros_like(mask.values, bool)
    for channel in range(3 if mask.is_rgb or mask.palette is not None else 1):
        shade = shades(mask, channel)
        sloped |= (ndimage.minimum_filter(shade, 3) < shade) & (shade < ndimage.maximum_filter(shade, 3))
    return sloped


def _ramp(mask: StoredMask, shade: np.ndarray, channel: int) -> Ramp | None:
    colours = _colours(mask)
    if colours is not None and mask.clear is not None:
        colours = colours * ~mask.clear
    if (levels := two_levels(shade)) is None:
        return None
    low, high = levels
    level = (shade.astype(np.float32) - low) / (high - low)
    light_border = float((_border(level) >= 0.5).mean())
    if colours is None or not (colours % _GREY).any():
        ends = _grey_tone(0, 0, mask, 1 - light_border), _grey_tone(1, 255, mask, light_border)
        return Ramp(ends, channel, low, high)
    if (pair := two_colours(unpacked(colours), level)) is None:
        return None
    dark, light = (int(packed(colour)) for colour in pair)
    return Ramp(
        (Tone(0, None, dark, dark, 1 - light_border), Tone(1, None, light, light, light_border)), channel, low, high
    )

"""Deciding, for all of one observer's picture masks at once, which tone is the background."""

from collections.abc import Sequence
from statistics import median

from moseg.cases.tones import BLACK, CLEAR, WHITE, Tone
from moseg.io.masks import unpacked

NO_TONE = -1  # only what is transparent is background
# Fractions of the border; black, the usual background, needs less of it
_LIGHT_BORDER = 0.9
_DARK_BORDER = 0.5
_WHOLE_BORDER = 0.99
_MID_GREY = 127

File = tuple[Tone, ...]


def usual_background(files: Sequence[File], shade: str, remembered: int | None) -> int | None:
    """How the background looks, as 0xRRGGBB, or None if the masks cannot tell.

    Args:
        shade: of the object, as in `Reading.object`.
        remembered: the background of this observer's masks in a run's training.
    """
    shown = sorted({tone.shown for file in files for tone in file if tone.shown is not None}, key=_lightness)
    layers = [file for file in files if any(tone.code == CLEAR and tone.border >= _DARK_BORDER for tone in file)]
    on_layers = {tone.shown for file in layers for tone in file if tone.code != CLEAR}
    if on_layers == {BLACK}:
        return NO_TONE
    if layers and shade == "auto":
        return None if BLACK in on_layers and WHITE not in on_layers else BLACK
    if not shown:
        return BLACK
    darkest = shown[0]
    lightest = shown[-1]
    if shade == "dark":
        return lightest if lightest != BLACK else NO_TONE
    if shade == "light":
        return darkest if len(shown) == 2 else BLACK

    # Label maps count up from 0, and colours on black are labels. Only a picture for the eye has another background.
    if all(map(is_label_number, shown)) or (darkest == BLACK and unpacked(lightest).min() < _MID_GREY):
        return BLACK
    telling = [file for file in files if len(file) > 1 and not is_label_map(file)]
    borders = {look: median(border_of(file, look) for file in telling) if telling else 0 for look in shown}
    commonest = max(shown, key=lambda look: borders[look])
    if remembered is not None and remembered in shown and borders[commonest] < _WHOLE_BORDER:
        return remembered
    if borders[commonest] >= _LIGHT_BORDER:
        return commonest
    if not telling or (darkest == BLACK and borders[lightest] <= _DARK_BORDER):
        return BLACK
    if borders[darkest] >= _DARK_BORDER:
        return darkest
    return next((tone.shown for file in files for tone in file if tone.colour and tone.number == 0), None)


def objects_in(file: File, background: int) -> list[Tone]:
    """The tones that are not background."""
    drawn = [tone for tone in file if tone.code != CLEAR]
    among_other_pictures = background not in {tone.shown for tone in drawn} and len(drawn) > 1 and is_label_map(file)
    if among_other_pictures or any(tone.shown is None for tone in drawn):
        return [tone for tone in drawn if tone.number != 0]
    return [tone for tone in drawn if tone.shown != background]


def against_the_rest(files: Sequence[File], background: int) -> list[int]:
    """The black-and-white masks whose object would fill the border, where objects do not usually reach it."""
    two_toned = [k for k, file in enumerate(files) if {tone.shown for tone in file} <= {BLACK, WHITE}]
    borders = {k: border_of(files[k], background) for k in two_toned}
    odd = [k for k in two_toned if borders[k] < 1 - _LIGHT_BORDER or (len(files[k]) > 1 and borders[k] < _DARK_BORDER)]
    rest = [borders[k] >= _LIGHT_BORDER for k in two_toned if k not in odd]
    return odd if rest and sum(rest) >= 0.75 * len(rest) else []


def border_of(file: File, look: int) -> float:
    return sum(tone.border for tone in file if tone.shown == look)


def is_label_number(look: int) -> bool:
    channels = unpacked(look)
    return bool(channels.min() == channels.max() < _MID_GREY)


def is_label_map(file: File) -> bool:
    return all(tone.shown is None or is_label_number(tone.shown) for tone in file)


def _lightness(look: int) -> int:
    return int(unpacked(look).sum())

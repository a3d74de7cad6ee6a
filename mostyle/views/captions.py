"""What each image of a set is called."""

import re
from collections.abc import Sequence
from pathlib import Path

_PHRASES = {  # up to each strength
    0.12: "A touch of {}",
    0.38: "A light take on {}",
    0.62: "Halfway to {}",
    0.88: "Close to {}",
    float("inf"): "All the way to {}",
}
_SMALL_WORDS = {"a", "an", "and", "at", "by", "for", "in", "of", "off", "on", "the", "to", "with"}
_CAMERA_NAME = re.compile(r"(img|image|dsc[fn]?|pxl|photo|scan|screenshot|download|unnamed)?[\W\d_]*", re.IGNORECASE)


def painting_names(files: Sequence[str]) -> list[str]:
    """`starry_night.jpg` is Starry Night, and `IMG_0042.jpg` is the painting."""
    names = []
    for number, file in enumerate(files, 1):
        stem = Path(file).stem
        if _CAMERA_NAME.fullmatch(stem):
            names.append("the painting" if len(files) == 1 else f"painting {number}")
        else:
            names.append(_as_title(re.split(r"[\s_-]+", stem.strip("_- "))))
    return [f"{name} ({number})" if names.count(name) > 1 else name for number, name in enumerate(names, 1)]


def _as_title(words: list[str]) -> str:
    capitalised = [word[:1].upper() + word[1:] for word in words]
    rest = [word if word in _SMALL_WORDS else capital for word, capital in zip(words, capitalised, strict=True)]
    return " ".join([capitalised[0], *rest[1:]])


def caption(names: Sequence[str], mix: Sequence[float], strength: float | None) -> str:
    """With no strength, only the paintings are named."""
    used = [name for name, part in zip(names, mix, strict=True) if part > 0.01]
    if len(used) == len(names) == 2:
        paintings = "both paintings"
    else:
        paintings = " and ".join(used) if len(used) <= 2 else f"a blend of {len(used)} paintings"
    if strength is None:
        return paintings[:1].upper() + paintings[1:]
    return next(phrase for limit, phrase in _PHRASES.items() if strength < limit).format(paintings)

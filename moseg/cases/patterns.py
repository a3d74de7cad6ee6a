"""Cases found from folders, or from patterns such as `{patient}/{case}/image.png`."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from core.app.errors import InputError
from moseg.cases.case import Case, Cases, MaskFile, names_patient, split_structures
from moseg.cases.matching import words_of
from moseg.io.dicom.files import is_dicom
from moseg.io.suffixes import SUFFIXES, stem

Found = list[tuple[dict[str, str], Path]]  # the placeholders' values, and the file
_PLACEHOLDER = re.compile(r"(\{[A-Za-z]\w*\}|\*)")


def is_pattern(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text)) and not Path(text).exists()


def match_cases(images: Sequence[str], observers: Sequence[str] = ()) -> Cases:
    """Several `images` are channels of the same cases."""
    scans = _find(images[0])
    keys = [values for values, _ in scans]
    names = [values.get("case", "") for values in keys]
    if len(set(names)) < len(names) or not all(names):
        names = ["_".join(values.values()) for values in keys]

    notes: list[str] = []
    channels = [assign(place, keys, names, notes) for place in images[1:]]
    places = [split_structures(place) for place in observers]
    masks = [assign(place, keys, names, notes) for place, _ in places]
    cases = []
    for k, (values, path) in enumerate(scans):
        if lacking := [place for place, found in zip(images[1:], channels, strict=True) if k not in found]:
            raise InputError(f"{lacking[0]} has no channel for the case {names[k]}. Add it, or remove {path}.")
        own = (
            MaskFile(found[k], chosen) if k in found else None for found, (_, chosen) in zip(masks, places, strict=True)
        )
        patient = next((value for name, value in values.items() if names_patient(name)), None)
        cases.append(Case(names[k], (path, *(found[k] for found in channels)), tuple(own), patient))
    observer_names = _distinct_names(observers) or tuple(f"observer {k + 1}" for k in range(len(observers)))
    channel_names = _distinct_names(images) or ("", *(str(k + 1) for k in range(1, len(images))))
    return Cases(
        ("observer",) if len(observers) == 1 else observer_names,
        tuple("".join(word for word in words_of(name) if word not in ("image", "images")) for name in channel_names),
        cases,
        notes,
    )


def entries(folder: Path) -> list[Path]:
    """The scans, masks and sub-folders (DICOM series) in a folder."""
    shown = (path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "__MACOSX")))
    return [path for path in shown if path.is_dir() or path.name.lower().endswith(SUFFIXES) or is_dicom(path)]


def _find(place: str) -> Found:
    if is_pattern(place):
        found = expand(Path(place).expanduser().as_posix())
    elif Path(place).is_dir():
        stems = {path: stem(path) for path in entries(Path(place))}
        first_channels = all(name.endswith("_0000") for name in stems.values())  # nnU-Net's naming
        found = [({"case": name[:-5] if first_channels else name}, path) for path, name in stems.items()]
    else:
        raise InputError(f"{place} is not a folder. Give a folder, or a pattern such as 'scans/{{case}}.nii.gz'.")
    if not found:
        raise InputError(f"{place} matches no scans or masks. Check the folder and the file extension.")
    return found


def expand(pattern: str) -> Found:
    wild = ""
    expression = ""
    seen = set()
    stars = count()
    for k, part in enumerate(_PLACEHOLDER.split(pattern)):
        if k % 2:
            name = f"_{next(stars)}" if part == "*" else part[1:-1]
            wild += "" if wild.endswith("*") else "*"
            expression += f"(?P={name})" if name in seen else f"(?P<{name}>[^/]+)"
            seen.add(name)
        else:
            wild = wild + glob.escape(part)
            expression = expression + re.escape(part)
    paths = sorted(Path(path) for path in glob.glob(wild))  # noqa: PTH207 (Path.glob takes no absolute pattern)
    return [(match.groupdict(), path) for path in paths if (match := re.fullmatch(expression, path.as_posix()))]


def assign(place: str, keys: list[dict[str, str]], names: list[str], notes: list[str]) -> dict[int, Path]:
    """The file of `place` that belongs to each scan, by the scan's index."""
    found = _find(place)
    shared = sorted(found[0][0].keys() & keys[0].keys())
    scans_by_key = defaultdict(list)
    for k, values in enumerate(keys):
        scans_by_key[tuple(values[key] for key in shared) if is_pattern(place) else (names[k],)].append(k)

    assigned: dict[int, Path] = {}
    strays = []
    for values, path in found:
        if is_pattern(place):
            owners = scans_by_key.get(tuple(values[key] for key in shared), [])
        else:  # the longest run of whole words in the file's name that is a scan's name
            hits = [run for run in _word_runs(values["case"]) if (run,) in scans_by_key]
            owners = [k for run in hits if len(run) == len(max(hits, key=len)) for k in scans_by_key[run,]]
        if not owners:
            strays.append(path)
        elif len(owners) > 1:
            raise InputError(
                f"{path} could belong to {names[owners[0]]} or {names[owners[1]]}. "
                "Use patterns with the same {placeholders} for scans and masks."
            )
        elif assigned.setdefault(owners[0], path) != path:
            raise InputError(
                f"Both {assigned[owners[0]]} and {path} fit the case {names[owners[0]]}. "
                "Use a pattern such as 'masks/{case}_a.png' to pick one."
            )
    if not assigned:
        raise InputError(f"No name in {place} fits a scan's name. Use patterns such as 'masks/seg_{{case}}.png'.")
    if strays:
        notes.append(f"{place}: {len(strays)} files belong to no scan and are ignored, such as {strays[0].name}.")
    return assigned


def _word_runs(name: str) -> set[str]:
    words = list(re.finditer(r"[^\W_]+", name))
    return {name} | {name[first.start() : last.end()] for k, first in enumerate(words) for last in words[k:]}


def _distinct_names(places: Sequence[str]) -> tuple[str, ...]:
    """What tells the places apart, if words do."""
    words = [re.findall(r"[^\W_][\w-]*", _PLACEHOLDER.sub("/", place)) for place in places]
    if len(words) < 2:
        return ()
    start, end = (
        next((k for k, column in enumerate(zip(*lists, strict=False)) if len(set(column)) > 1), 0)
        for lists in (words, [one[::-1] for one in words])
    )
    names = tuple(" ".join(dict.fromkeys(one[start : len(one) - end])) for one in words)
    return names if all(names) and len(set(names)) == len(names) else ()

"""Cases from an nnU-Net or Medical Segmentation Decathlon folder, named by its dataset.json."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from core.app.errors import InputError
from moseg.cases.case import Case, Cases, MaskFile, as_path
from moseg.cases.matching import words_of
from moseg.cases.patterns import entries
from moseg.io.suffixes import stem

DESCRIPTION = "dataset.json"
# As in imagesTr and labelsTs
TRAINING = "Tr"
TEST = "Ts"
_CHANNEL_FILE = re.compile(r"(.+)_(0\d{3})")  # nnU-Net's CASE_0000, CASE_0001, ...

Scans = dict[str, tuple[Path, ...]]  # each case's files, in the order of the channels


@dataclass(frozen=True)
class _Description:
    channels: tuple[str, ...]
    label_names: dict[int, str]
    listed: dict[str, tuple[Path, Path]]  # each training case's scan and mask, if it lists them


def is_dataset(path: Path) -> bool:
    return path.name == DESCRIPTION or (path / DESCRIPTION).is_file()


def read_dataset_cases(path: Path, for_scoring: bool) -> Cases:
    """The training cases; `for_scoring`, the test cases if they have masks. Each labelsTr* folder is an observer."""
    folder = path.parent if path.name == DESCRIPTION else path
    about = _read_description(folder / DESCRIPTION)
    part = TEST if for_scoring and _holds_files(folder / f"labels{TEST}") else TRAINING
    masks = {
        place.name.removeprefix(f"labels{part}").strip("_- ") or "observer": {stem(one): one for one in entries(place)}
        for place in sorted(folder.glob(f"labels{part}*"))
        if place.is_dir()
    }
    scans = _scans(folder, part, about)
    if part == TRAINING and about.listed:
        masks["observer"] = {name: mask for name, (_, mask) in about.listed.items()}
    if not masks:
        raise InputError(f"{folder} has no folder labels{part}. Put the masks there, named as their cases are.")
    cases = [
        Case(name, files, tuple(MaskFile(own[name]) if name in own else None for own in masks.values()))
        for name, files in scans.items()
    ]
    return Cases(tuple(masks), about.channels, cases, label_names=about.label_names)


def read_dataset_scans(path: Path) -> Cases:
    """The test scans, or the training scans if there are none."""
    folder = path.parent if path.name == DESCRIPTION else path
    about = _read_description(folder / DESCRIPTION)
    part = TEST if _holds_files(folder / f"images{TEST}") else TRAINING
    cases = [Case(name, files) for name, files in _scans(folder, part, about).items()]
    return Cases((), about.channels, cases, [f"{folder}: the scans of images{part} are taken."])


def by_channel_number(paths: list[Path]) -> Scans | None:
    """Files that are all named as nnU-Net names channels, by case. None for any others."""
    numbered: dict[str, dict[int, Path]] = defaultdict(dict)
    for path in paths:
        if not (match := _CHANNEL_FILE.fullmatch(stem(path))):
            return None
        numbered[match[1]][int(match[2])] = path
    if not any(0 in files for files in numbered.values()):
        return None
    channels = max(max(files) for files in numbered.values()) + 1
    for name, files in numbered.items():
        if lacking := sorted(set(range(channels)) - files.keys()):
            raise InputError(f"{paths[0].parent} has no {name}_{lacking[0]:04}. Add that channel, or remove the case.")
    return {name: tuple(files[k] for k in range(channels)) for name, files in numbered.items()}


def _holds_files(folder: Path) -> bool:
    return folder.is_dir() and bool(entries(folder))


def _scans(folder: Path, part: str, about: _Description) -> Scans:
    place = folder / f"images{part}"
    files = entries(place) if place.is_dir() else []
    listed: Scans = {name: (scan,) for name, (scan, _) in about.listed.items()} if part == TRAINING else {}
    if listed and all(scan.exists() for (scan,) in listed.values()):
        return listed
    scans = by_channel_number(files) or {stem(file): (file,) for file in files}
    if not scans:
        raise InputError(f"{place} holds no scans. Check that the data set was unpacked whole.")
    # nnU-Net's first version lists a scan without its channel's number. One that is missing is reported later.
    return {name: scans.get(name, files) for name, files in listed.items()} or scans


def _read_description(path: Path) -> _Description:
    try:
        content = json.loads(path.read_bytes())
        channels = content.get("channel_names") or content.get("modality") or {"0": ""}
        pairs = [
            (as_path(one["image"], path.parent), as_path(one["label"], path.parent))
            for one in content.get("training", [])
        ]
        return _Description(
            channels=tuple("".join(words_of(channels[key])) for key in sorted(channels, key=int)),
            label_names=_label_names(content.get("labels", {}), path),
            listed={stem(scan): (scan, mask) for scan, mask in pairs},
        )
    except (OSError, ValueError, TypeError, AttributeError, LookupError) as error:
        raise InputError(
            f"{path} is not as nnU-Net or the Decathlon write it ({str(error)[:80]}). Correct it, or give a table."
        ) from error


def _label_names(labels: dict[str, Any], path: Path) -> dict[int, str]:
    """The Decathlon gives a name for each value, and nnU-Net a value, or a region's values, for each name."""
    if all(key.isdecimal() and isinstance(name, str) for key, name in labels.items()):
        return {int(key): name for key, name in labels.items() if int(key)}
    if "ignore" in labels:
        raise InputError(
            f"{path} has a label for voxels to ignore, and moseg learns from whole outlines only. "
            "Complete those outlines, and remove the label."
        )
    regions = {name: values if isinstance(values, list) else [values] for name, values in labels.items()}
    return {int(values[0]): name for name, values in regions.items() if len(values) == 1 and int(values[0])}

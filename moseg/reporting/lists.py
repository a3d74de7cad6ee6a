"""The two spreadsheets beside a prediction's masks."""

from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np

from moseg.inference.review import Review
from moseg.io.spreadsheet import write_table
from moseg.io.writers import Masks

VOLUMES = "volumes.csv"
REVIEW = "review.csv"
_VOLUME_COLUMNS = ["case", "mask", "label", "voxels", "millilitres", "square_millimetres", "whose"]
_REFUSED = "no masks: the scan is unlike the training scans"


def volume_rows(case: str, masks: Masks) -> Iterator[list[object]]:
    """For each mask and label. A scan has a volume, an area, or neither."""
    units = masks.scan.millilitres_per_voxel, masks.scan.square_millimetres_per_pixel
    for (stem, classes), way in zip(masks.classes.items(), masks.ways, strict=True):
        for label, value in enumerate(masks.labels, 1):
            voxels = int(np.count_nonzero(classes == label))
            yield [case, stem, value, voxels, *("" if unit is None else voxels * unit for unit in units), way]


def write_volumes(folder: Path, rows: list[list[object]]) -> None:
    write_table(folder / VOLUMES, _VOLUME_COLUMNS, rows)


def write_review(folder: Path, labels: tuple[str, ...], reviews: dict[str, Review], refused: Collection[str]) -> None:
    """The case that needs a human most comes first."""
    prefixes = [f"{title} " for title in labels] if len(labels) > 1 else [""]
    volumes = [f"{prefix}volume{end}" for prefix in prefixes for end in ("", "_low", "_high")]
    rows: list[list[object]] = [[case, "", "", *[""] * len(volumes), "", _REFUSED] for case in refused]
    for case, one in sorted(reviews.items(), key=lambda item: item[1].urgency, reverse=True):
        rows.append([case, one.expected_dice, one.marked, *np.ravel(one.volumes), one.unit, one.reason])
    header = ["rank", "case", "expected_dice", "probability_marked", *volumes, "unit", "reason"]
    write_table(folder / REVIEW, header, ([rank, *row] for rank, row in enumerate(rows, 1)))

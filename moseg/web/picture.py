"""The open scan as the state has it: its slice, its figures, and its download."""

from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from core.app.web.scratch import scratch_folder
from core.app.web.shelf import file_stem
from core.app.web.visit import clipped
from moseg.io.volume import Volume
from moseg.io.writers import WRITERS, require_writable
from moseg.reporting.samples import data_address
from moseg.web.state import Choices
from moseg.web.viewer import Layers, Viewer, label_colour

_FORMATS = {"auto": "NIfTI, or PNG for a picture", "nrrd": "NRRD", "slicer": "3D Slicer"}
_DICOM_FORMATS = {"dicom-seg": "DICOM SEG", "rtstruct": "DICOM RTSTRUCT"}


class _LabelVolumes(NamedTuple):
    title: str
    colour: str
    shown: float  # of the mask on the screen
    consensus: float
    low: float  # this and `high` are the ends of the observers' interval
    high: float


def _position(state: Choices, viewer: Viewer) -> float:
    """Among three or more observers only the masks themselves mean something."""
    position = clipped(state.position, 0, 1, 0.5)
    ways = viewer.prediction.ways
    if ways.is_line:
        return position
    return min(viewer.prediction.maps.positions, key=lambda own: abs(own - position))


def _choice(state: Choices, viewer: Viewer) -> float | str:
    """An observer's own mask is saved under their name."""
    position = _position(state, viewer)
    ways = viewer.prediction.ways
    return way if (way := ways.describe(position)) in ways.observers and not ways.anonymous else round(position, 4)


def _formats(scan: Volume) -> dict[str, str]:
    return _FORMATS | (_DICOM_FORMATS if scan.series else {})


def view(state: Choices, viewer: Viewer) -> dict[str, Any]:
    prediction = viewer.prediction
    ways = viewer.prediction.ways
    position = _position(state, viewer)
    state.plane = state.plane if state.plane in viewer.planes else next(iter(viewer.planes))
    state.format = state.format if state.format in _formats(prediction.scan) else Choices.format
    slices = viewer.slice_count(state.plane)
    state.slice = f"{clipped(state.slice, 1, slices, viewer.best_slices[state.plane] + 1):.0f}"
    usual_level, usual_width = viewer.window
    window = (
        usual_level + usual_width * clipped(state.level, -1, 1, 0),
        usual_width * 2 ** clipped(state.window, -4, 2, 0),
    )
    layers = Layers(state.show_spread, state.show_probability, state.show_outlines, state.show_masks)
    described = zip(prediction.maps.positions, ways.describe_all(), strict=True)
    masks = dict(sorted(described, key=lambda mask: mask[1] not in ways.observers))  # people before mixtures
    volumes = zip(prediction.run.legend.titles, viewer.volumes(position), viewer.review.volumes, strict=True)
    return {
        "viewer": viewer,
        "picture": data_address(viewer.picture(state.plane, int(state.slice) - 1, position, window, layers)),
        "marks": viewer.planes[state.plane].marks,
        "slices": slices,
        "window": window,
        "position": position,
        "way": ways.describe(position),
        "has_slider": ways.is_line and len(masks) > 1,
        "ways": {} if len(masks) == 1 else {own: masks[own] for own in (0.0, 1.0)} if ways.is_line else masks,
        "legend": viewer.legend(layers),
        "volumes": [
            _LabelVolumes(title, label_colour(k), own, *spread) for k, (title, own, spread) in enumerate(volumes)
        ],
        "formats": _formats(prediction.scan),
    }


def download(state: Choices, viewer: Viewer, everything: bool) -> tuple[Path, str]:
    """A file and its name."""
    folder = scratch_folder()
    case = file_stem(state.case)
    require_writable(state.format, viewer.prediction.scan, Path(state.case))
    masks = viewer.prediction.files(None if everything else _choice(state, viewer))
    WRITERS[state.format](folder, masks)
    written = sorted(folder.iterdir())
    if not everything:
        (stem,) = masks.classes
        (file,) = written
        return file, f"{case}-{file.name}" if file.name.startswith(f"{stem}.") else f"{case}-{stem}-{file.name}"
    with ZipFile(folder / "all.zip", "w") as archive:
        for file in written:
            archive.write(file, f"{case}/{file.name}")
    return folder / "all.zip", f"{case}-masks.zip"

"""Reading a DICOM series, or one file, as a volume."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array

from core.app.errors import InputError
from moseg.io.dicom.files import dicom_headers, is_scan, read_dataset
from moseg.io.dicom.frames import Frame, frames_of
from moseg.io.dicom.identity import identity_of
from moseg.io.dicom.stacking import Stack, stack_frames
from moseg.io.itk import itk_affine
from moseg.io.volume import Series, Slice, Volume, require_size


def read_dicom(path: Path) -> Volume:
    """A folder of slices, in any order and with any names, or one file."""
    frames = _frames_of_one_series(path)
    first = frames[0].header
    positioned = all(frame.is_positioned for frame in frames)
    if positioned:
        stack = stack_frames(frames, path)
        measured_axes = 3
    elif len({frame.file for frame in frames}) == 1:
        stack = Stack(frames, itk_affine(frames[0].file), np.arange(len(frames), dtype=float))
        has_pixel_size = not np.allclose(np.linalg.norm(stack.affine[:3, :2], axis=0), 1) or "PixelSpacing" in first
        measured_axes = 0 if not has_pixel_size else 3 if frames[0].stated_step else 2
    else:
        raise InputError(
            f"{path} holds {len(frames)} images with no position in the patient, as X-rays are. Name one file a case."
        )
    require_size(path, (first.Columns, first.Rows, stack.depth))
    headers = list({frame.file: frame.header for frame in stack.frames}.values())
    series = Series(
        slices=tuple(
            Slice(frame.file, str(frame.header.get("SOPInstanceUID", "")), frame.index, z)
            for frame, z in zip(stack.frames, stack.positions.tolist(), strict=True)
        ),
        identity=identity_of(headers),
        modality=str(first.get("Modality") or ""),
        positioned=positioned,
        measured_axes=measured_axes,
        burnt_in_text=any(header.get("BurnedInAnnotation") == "YES" for header in headers),
    )
    return Volume(_on_even_grid(_planes(stack.frames), stack).T, stack.affine, series=series)


def _frames_of_one_series(path: Path) -> list[Frame]:
    images = [(file, header) for file, header in dicom_headers(path) if is_scan(header)]
    images = [(file, header) for file, header in images if "LOCALIZER" not in _image_type(header)] or images
    if not images:
        raise InputError(
            f"{path} holds no scan that moseg reads. Give a NIfTI, NRRD, MHA, PNG, TIFF or JPEG file, "
            "or the folder of one DICOM series."
        )
    counts = Counter(header.get("SeriesInstanceUID") for _, header in images)
    if len(counts) > 1:
        described = {header.get("SeriesInstanceUID"): header for _, header in images}
        found = "; ".join(
            f"series {one.get('SeriesNumber')} {one.get('SeriesDescription') or key}, {counts[key]} files"
            for key, one in list(described.items())[:10]
        )
        raise InputError(f"{path} holds {len(counts)} series ({found}). Put each series in a folder of its own.")
    if "MOSAIC" in _image_type(images[0][1]):
        raise InputError(f"{path} is a mosaic, with all its slices in one image. Convert it to NIfTI with dcm2niix.")
    # A file that was copied twice counts once. Some anonymisers give every slice one UID, so its place counts too.
    distinct = {
        (header.get("SOPInstanceUID"), header.get("InstanceNumber"), str(header.get("ImagePositionPatient"))): file
        for file, header in images
    }
    kept = set(distinct.values())
    return [frame for file, header in images if file in kept for frame in frames_of(file, header)]


def _image_type(header: Dataset) -> str:
    return str(header.get("ImageType", "")).upper()


def _planes(frames: list[Frame]) -> np.ndarray:
    """`(frames, rows, columns, channels)`, in the modality's own units."""
    by_file = defaultdict(list)
    for k, frame in enumerate(frames):
        by_file[frame.file].append(k)
    planes: dict[int, np.ndarray] = {}
    for file, own in by_file.items():
        dataset = read_dataset(file)
        try:
            stored = _decoded(dataset).reshape(-1, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel)
        except (ValueError, AttributeError, RuntimeError) as error:
            raise InputError(
                f"{file} has damaged pixels, or a compression that moseg cannot undo ({str(error)[:60]}). "
                "Copy it again, or export it uncompressed."
            ) from error
        planes |= {k: _real_values(stored[frames[k].index], frames[k], dataset) for k in own}
    return np.stack([planes[k] for k in range(len(frames))])


def _decoded(dataset: Dataset) -> np.ndarray:
    if dataset.file_meta.TransferSyntaxUID == uid.JPEGExtended12Bit and dataset.SamplesPerPixel == 1:
        from imagecodecs import jpeg8_decode  # none of pydicom's own decoders takes 12 bits

        frames = generate_frames(dataset.PixelData, number_of_frames=int(dataset.get("NumberOfFrames") or 1))
        return np.stack([jpeg8_decode(frame) for frame in frames])
    return pixel_array(dataset)


def _real_values(stored: np.ndarray, frame: Frame, dataset: Dataset) -> np.ndarray:
    kind = dataset.PhotometricInterpretation
    if kind == "PALETTE COLOR":
        return apply_color_lut(stored[..., 0], dataset)
    if kind == "MONOCHROME1":  # 0 is white
        stored = ~stored if stored.dtype.kind == "i" else (2**dataset.BitsStored - 1) - stored
    if dataset.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, dataset)
    rescale = frame.group("PixelValueTransformationSequence")
    slope = float(rescale.get("RescaleSlope") or 1)
    intercept = float(rescale.get("RescaleIntercept") or 0)
    if (slope, intercept) == (1, 0):
        return stored
    values = stored * np.float32(slope) + np.float32(intercept)
    whole = slope.is_integer() and intercept.is_integer() and stored.dtype.kind != "f"
    return values.astype(np.int16 if whole and np.abs(values).max() < 2**15 else np.float32, copy=False)


def _on_even_grid(planes: np.ndarray, stack: Stack) -> np.ndarray:
    if np.array_equal(stack.positions, np.arange(stack.depth)):
        return planes
    grid = np.empty((stack.depth, *planes.shape[1:]), np.float32)
    for z, between in enumerate(np.interp(np.arange(stack.depth), stack.positions, np.arange(len(planes)))):
        lower = min(int(between), len(planes) - 2)
        weight = between - lower
        grid[z] = (1 - weight) * planes[lower] + weight * planes[lower + 1]
    return grid

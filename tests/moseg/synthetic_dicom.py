"""Small synthetic DICOM files. Voxels are (x, y, z), and an affine leads to LPS millimetres."""

import numpy as np
import pydicom
from nibabel.affines import apply_affine, from_matvec
from pydicom import uid

from moseg.io.dicom.files import item

OBLIQUE = from_matvec(np.array([[0.96, -0.28, 0], [0.28, 0.96, 0], [0, 0, 1]]) * [0.9, 1, 1.2], [-20, 10, 5])
AXIAL = from_matvec(np.diag([0.9, 1, 2]), [-20, 10, 5])
TILTED = from_matvec(np.array([[0.9, 0, 0], [0, 0.96, 0], [0, -0.28, 2]]), [-20, 10, 5])


def examination(patient="ZX81", name="Testperson^Synthetic"):
    uids = {f"{kind}UID": uid.generate_uid() for kind in ("StudyInstance", "SeriesInstance", "FrameOfReference")}
    return {"PatientID": patient, "PatientName": name, **uids}


def save(dataset, path, bare=False):
    """`bare` leaves out the preamble and the file's own header."""
    dataset.setdefault("SOPInstanceUID", uid.generate_uid())
    if bare:
        pydicom.dcmwrite(path, pydicom.Dataset(dict(dataset.items())), implicit_vr=True, little_endian=True)
    else:
        dataset.ensure_file_meta()
        dataset.file_meta.setdefault("TransferSyntaxUID", uid.ExplicitVRLittleEndian)
        dataset.save_as(path, enforce_file_format=True)
    return path


def with_pixels(planes, **tags):
    dataset = item(**tags)
    planes = np.ascontiguousarray(planes.T, np.uint16)
    dataset.set_pixel_data(planes, tags.get("PhotometricInterpretation", "MONOCHROME2"), 16)
    dataset.update(tags)
    return dataset


def numbers(values):
    return np.round(values, 6).ravel().tolist()


def plane_of(affine):
    sizes = np.linalg.norm(affine[:3, :3], axis=0)
    return {
        "ImageOrientationPatient": numbers((affine[:3, :2] / sizes[:2]).T),
        "PixelSpacing": numbers(sizes[1::-1]),
        "SliceThickness": round(sizes[2], 4),
    }


def write_series(folder, voxels, affine=OBLIQUE, places=None, bare=False, each=lambda z: {}, **tags):
    """An MR series, in files whose names say nothing about their order. `places` are the slices' z."""
    folder.mkdir(parents=True, exist_ok=True)
    common = examination() | plane_of(affine) | {"Modality": "MR", "SOPClassUID": uid.MRImageStorage} | tags
    for z, place in enumerate(places or range(voxels.shape[2])):
        own = {"ImagePositionPatient": numbers(apply_affine(affine, [0, 0, place])), "InstanceNumber": z + 1}
        save(with_pixels(voxels[:, :, z], **common | own | each(z)), folder / uid.generate_uid()[-12:], bare)
    return folder


def functional_groups(affine, places):
    plane = plane_of(affine)
    orientation = item(ImageOrientationPatient=plane.pop("ImageOrientationPatient"))
    positions = [item(ImagePositionPatient=numbers(apply_affine(affine, [0, 0, place]))) for place in places]
    return {
        "SharedFunctionalGroupsSequence": [
            item(PlaneOrientationSequence=[orientation], PixelMeasuresSequence=[item(**plane)])
        ],
        "PerFrameFunctionalGroupsSequence": [item(PlanePositionSequence=[position]) for position in positions],
    }


def write_enhanced(path, voxels, order, affine=OBLIQUE):
    """One file with the slices in this order, each with a rescale of its own."""
    tags = examination() | functional_groups(affine, order)
    for z, groups in zip(order, tags["PerFrameFunctionalGroupsSequence"], strict=True):
        groups.PixelValueTransformationSequence = [item(RescaleSlope=1 / (z % 2 + 1), RescaleIntercept=-z)]
    stored = np.stack([(voxels[:, :, z].astype(int) + z) * (z % 2 + 1) for z in order], 2)
    return save(with_pixels(stored, Modality="MR", SOPClassUID=uid.EnhancedMRImageStorage, **tags), path)


def write_x_ray(path, pixels, bare=False, **tags):
    tags = examination() | {"Modality": "DX", "SOPClassUID": uid.DigitalXRayImageStorageForPresentation} | tags
    del tags["FrameOfReferenceUID"]
    return save(with_pixels(pixels, **tags), path, bare)


def header_of(series):
    return pydicom.dcmread(next(series.iterdir()), force=True)


def write_rtstruct(path, series, structures, affine=OBLIQUE, kind="CLOSED_PLANAR", bare=False, **tags):
    """`structures` maps each name to its contours, each a z and its (x, y) points as indices."""
    first = header_of(series)
    own = {key: first.get(key) for key in ("PatientID", "SeriesInstanceUID", "FrameOfReferenceUID")} | tags
    study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=own["SeriesInstanceUID"])])

    def contour(z, points):
        millimetres = apply_affine(affine, [(*point, z) for point in points])
        return item(ContourGeometricType=kind, ContourData=millimetres.round(2).ravel().tolist())

    dataset = item(
        SOPClassUID=uid.RTStructureSetStorage,
        Modality="RTSTRUCT",
        PatientID=own["PatientID"],
        ReferencedFrameOfReferenceSequence=[
            item(FrameOfReferenceUID=own["FrameOfReferenceUID"], RTReferencedStudySequence=[study])
        ],
        StructureSetROISequence=[item(ROINumber=n, ROIName=name) for n, name in enumerate(structures, 1)],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=[contour(*one) for one in contours])
            for n, contours in enumerate(structures.values(), 1)
        ],
    )
    return save(dataset, path, bare)


def write_seg(path, series, mask, affine=OBLIQUE, places=None, kind="FRACTIONAL", **tags):
    """One segment, GTV, with its empty frames left out and the rest in reverse order."""
    first, kept = header_of(series), np.flatnonzero(mask.any((0, 1)))[::-1]
    groups = functional_groups(affine, np.array(places or range(mask.shape[2]))[kept])
    groups["SharedFunctionalGroupsSequence"][0].SegmentIdentificationSequence = [item(ReferencedSegmentNumber=3)]
    own = {"PatientID": first.PatientID, "FrameOfReferenceUID": first.FrameOfReferenceUID} | groups | tags
    dataset = with_pixels(
        mask[:, :, kept] * 3 if kind == "LABELMAP" else mask[:, :, kept] * 130 + 60 * mask[::-1, :, kept],
        SOPClassUID=uid.SegmentationStorage,
        Modality="SEG",
        SegmentationType=kind,
        MaximumFractionalValue=255,
        SegmentSequence=[item(SegmentNumber=3, SegmentLabel="GTV")],
        **own,
    )
    return save(dataset, path)

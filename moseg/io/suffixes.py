"""The file names that moseg knows."""

from pathlib import Path

PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".gif", ".bmp")
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
_PLAIN_SUFFIXES = (".nii.gz", ".nii", ".seg.nrrd", ".nrrd", ".nhdr", ".mha", ".mhd", *PICTURE_SUFFIXES)
SUFFIXES = (*_PLAIN_SUFFIXES, *DICOM_SUFFIXES)


def has_plain_suffix(path: Path) -> bool:
    """Whether it is a file of a known format other than DICOM, which may have any name."""
    return path.name.lower().endswith(_PLAIN_SUFFIXES) and not path.is_dir()


def stem(path: Path) -> str:
    suffix = next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)]

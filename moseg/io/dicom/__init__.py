"""DICOM: scans in, and SEG and RTSTRUCT in and out."""

"""PNG, JPEG and TIFF files as scans."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image

from core.app.errors import InputError
from moseg.io.scans import read_scan


def test_sixteen_bit_pictures_keep_their_values_and_rotated_ones_are_refused():
    values = np.arange(60, dtype=np.uint16).reshape(4, 5, 3) * 70
    sitk.WriteImage(sitk.GetImageFromArray(values, isVector=True), "colour.png")
    Image.fromarray(values[..., 0]).save("grey.tif")
    assert np.array_equal(read_scan([Path("colour.png")]).data[..., 0], values.T)
    assert np.array_equal(read_scan([Path("grey.tif")]).data[..., 0], values.T[:1])
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.new("L", (8, 8)).save("turned.jpg", exif=exif)
    with pytest.raises(InputError, match="EXIF rotation"):
        read_scan([Path("turned.jpg")])


STACK = np.random.default_rng(0).integers(4000, size=(6, 2, 9, 8), dtype=np.uint16)  # slices, channels, rows, columns


def page_by_page(thumbnail=False):
    with tifffile.TiffWriter("scan.tif") as file:
        for plane in STACK[:, 0]:
            file.write(plane, compression="lzw")
        if thumbnail:
            file.write(STACK[0, 0, ::2, ::2], subfiletype=1)


@pytest.mark.parametrize(
    ("save", "expected"),
    [
        (lambda: tifffile.imwrite("scan.tif", STACK, imagej=True, metadata={"axes": "ZCYX"}), STACK),
        (lambda: tifffile.imwrite("scan.tif", STACK.swapaxes(0, 1), ome=True, metadata={"axes": "CZYX"}), STACK),
        (lambda: tifffile.imwrite("scan.tif", STACK[0], imagej=True, metadata={"axes": "CYX"}), STACK[:1]),
        (lambda: tifffile.imwrite("scan.tif", STACK[:, 0], imagej=True), STACK[:, :1]),
        (page_by_page, STACK[:, :1]),
        (lambda: page_by_page(thumbnail=True), STACK[:, :1]),
    ],
    ids=["ImageJ", "OME", "channels only", "axis left as C", "page by page", "thumbnail"],
)
def test_a_tiffs_pages_are_slices_or_channels_as_it_says(save, expected):
    save()
    assert np.array_equal(read_scan([Path("scan.tif")]).data, expected.transpose(1, 3, 2, 0))


def test_a_tiff_with_slices_and_time_points_is_refused():
    tifffile.imwrite("scan.tif", STACK, imagej=True, metadata={"axes": "TZYX"})
    with pytest.raises(InputError, match="several stacks"):
        read_scan([Path("scan.tif")])

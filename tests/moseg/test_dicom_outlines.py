"""Reading RTSTRUCT and SEG files, as the standard has them and as other tools write them."""

from pathlib import Path

import numpy as np
import pytest
from matplotlib.path import Path as Polygon
from nibabel.affines import from_matvec
from small_series import SERIES, UNEVEN, VOXELS, block, mask_of, scan_of, square
from synthetic_dicom import (
    OBLIQUE,
    TILTED,
    write_rtstruct,
    write_seg,
    write_series,
)

import moseg
from core.app.errors import InputError
from moseg.io.dicom.polygons import filled, traced

RING = block((2, 16), (2, 16), 3) - block((5, 13), (5, 13), 3)
CONTOURS = {
    "along edges": ([square(1.5, 15.5)], block((2, 16), (2, 16), 3)),
    "through centres": ([square(2, 15)], block((2, 16), (2, 16), 3)),
    "hole": ([square(4.5, 12.5), square(1.5, 15.5)], RING),
    "hole through centres": ([square(2, 15), square(4, 13)], RING),
    "hole stored twice": ([square(1.5, 15.5), square(4.5, 12.5), square(4.5, 12.5)[::-1]], RING),
    "keyhole": ([[*square(1.5, 15.5), (1.5, 1.5), (4.5, 4.5), *square(4.5, 12.5)[::-1]]], RING),
    "island": ([square(1.5, 15.5), square(4.5, 12.5), square(6.5, 9.5)], RING + block((7, 10), (7, 10), 3)),
    "overlap": ([square(1.5, 9.5), square(5.5, 15.5)], block((2, 10), (2, 10), 3) | block((6, 16), (6, 16), 3)),
    "across a hole": ([square(1.5, 15.5), square(4.5, 12.5), square(9.5, 17.5)], RING | block((10, 18), (10, 18), 3)),
    "one pixel wide": ([[(3, 3), (6, 3)], [(9, 9)]], block((3, 7), (3, 4), 3) + block((9, 10), (9, 10), 3)),
    "slip of the mouse": ([square(1.5, 15.5), [(20, 18)]], block((2, 16), (2, 16), 3)),
    "past the edge": ([square(-4.5, 15.5)], block((0, 16), (0, 16), 3)),
}


@pytest.mark.parametrize("name", CONTOURS)
@pytest.mark.parametrize("affine", [OBLIQUE, TILTED], ids=["oblique", "tilted"])
def test_contours_are_filled_as_they_were_meant(name, affine):
    contours, expected = CONTOURS[name]
    write_series(SERIES, VOXELS, affine)
    write_rtstruct("rs", SERIES, {"GTV": [(3, points) for points in contours]}, affine, bare=True)
    assert np.array_equal(mask_of("rs"), expected)


def test_xor_contours_cancel_where_they_overlap():
    write_series(SERIES, VOXELS)
    write_rtstruct("rs", SERIES, {"GTV": [(3, one) for one in CONTOURS["overlap"][0]]}, kind="CLOSEDPLANAR_XOR")
    assert np.array_equal(mask_of("rs"), block((2, 10), (2, 10), 3) ^ block((6, 16), (6, 16), 3))


@pytest.mark.parametrize("seed", range(5))
def test_any_polygon_is_filled_as_matplotlib_fills_it(seed):
    points = np.random.default_rng(seed).uniform(-5, 45, (12, 2))
    centres = np.indices((40, 30)).reshape(2, -1).T
    plain, *nudged = (
        Polygon(points).contains_points(centres + shift).reshape(40, 30)
        for shift in [(0, 0), (0.03, 0), (-0.03, 0), (0, 0.03), (0, -0.03)]
    )
    off_the_line = (np.array(nudged) == plain).all(0)
    assert np.array_equal(filled([points], (40, 30))[off_the_line], plain[off_the_line])


@pytest.mark.parametrize("density", [0.3, 0.6, 0.9])
def test_traced_contours_need_no_nesting_to_give_back_any_mask(density):
    mask = np.random.default_rng(0).random((30, 26)) < density
    contours = traced(mask)
    assert np.array_equal(np.sum([filled([contour], mask.shape) for contour in contours], 0), mask)
    assert np.array_equal(filled(contours, mask.shape), mask)


@pytest.mark.parametrize(
    ("contours", "kind", "message"),
    [
        ([(3.5, square(2, 9))], "CLOSED_PLANAR", "off its scan's slices"),
        ([(14, square(2, 9))], "CLOSED_PLANAR", "off its scan's slices"),
        ([(3, square(40, 50))], "CLOSED_PLANAR", "beside its scan"),
        ([(3, [(4, 4)])], "POINT", "no inside"),
    ],
)
def test_contours_that_give_no_mask_are_refused(contours, kind, message):
    write_rtstruct("rs", write_series(SERIES, VOXELS), {"GTV": contours}, kind=kind)
    with pytest.raises(InputError, match=message):
        mask_of("rs")


@pytest.mark.parametrize("kind", ["FRACTIONAL", "LABELMAP"])
@pytest.mark.parametrize(("affine", "places"), [(OBLIQUE, None), (TILTED, UNEVEN)], ids=["oblique", "tilted, uneven"])
def test_each_frame_of_a_seg_lands_on_its_slice(kind, affine, places):
    mask = block((3, 9), (4, 8), [1, 4, 9])
    write_seg("seg", write_series(SERIES, VOXELS, affine, places), mask, affine, places, kind)
    assert np.array_equal(scan_of().to_slices(mask_of("seg")), mask)


@pytest.mark.parametrize(
    "stored",
    [
        lambda mask: (mask[2:12, ::-1], from_matvec(np.diag([1, -1, 1]), [2, 19, 0])),
        lambda mask: (np.kron(mask, np.ones((2, 2, 2), int)), from_matvec(np.eye(3) / 2, [-0.25] * 3)),
        lambda mask: (mask[:, :, ::2], from_matvec(np.diag([1, 1, 2.0]), [0, 0, 0.5])),
        lambda mask: (mask.transpose(1, 2, 0), from_matvec(np.eye(3)[:, [1, 2, 0]])),
    ],
    ids=["cropped and flipped", "finer", "coarser", "sagittal"],
)
def test_a_seg_on_a_grid_of_its_own_is_resampled(stored):
    mask = block((3, 9), (4, 8), [2, 3, 8, 9])
    voxels, to_scan = stored(mask)
    write_seg("seg", write_series(SERIES, VOXELS), voxels, OBLIQUE @ to_scan)
    assert np.array_equal(mask_of("seg"), mask)


@pytest.mark.parametrize("name", ["PTV 60/30", "GTV #1", "Läsion"])
def test_a_table_can_name_any_structure(name):
    write_series(SERIES, VOXELS)
    write_rtstruct("rs", SERIES, {name: [(3, square(2, 9))], "GTV": [(3, square(2, 5))]})
    Path("cases.csv").write_text(f"case,image,a,b\nc,series,rs#{name},rs#gtv", encoding="utf-8")
    assert "agree at Dice 0.40" in moseg.check("cases.csv").findings[0]

import re
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageCms, ImageDraw
from scipy import ndimage

import assets
import mostyle
from core.app.errors import InputError
from mostyle.printing.boxes import Box, enlarged, held
from mostyle.printing.layout import layout_of
from mostyle.runs import proofs

CAT, STARRY = assets.PHOTOS["cat"], assets.STYLES["starry_night"]
FOUR_BY_THREE = (3000, 4000)


def grey(path):
    return np.asarray(Image.open(path).convert("L"), float)


def fine(image):
    return image - ndimage.gaussian_filter(image, 1.5)


@pytest.mark.parametrize(
    ("size", "dpi", "pixels"),
    [
        (3000, 300, (2250, 3000)),
        ("3000", 72, (2250, 3000)),
        ("60x40cm", 300, (4724, 7087)),
        ("60 cm \u00d7 40 CM", 300, (4724, 7087)),
        ("600x400mm", 150, (2362, 3543)),
        ("29,7x21cm", 300, (2480, 3508)),
        ("24x16in", 300, (4800, 7200)),
        ("16x24in", 100, (2400, 1600)),
        ("20in", 300, (4500, 6000)),
        ("1920x1080", 300, (1080, 1920)),
    ],
)
def test_sizes_as_people_give_them(size, dpi, pixels):
    layout = layout_of(FOUR_BY_THREE, size, dpi, "centre")
    assert layout.box.size == pixels
    assert layout.size[1] / layout.size[0] == pytest.approx(4 / 3, abs=0.001)


@pytest.mark.parametrize(("crop", "left"), [("left", 0), ("centre", 50), ("right", 100), ("0.2", 20), (0.2, 20)])
def test_the_user_says_where_to_crop(crop, left):
    assert layout_of(FOUR_BY_THREE, "3x3in", 100, crop).box == (left, 0, left + 300, 300)


@pytest.mark.parametrize(
    ("size", "dpi", "crop", "message"),
    [
        ("60x40", 300, "centre", "a unit"),
        ("A4", 300, "centre", "60x40cm"),
        ("60cmx40in", 300, "centre", "60x40cm"),
        ("0x40cm", 300, "centre", "too small"),
        ("300x200cm", 300, "centre", "Lower --dpi"),
        (3000, 0, "centre", "dpi"),
        ("40x40cm", 300, "top", "left or right"),
        ("40x40cm", 300, "middle", "left, right"),
        ("40x40cm", 300, "nan", "from 0.0 to 1.0"),
    ],
)
def test_a_size_that_cannot_be_meant_is_refused(size, dpi, crop, message):
    with pytest.raises(InputError, match=message):
        layout_of(FOUR_BY_THREE, size, dpi, crop)


def test_a_box_is_enlarged_as_the_whole_picture_is():
    picture = torch.rand(1, 3, 20, 30, generator=torch.Generator().manual_seed(0))
    whole = torch.nn.functional.interpolate(picture, (37, 55), mode="bicubic")
    for box in (Box(0, 0, 55, 37), Box(13, 9, 30, 21)):
        piece = enlarged(held(picture), (20, 30), (37, 55), box)
        assert torch.allclose(piece, box.cut(whole, Box(0, 0, 55, 37)), atol=1e-4)


@pytest.mark.parametrize("name", ["print.png", "print.jpg", "print.tif"])
def test_a_print_is_the_chosen_image_with_more_detail_and_its_dpi(small_run, name):
    path = mostyle.finish(small_run, 4, size="2in", dpi=240, output=name)
    large, chosen = Image.open(path), Image.open(small_run.images[3])
    assert large.size == (480, 319)
    assert large.info["dpi"] == pytest.approx((240, 240), abs=0.1)
    assert "sRGB" in ImageCms.getProfileDescription(BytesIO(large.info["icc_profile"]))
    plain = chosen.resize(large.size, Image.Resampling.LANCZOS)
    off, plain_off = (
        np.abs(np.asarray(one.resize(chosen.size, Image.Resampling.BILINEAR), float) - chosen).mean()
        for one in (large, plain)
    )
    assert off < 1.6 * plain_off
    assert fine(grey(path)).std() > 1.2 * fine(np.asarray(plain.convert("L"), float)).std()
    assert name != "print.tif" or len(np.unique(tifffile.imread(path))) > 256
    assert [path.name for path in Path().iterdir()] == [name]
    with pytest.raises(InputError, match="never overwritten"):
        mostyle.finish(small_run, 4, size=240, output=name)


def test_tiles_change_nothing(small_run, monkeypatch):
    whole = grey(mostyle.finish(small_run, 2, size=450, output="whole.png"))
    for module in ("printing.layout", "runs.prints"):
        monkeypatch.setattr(f"mostyle.{module}.TILE", 100)
    tiled = grey(mostyle.finish(small_run, 2, size=450, output="tiled.tif"))
    assert (np.abs(whole - tiled) > 1).mean() < 0.01


def test_a_proof_has_the_prints_own_pixels(small_run, monkeypatch):
    shown = []
    monkeypatch.setattr(
        proofs, "proof_sheet", lambda *parts, real=proofs.proof_sheet: shown.extend(parts) or real(*parts)
    )
    order = {"size": "1100x1030", "crop": "right"}
    proof = Image.open(mostyle.finish(small_run, 3, proof=True, output="proof.png", **order))
    whole = Image.open(mostyle.finish(small_run, 3, output="print.png", **order))
    _, patches, places, *_ = shown
    assert len(set(places)) == 4
    for patch, (left, top) in zip(patches, places, strict=True):
        assert patch.tobytes() == whole.crop((left, top, left + 512, top + 512)).tobytes()
        assert re.search(re.escape(patch.crop((0, 9, 512, 10)).tobytes()), proof.tobytes())


def test_the_photos_fine_lines_return_only_where_the_image_is_still_the_photo():
    photo = Image.open(CAT).resize((768, 512))
    wires = Image.new("L", photo.size)
    for left in range(0, 768, 3):
        ImageDraw.Draw(wires).line((left, 0, left, 512), 255)
    Image.blend(photo, wires.convert("RGB"), 0.1).save("wired.png")
    run = mostyle.stylise("wired.png", STARRY, size=192, p=5, quality="draft")

    def wiredness(number):
        columns = grey(mostyle.finish(run, number, size=768)).mean(0)
        return columns[::3].mean() - columns[1::3].mean()

    assert wiredness(1) > 3
    assert abs(wiredness(5)) < 0.3


def test_a_protected_area_is_printed_from_the_full_photo():
    mask = Image.new("L", (451, 300))
    mask.paste(255, (0, 0, 225, 300))
    mask.save("mask.png")
    run = mostyle.stylise(CAT, STARRY, protect="mask.png", size=64, p=1, quality="draft")
    change = np.abs(grey(mostyle.finish(run, size=451)) - grey(CAT))
    assert change[:, :225].max() == 0
    assert change[:, 240:].mean() > 15


def test_a_print_that_would_not_fit_is_refused_at_once(small_run, monkeypatch):
    monkeypatch.setattr("core.app.memory.free_memory", lambda device: 1e9)
    with pytest.raises(InputError, match=r"GB of memory.*\.tif"):
        mostyle.finish(small_run, 1, size=20000, output="print.png")
    assert not list(Path().iterdir())

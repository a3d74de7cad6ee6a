import csv
import resource
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import assets
from core.app.errors import InputError
from mostyle.io.pictures import flattened, read_picture
from mostyle.io.writing import write_picture


def error(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b.convert("RGB"), float)).mean()


def test_one_picture_saved_in_28_ways(shared):
    folder = shared / "image_files/same_picture"
    rows = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    errors = {
        row["file"]: error(flattened(read_picture(folder / row["file"])), Image.open(folder / row["reference"]))
        for row in rows
    }
    assert len(rows) == 28
    assert [row["file"] for row in rows if errors[row["file"]] > float(row["max_mean_abs_error"])] == []


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("iphone13_kitchen_rotated.HEIC", (3024, 4032)),
        ("iphone11_flower.HEIC", (2566, 3313)),
        ("nokia_dusk.heif", (4608, 3456)),
        ("iphone_hdr_gainmap.jpg", (384, 512)),
        ("nintendo3ds_stereo.mpo", (640, 480)),
    ],
)
def test_phone_files(shared, name, size):
    picture = read_picture(shared / "image_files/real" / name)
    assert (picture.size, picture.mode, picture.info) == (size, "RGB", {})


def test_sixteen_bit_grey_is_scaled_and_clear_parts_hide_nothing():
    Image.fromarray(np.full((4, 4), 0x8080, np.uint16)).save("deep.png")
    Image.new("RGBA", (4, 4), (9, 9, 9, 0)).save("clear.png")
    assert read_picture(Path("deep.png")).getpixel((0, 0)) == (128, 128, 128)
    assert read_picture(Path("clear.png")).getpixel((0, 0)) == (0, 0, 0, 0)


def huge_png():
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIBBBBB", 30000, 30000, 8, 2, 0, 0, 0)) + chunk(b"IDAT")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        (b"", "not a picture"),
        (assets.PHOTOS["cat"].read_bytes()[:9000], "incomplete"),
        (huge_png(), "megapixels"),
    ],
    ids=["missing", "empty", "truncated", "oversized"],
)
def test_bad_files_are_named_with_the_cause(content, message):
    if content is not None:
        Path("bad.jpg").write_bytes(content)
    with pytest.raises(InputError, match=rf"bad\.jpg.*{message}"):
        read_picture(Path("bad.jpg"))


def test_a_large_picture_is_read_no_larger_than_needed_or_refused_for_memory(monkeypatch):
    Image.new("RGB", (9000, 300), "teal").save("wide.jpg")
    assert read_picture(Path("wide.jpg")).size == (9000, 300)
    monkeypatch.setattr("core.app.memory.free_memory", lambda device: 1e6)
    assert read_picture(Path("wide.jpg"), most=240).size == (240, 8)
    with pytest.raises(InputError, match=r"Reading wide\.jpg would need"):
        read_picture(Path("wide.jpg"))


@pytest.mark.parametrize("name", ["moving.gif", "moving.webp", "moving.png", "pages.tif"])
def test_only_the_first_frame_is_read_and_that_is_said(name):
    Image.new("RGB", (20, 20), "red").save(name, save_all=True, append_images=[Image.new("RGB", (20, 20), "blue")])
    said = []
    assert read_picture(Path(name), progress=said.append).getpixel((5, 5))[0] > 250
    assert [event.message for event in said] == [f"{name} has 2 frames. Only the first is used."]


def test_a_raw_file_is_not_mistaken_for_its_thumbnail():
    Image.new("RGB", (160, 120)).save("shot.DNG", "TIFF")
    with pytest.raises(InputError, match=r"shot\.DNG is a camera's RAW file"):
        read_picture(Path("shot.DNG"))


def test_a_jpeg_with_a_video_in_place_of_its_end_is_read_only_if_it_is_whole():
    whole = assets.PHOTOS["cat"].read_bytes()
    video = b"\0\0\0\x18ftypmp42" + bytes(40) + b"\xff\xc0\0\x02" + np.random.default_rng(0).bytes(90_000)
    Path("whole.jpg").write_bytes(whole[:-2] + video)
    Path("cut.jpg").write_bytes(whole[: len(whole) // 2] + video)
    assert error(read_picture(Path("whole.jpg")), Image.open(assets.PHOTOS["cat"])) == 0
    with pytest.raises(InputError, match=r"cut\.jpg is damaged"):
        read_picture(Path("cut.jpg"))


# 58% of PQ and 75% of HLG are white, and 38% of either is a grey card (ITU-R BT.2408). sRGB's red in P3 is from CSS.
@pytest.mark.parametrize(
    ("primaries", "transfer", "stored", "shown"),
    [
        (9, 16, (97, 97, 97), (100, 100, 100)),
        (9, 16, (148, 148, 148), (250, 250, 250)),
        (9, 18, (97, 97, 97), (118, 118, 118)),
        (9, 18, (191, 191, 191), (250, 250, 250)),
        (12, 13, (234, 51, 35), (255, 0, 0)),
    ],
)
@pytest.mark.parametrize("name", ["coded.png", "coded.avif"])
def test_hdr_and_wide_colours_that_are_declared_without_a_profile(name, primaries, transfer, stored, shown):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([primaries, transfer, 0, 1]))
    Image.new("RGB", (16, 16), stored).save(name, pnginfo=chunks, quality=100)
    before, box, after = Path(name).read_bytes().partition(b"colrnclx")
    if box:
        Path(name).write_bytes(before + box + struct.pack(">HH", primaries, transfer) + after[4:])
    assert read_picture(Path(name)).getpixel((8, 8)) == pytest.approx(shown, abs=8)


@pytest.mark.parametrize("name", ["full.jpg", "full.png", "full.tif"])
def test_a_write_that_the_disk_cuts_short_is_an_error_and_leaves_no_file(name):
    picture, usual = Image.open(assets.PHOTOS["cat"]).resize((90, 60)), resource.getrlimit(resource.RLIMIT_FSIZE)
    write_picture(Path(name), picture)
    resource.setrlimit(resource.RLIMIT_FSIZE, (Path(name).stat().st_size - 10, usual[1]))
    Path(name).unlink()
    try:
        with pytest.raises(InputError, match="cannot write here"):
            write_picture(Path(name), picture)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not list(Path().iterdir())

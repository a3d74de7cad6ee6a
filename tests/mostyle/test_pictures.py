import csv
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import assets
from core.app.errors import InputError
from mostyle.io.pictures import read_picture


def error(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b.convert("RGB"), float)).mean()


def test_one_picture_saved_in_28_ways(shared):
    folder = shared / "image_files/same_picture"
    rows = list(csv.DictReader((folder / "expected.tsv").read_text().splitlines(), delimiter="\t"))
    errors = {
        row["file"]: error(read_picture(folder / row["file"]), Image.open(folder / row["reference"])) for row in rows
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


def test_sixteen_bit_grey_is_scaled_and_clear_parts_are_white():
    Image.fromarray(np.full((4, 4), 0x8080, np.uint16)).save("deep.png")
    Image.new("RGBA", (4, 4)).save("clear.png")
    assert read_picture(Path("deep.png")).getpixel((0, 0)) == (128, 128, 128)
    assert read_picture(Path("clear.png")).getpixel((0, 0)) == (255, 255, 255)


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
    assert read_picture(Path("wide.jpg")).size == (8192, 273)
    monkeypatch.setattr("core.app.memory.free_memory", lambda device: 1e6)
    assert read_picture(Path("wide.jpg"), most=240).size == (240, 8)
    with pytest.raises(InputError, match=r"Reading wide\.jpg would need"):
        read_picture(Path("wide.jpg"))

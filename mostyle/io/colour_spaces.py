"""From the colours that a file declares to 8-bit sRGB."""

import io
import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageCms, ImageFile, ImageFilter

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))

_HEADER_BYTES = 2**16
_CODES_IN_HEADER = {"AVIF": (rb"colrnclx(.{4})", ">HH"), "PNG": (rb"\0\0\0\x04cICP(.{2})", ">BB")}
_TABLE_STEPS = 65
_KNEE = 0.8  # of white. HDR's brighter light is rolled off from here, where it would otherwise be clipped.


class CodedSpace(NamedTuple):
    """The numbers of ITU-T H.273, which HEIF, AVIF and PNG may give in place of a profile."""

    primaries: int
    transfer: int


def _from_pq(signal: np.ndarray) -> np.ndarray:
    """SMPTE ST 2084, with white at 203 nits as in ITU-R BT.2408."""
    root = signal ** (32 / 2523)
    return ((root - 3424 / 4096).clip(min=0) / (2413 / 128 - 2392 / 128 * root)) ** (16384 / 2610) * 10000 / 203


def _from_hlg(signal: np.ndarray) -> np.ndarray:
    """ITU-R BT.2100, with white at a signal of three quarters."""
    high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, high) / 0.265


def _from_srgb(signal: np.ndarray) -> np.ndarray:
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


_HDR_CURVES: dict[int, Callable[[np.ndarray], np.ndarray]] = {16: _from_pq, 18: _from_hlg}
_WIDE_PRIMARIES = {  # linear light to sRGB's, from BT.2020 and from Display P3
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],
}


def coded_space(opened: Image.Image, path: Path) -> CodedSpace | None:
    """Only if it is far from sRGB, and the file has no profile. Pillow does not pass these numbers on."""
    if opened.info.get("icc_profile"):
        return None
    space = CodedSpace(1, 13)
    if codes := opened.info.get("nclx_profile"):
        space = CodedSpace(codes["color_primaries"], codes["transfer_characteristics"])
    elif opened.format in _CODES_IN_HEADER:
        pattern, layout = _CODES_IN_HEADER[opened.format]
        with path.open("rb") as file:
            if found := re.search(pattern, file.read(_HEADER_BYTES), re.DOTALL):
                space = CodedSpace(*struct.unpack(layout, found[1]))
    return space if space.primaries in _WIDE_PRIMARIES or space.transfer in _HDR_CURVES else None


def to_srgb(picture: Image.Image, space: CodedSpace | None) -> Image.Image:
    """RGB; or RGBA if it has clear parts, and then without the colours that they hid."""
    profile = picture.info.get("icc_profile")
    if picture.mode.startswith(("I", "F")):
        values = np.asarray(picture, np.float32)
        white = next(top for top in (1, 255, 65535, np.inf) if not values.max() > top) if picture.mode == "F" else 65535
        picture = Image.fromarray(np.nan_to_num(values * 255 / white).clip(0, 255).round().astype(np.uint8))
    alpha = picture.convert("RGBA").getchannel("A") if picture.has_transparency_data else None
    mode = {"CMYK": "CMYK", "1": "L", "L": "L", "LA": "L"}.get(picture.mode, "RGB")
    if alpha or picture.mode != mode:
        picture = (picture.convert("RGBA") if alpha else picture).convert(mode)
    if profile:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        # Editors often leave the old profile in a file that they turned grey or RGB; viewers ignore it.
        if source.profile.xcolor_space.strip() == {"L": "GRAY"}.get(mode, mode):
            picture = (
                ImageCms.profileToProfile(picture, source, SRGB, outputMode="RGB", inPlace=mode == "RGB") or picture
            )
    if picture.mode != "RGB":
        picture = picture.convert("RGB")
    if space:
        picture = picture.filter(_table(space))
    if alpha and alpha.getextrema()[0] != 255:
        picture.paste(0, mask=alpha.point([255] + [0] * 255))
        picture.putalpha(alpha)
    picture = (
        picture.copy() if isinstance(picture, ImageFile.ImageFile) else picture
    )  # a file would reload its metadata
    picture.info = {}
    return picture


def _table(space: CodedSpace) -> ImageFilter.Color3DLUT:
    signal = np.moveaxis(np.indices([_TABLE_STEPS] * 3)[::-1], 0, -1) / (_TABLE_STEPS - 1)
    light = _HDR_CURVES.get(space.transfer, _from_srgb)(signal)
    light = (light @ np.transpose(_WIDE_PRIMARIES.get(space.primaries, np.eye(3)))).clip(min=0)
    if space.transfer in _HDR_CURVES:
        light = light.clip(max=_KNEE) + (1 - _KNEE) * np.tanh((light - _KNEE).clip(min=0) / (1 - _KNEE))
    encoded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(_TABLE_STEPS, encoded.astype(np.float32))

"""The proof sheet: the print as it will be cropped, and some of its patches pixel for pixel."""

from collections.abc import Sequence

from PIL import Image, ImageDraw

from mostyle.views.sheet import font, grid


def proof_sheet(
    overview: Image.Image,
    patches: Sequence[Image.Image],
    places: Sequence[tuple[int, int]],
    size: tuple[int, int],
    dpi: int,
) -> Image.Image:
    """`places` are the patches' left and top in a print of this width and height."""
    overview = overview.copy()
    pen = ImageDraw.Draw(overview)
    scale = overview.width / size[0]
    centimetres = " x ".join(f"{side / dpi * 2.54:.3g}" for side in size)
    captions = [f"{centimetres} cm at {dpi} dpi: {size[0]} x {size[1]} pixels"]
    for letter, patch, (left, top) in zip("ABCDEFGH", patches, places, strict=False):
        frame = [scale * edge for edge in (left, top, left + patch.width, top + patch.height)]
        pen.rectangle(frame, outline="black", width=3)
        pen.rectangle(frame, outline="white")
        pen.text((frame[0] + 5, frame[1] + 3), letter, "white", font(15), stroke_width=2, stroke_fill="black")
        captions.append(f"{letter}  at 100%, {left} from the left and {top} from the top")
    return grid([overview, *patches], captions, most_columns=3)

"""Makes the docs' pictures from the bundled samples: python benchmarks/gallery.py docs/images [WORK_FOLDER]"""

import re
import sys
import tempfile
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFilter

import assets
import mostyle
from mostyle.views.sheet import contact_sheet

target = Path(sys.argv[1])
cat, coffee = assets.PHOTOS["cat"], assets.PHOTOS["coffee"]
starry, glass = assets.STYLES["starry_night"], assets.STYLES["stained_glass"]


def draw_first_loop() -> None:
    """What the first snippet of docs/core.md learns."""
    loop: dict = {}
    exec(
        re.findall(r"```python\n(.*?)```", Path(__file__).parents[1].joinpath("docs/core.md").read_text(), re.S)[0],
        loop,
    )
    figure = Figure((9, 3.4), layout="constrained")
    curves, front = figure.subplots(1, 2, width_ratios=[2, 1])
    curves.plot(loop["x"], loop["targets"], color="0.85", linewidth=7)
    curves.plot(loop["x"], loop["model"](loop["x"]).detach())
    curves.set(xlabel="x", title="Five outputs; cos x and sin x are grey")
    for first, second in loop["losses"].detach().mean(0):
        front.plot(first, second, "o")
    front.set(xlabel="squared error to cos x", ylabel="squared error to sin x", title="Their mean losses")
    figure.savefig(target / "first_loop.png")


draw_first_loop()
with tempfile.TemporaryDirectory() as scratch:
    work = Path(sys.argv[2] if len(sys.argv) > 2 else scratch)
    ramp = mostyle.stylise(cat, starry, output=work / "ramp")
    Image.open(ramp.sheet).save(target / "sheet.jpg", quality=88)
    blends = mostyle.stylise(coffee, [starry, glass], size=384, output=work / "blends")
    Image.open(blends.sheet).save(target / "two_styles.jpg", quality=88)
    Image.open(blends.folder / "front.png").save(target / "front.jpg", quality=88)

    cup = Image.new("L", (600, 400))
    ImageDraw.Draw(cup).ellipse((160, 5, 425, 310), 255)
    cup.filter(ImageFilter.GaussianBlur(8)).save(work / "cup.png")
    options = {
        "no option": {},
        "--keep-colours": {"keep_colours": True},
        "--stroke-size 0.5": {"stroke_size": 0.5},
        "--stroke-size 2": {"stroke_size": 2},
        "--protect cup.png": {"protect": work / "cup.png"},
        "--confine 1 cup.png": {"confine": {1: work / "cup.png"}},
    }
    runs = [
        mostyle.stylise(coffee, starry, p=1, size=384, output=work / str(k), **one)
        for k, one in enumerate(options.values())
    ]
    contact_sheet([Image.open(run.images[0]) for run in runs], list(options)).save(target / "options.jpg", quality=88)

    more = mostyle.between(ramp, 2, 4, p=2, output=work / "between")
    row = [ramp.images[1], *more.images, ramp.images[3]]
    contact_sheet([Image.open(path) for path in row], ["2", "between", "between", "4"]).save(
        target / "between.jpg", quality=88
    )

    large = Image.open(mostyle.finish(ramp, 4, size="30x20cm"))
    plain = Image.open(ramp.images[3]).resize(large.size, Image.Resampling.LANCZOS)
    crops = [one.crop((1150, 640, 1662, 1020)) for one in (plain, large)]
    contact_sheet(crops, ["Image 4, merely enlarged", "mostyle finish"]).save(target / "finish.jpg", quality=88)
    Image.open(mostyle.finish(ramp, 4, size="40x40cm", proof=True)).save(target / "proof.jpg", quality=85)
    mostyle.preview(coffee, output=work / "preview.png")
    Image.open(work / "preview.png").save(target / "preview.jpg", quality=88)

    eyes = Image.new("L", (451, 300))
    ImageDraw.Draw(eyes).ellipse((115, 70, 365, 275), 255)
    eyes.save(work / "face.png")
    adjustments = {
        "--region face.png 2": {"region": (work / "face.png", 2)},
        "--colours 0.5": {"colours": 0.5},
        "--colours 0": {"colours": 0},
        "--variations 2": {"variations": 2},
    }
    shown = [(ramp.images[3], "Image 4")]
    for caption, one in adjustments.items():
        shown += [(path, caption) for path in mostyle.adjust(ramp, 4, **one).images]
    sheet = contact_sheet([Image.open(path) for path, _ in shown], [caption for _, caption in shown])
    sheet.save(target / "adjust.jpg", quality=85)
    Image.open(mostyle.like(cat.parent, ramp, 3, output=work / "series").sheet).save(target / "series.jpg", quality=88)

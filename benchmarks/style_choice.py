"""What follows the choice of an image, as whole commands at the default settings, beside the set that it came from.

python benchmarks/style_choice.py PHOTO PAINTING PAINTINGS_FOLDER [--prints 60x40cm ...] [--keep FOLDER]
"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from measure import command, header, row
from PIL import Image

SERIES = 10

parser = argparse.ArgumentParser(description=__doc__)
for name in ("photo", "painting", "paintings"):
    parser.add_argument(name, type=lambda text: Path(text).resolve())
parser.add_argument("--prints", nargs="*", default=[])
parser.add_argument("--keep", type=Path, help="a folder for the results")
chosen = parser.parse_args()

print("ONEDNN_MAX_CPU_ISA:", os.environ.get("ONEDNN_MAX_CPU_ISA", "unset"))
header("command", "seconds", "peak GB", "seconds an image", "of a set's time")
with tempfile.TemporaryDirectory() as scratch:
    folder = Path(chosen.keep or scratch)
    (folder / "photos").mkdir(parents=True)
    for number in range(SERIES):
        shutil.copyfile(chosen.photo, folder / "photos" / f"{number}{chosen.photo.suffix}")
    whole = command(sys.executable, "-m", "mostyle", chosen.photo, "--styles", chosen.painting, "-o", folder / "run")
    row("a set", *whole, whole.seconds / 5, 1.0)
    Image.radial_gradient("L").resize(Image.open(folder / "run/1.png").size).save(folder / "mask.png")

    jobs = {
        "adjust --region": (1, "adjust", "run", 4, "--region", "mask.png", 1),
        "adjust --colours": (1, "adjust", "run", 4, "--colours", 0.5),
        "adjust --variations 1": (1, "adjust", "run", 4, "--variations", 1),
        "adjust --variations 3": (3, "adjust", "run", 4, "--variations", 3),
        "--like, one photo": (1, chosen.photo, "--like", "run", 4),
        f"--like, {SERIES} photos": (SERIES, "photos", "--like", "run", 4),
        "preview": (len(list(chosen.paintings.iterdir())), "preview", chosen.photo, chosen.paintings),
    }
    for size in chosen.prints:
        jobs[f"finish --size {size} --proof"] = (1, "finish", "run", 4, "--size", size, "--proof")
        jobs[f"finish --size {size}"] = (1, "finish", "run", 4, "--size", size)
    for name, (images, *words) in jobs.items():
        found = command(sys.executable, "-m", "mostyle", *words, folder=folder)
        row(name, *found, found.seconds / images, found.seconds / whole.seconds)

"""Gathers the photographs that the thin network is trained on. README.md says where they come from.

python -m assets.thin_network.collect BACKGROUNDS_FOLDER NEW_FOLDER
"""

import sys
from pathlib import Path

import skimage
from PIL import Image, ImageOps

SHORT_SIDE = 900  # the largest size at which crops are cut
SAMPLES = ("brick", "camera", "coins", "grass", "gravel", "ihc", "motorcycle_left", "rocket", "text")

backgrounds, target = map(Path, sys.argv[1:])
paths = [
    *backgrounds.glob("*.jpg"),
    *backgrounds.glob("mate/nature/*.jpg"),
    backgrounds / "mate/abstract/Elephants.jpg",
]
paths += [path for path in Path(skimage.__file__).with_name("data").iterdir() if path.stem in SAMPLES]
target.mkdir()
for path in paths:
    picture = Image.open(path).convert("RGB")
    if min(picture.size) > SHORT_SIDE:
        picture = ImageOps.cover(picture, (SHORT_SIDE, SHORT_SIDE), Image.Resampling.LANCZOS)
    picture.save(target / f"{path.stem}.jpg", quality=95)

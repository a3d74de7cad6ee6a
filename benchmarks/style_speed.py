"""The whole mostyle command, beside another checkout of the project in the same sitting.

python benchmarks/style_speed.py PHOTO STYLE [STYLE ...] [--qualities draft standard best] [--against FOLDER] [--busy]

The first look is the time until sheet.png exists. --busy adds a run while another program keeps one core busy.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import command, header, row

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photo", type=lambda name: Path(name).resolve())
parser.add_argument("styles", type=lambda name: Path(name).resolve(), nargs="+")
parser.add_argument("--qualities", nargs="+", default=["standard"])
parser.add_argument("--against", type=Path, help="a folder that holds another version's packages")
parser.add_argument("--busy", action="store_true")
parser.add_argument("--device", default="cpu")
chosen = parser.parse_args()


def timed(checkout: Path, quality: str) -> tuple[float, float, float]:
    """Seconds to the first look and to the end, and the peak memory."""
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as pool:
        folder = Path(scratch, "run")
        words = [chosen.photo, "--styles", *chosen.styles, "--quality", quality, "--device", chosen.device]
        start = time.perf_counter()
        running = pool.submit(command, sys.executable, "-m", "mostyle", *words, "-o", folder, folder=checkout)
        while not (folder / "sheet.png").exists() and not running.done():
            time.sleep(0.05)
        return time.perf_counter() - start, *running.result()


def timed_beside_a_busy_core(checkout: Path, quality: str) -> float:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            return timed(checkout, quality)[1]
        finally:
            other.kill()


print("ONEDNN_MAX_CPU_ISA:", os.environ.get("ONEDNN_MAX_CPU_ISA", "unset"))
header("version", "quality", "first look, s", "seconds", "peak GB", "with a busy core, s")
for quality in chosen.qualities:
    for name, checkout in {"this": Path(__file__).parents[1], "other": chosen.against}.items():
        if checkout:
            alone = timed(checkout, quality)
            row(name, quality, *alone, timed_beside_a_busy_core(checkout, quality) if chosen.busy else "")

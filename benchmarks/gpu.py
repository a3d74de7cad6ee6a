"""Checks a device's results against the CPU's, and prints every GPU figure. It needs no network and no installation.

python benchmarks/gpu.py [core] [mostyle] [moseg] [--device cuda] [--quick]

A part whose dependencies are missing is skipped. The exit status is 1 if a check or a part fails.
"""

import argparse
import logging
import sys
import tempfile
import time
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from measure import header, row, seconds

import core
from core.app.device import choose_device


class Bench:
    def __init__(self, device: torch.device, quick: bool) -> None:
        self.device = device
        self.name = str(device)
        self.quick = quick
        self.failures = 0

    def check(self, what: str, difference: float, limit: float) -> None:
        agrees = difference <= limit
        self.failures += not agrees
        row(what, f"{difference:.1e} from the CPU's", f"at most {limit:g}: {'agrees' if agrees else 'FAILED'}")

    def wait(self) -> None:
        if self.device.type != "cpu":
            torch.accelerator.synchronize()

    def milliseconds(self, work: Callable[[], object], calls: int = 1) -> str:
        def waited() -> None:
            for _ in range(calls):
                work()
            self.wait()

        return f"{1e3 * seconds(waited, 0.02 if self.quick else 0.5) / calls:.3g} ms"

    def timed(self, what: str, work: Callable[[], object], target: str = "") -> None:
        """Once, with its peak memory."""
        is_cuda = self.device.type == "cuda"
        if is_cuda:
            torch.cuda.reset_peak_memory_stats()
        start = time.perf_counter()
        work()
        self.wait()
        peak = f", {torch.cuda.max_memory_allocated() / 1e9:.2f} GB" if is_cuda else ""
        row(what, f"{time.perf_counter() - start:.3g} s{peak}", target)


def core_part(bench: Bench) -> None:
    for shape in [(200, 5, 2), (200, 5, 3), (50, 12, 4), (1, 16, 9)]:
        losses = torch.rand(shape)
        moved = losses.to(bench.device)
        difference = (core.hv_weights(moved, 20).cpu() - core.hv_weights(losses, 20)).abs().max().item()
        bench.check(f"hv_weights {shape}", difference, 1e-4)
        row(f"hv_weights {shape}", bench.milliseconds(lambda moved=moved: core.hv_weights(moved, 20)), "")

    points = torch.randn(8, 5, 1, 3)

    def weights(method: str, device: torch.device | str) -> torch.Tensor:
        own = points.to(device, copy=True).requires_grad_()
        losses = (own - torch.eye(3, device=device)).square().sum(-1)
        return core.make_weighting(method, reference=20).weights(losses, [own]).cpu()

    for method in core.METHODS:
        bench.check(method, (weights(method, bench.device) - weights(method, "cpu")).abs().max().item(), 1e-3)

    if bench.device.type == "cuda":
        losses = torch.rand(200, 5, 3, device=bench.device)
        for what, function in {"": core.hv_weights, "compiled, ": torch.compile(core.hv_weights)}.items():
            replay, result = _captured(lambda function=function: function(losses, 20))
            losses.copy_(torch.rand_like(losses))
            replay()
            name = f"hv_weights (200, 5, 3), {what}as a CUDA graph"
            bench.check(name, (result.cpu() - core.hv_weights(losses.cpu(), 20)).abs().max().item(), 1e-4)
            row(name, bench.milliseconds(replay, calls=100), "0.1 ms")


def _captured(work: Callable[[], torch.Tensor]) -> tuple[Callable[[], None], torch.Tensor]:
    """Capturing fails if the host reads any value."""
    for _ in range(3):
        work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()
    return graph.replay, result


def mostyle_part(bench: Bench) -> None:
    import numpy as np
    from PIL import Image

    import mostyle
    from mostyle.bundled import PHOTOS
    from mostyle.commands.resources import load_networks
    from mostyle.engine.roles import assign_mixes
    from mostyle.engine.state import first_state
    from mostyle.runs.sets import SetJob

    photo = PHOTOS["coffee"]
    cpus, own = (mostyle.stylise(photo, "starry_night", size=64, device=name) for name in ("cpu", bench.name))
    distances = [np.array([result.distances for result in run.results]) for run in (cpus, own)]
    bench.check("a small set's distances", np.abs(np.subtract(*distances)).max(), 0.1)
    prints = [
        mostyle.finish(cpus, 3, size=300, device=name, output=f"{k}.png") for k, name in enumerate(["cpu", bench.name])
    ]
    pixels = [np.asarray(Image.open(path), float) for path in prints]
    bench.check("a small print, in 255ths", np.abs(np.subtract(*pixels)).mean(), 1)

    size, paper = (64, "4x3cm") if bench.quick else (512, "60x40cm")
    bench.timed(
        f"a {size} px set", lambda: mostyle.stylise(photo, "starry_night", size=size, device=bench.name, output="set")
    )
    run = mostyle.open_run("set")
    job = SetJob(run, run.sources(), load_networks("standard", None, bench.name), lambda event: None)
    start = first_state(job.pyramid, job.stages, assign_mixes(run.settings.p, 1, styles_only=False))
    bench.timed("its optimisation alone", lambda: deque(job.optimiser.run(start), 0), "0.5 s")
    for form in ("tif", "png"):
        bench.timed(
            f"a print of {paper}, as {form}",
            lambda form=form: mostyle.finish(run, 3, size=paper, format=form, device=bench.name),
            "10 s",
        )


def moseg_part(bench: Bench) -> None:
    import numpy as np
    from synthetic import write_ball

    import moseg
    from moseg.io.spreadsheet import write_table

    steps = 4 if bench.quick else 300
    for shape in [(32, 32, 1), (24, 24, 24)] if bench.quick else [(512, 512, 1), (160, 160, 160)]:
        size = " x ".join(map(str, shape))
        rows = [[f"c{k}", *write_ball(Path(), f"{size} {k}", shape, [8, 10])] for k in range(6)]
        write_table(Path("cases.csv"), ["case", "image", "a", "b"], rows)
        run = moseg.train("cases.csv", steps=steps, device=bench.name)
        history = run.histories[0]
        row(f"training on {size}: {run.plan.describe()}", f"{1e3 * history['seconds'] / steps:.3g} ms a step", "")
        row("of that, waiting for data", f"{history['seconds_waiting_for_data'] / history['seconds']:.1%}", "5%")

        models = [moseg.Model(run, name, insist=True) for name in ("cpu", bench.name)]
        scan = models[0].read(rows[0][1])
        cpus, own = (model(scan).probability() for model in models)
        bench.check("its probabilities", float(np.abs(cpus - own).max()), 0.05)
        bench.timed("predicting one such scan", lambda model=models[1], scan=scan: model(scan).masks())


def main() -> None:
    parts = {"core": core_part, "mostyle": mostyle_part, "moseg": moseg_part}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--quick", action="store_true", help="tiny inputs: this checks the results, and the script")
    chosen = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("mo").setLevel(logging.INFO)
    bench = Bench(choose_device(chosen.device), chosen.quick)
    logging.getLogger("mo").setLevel(logging.WARNING)
    torch.manual_seed(0)

    for name in chosen.parts:
        header(f"{name} on {bench.name}, torch {torch.__version__}", "measured", "the limit, or the aim on an H100")
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            try:
                parts[name](bench)
            except ModuleNotFoundError as error:
                row("the rest", "skipped", f"needs {error.name}")
            except Exception:  # time on a GPU is scarce, so the other parts go on
                traceback.print_exc()
                bench.failures += 1
    sys.exit(bench.failures > 0)


if __name__ == "__main__":
    main()

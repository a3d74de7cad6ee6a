"""Timing, peak memory and table printing for the benchmarks."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from statistics import median

import psutil


def seconds(work: Callable[[], object], budget: float = 0.5) -> float:
    """The median time of as many calls as fit the budget. The first call counts only if it fills the budget."""
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:] or times)


def command(*words: object) -> tuple[float, float]:
    """Wall seconds and peak resident gigabytes of a whole command."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([str(word) for word in words], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(map(str, words))}")
    return time.perf_counter() - start, peak / 1e9


def header(*names: str) -> None:
    print()
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(
            f"{cell:.3g}"
            if isinstance(cell, float) and cell < 999
            else f"{cell:,.0f}"
            if isinstance(cell, float)
            else str(cell)
            for cell in cells
        ),
        "|",
        flush=True,
    )


if __name__ == "__main__":
    header("seconds", "peak GB")
    row(*command(*sys.argv[1:]))

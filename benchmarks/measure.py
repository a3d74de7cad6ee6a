"""Timing, peak memory and table printing for the benchmarks."""

import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

_CALL = """
import pickle, sys, time
app, name, arguments, options = pickle.load(sys.stdin.buffer)
function, start = getattr(__import__(app), name), time.perf_counter()
function(*arguments, **options)
print(time.perf_counter() - start)
"""


@dataclass
class Measured:
    seconds: float = 0.0
    gigabytes: float = 0.0  # the peak resident

    def __iter__(self) -> Iterator[float]:
        return iter((self.seconds, self.gigabytes))

    def __str__(self) -> str:
        digits = (self.seconds < 1) + (self.seconds < 20)
        memory = f", {self.gigabytes:.1f} GB" if self.gigabytes else ""
        return f"{self.seconds:.{digits}f} s{memory}"


def seconds(work: Callable[[], object], budget: float = 0.5) -> float:
    """The median time of as many calls as fit the budget. The first call counts only if it fills the budget."""
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:] or times)


@contextmanager
def measured(pid: int) -> Iterator[Measured]:
    """The block's wall time and that process's peak memory, filled in when the block ends."""
    import psutil  # gpu.py must start with torch alone

    found = Measured()
    over = threading.Event()
    process = psutil.Process(pid)
    start = time.perf_counter()

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            while not over.wait(0.02):
                found.gigabytes = max(found.gigabytes, process.memory_info().rss / 1e9)

    threading.Thread(target=watch, daemon=True).start()
    yield found
    over.set()
    found.seconds = time.perf_counter() - start


def _run(words: list[str], folder: Path | None, given: bytes = b"") -> tuple[Measured, bytes]:
    with (
        subprocess.Popen(words, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
        measured(process.pid) as found,
    ):
        printed = process.communicate(given)[0]
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(words)}")
    return found, printed


def command(*words: object, folder: Path | None = None) -> Measured:
    """A whole command."""
    return _run([str(word) for word in words], folder)[0]


def call(app: str, name: str, arguments: list[object], options: dict[str, object], folder: Path) -> Measured:
    """The first call of a function in a new interpreter, without the time of its import."""
    found, printed = _run([sys.executable, "-c", _CALL], folder, pickle.dumps((app, name, arguments, options)))
    return Measured(float(printed), found.gigabytes)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|" + "---|" * len(names))


def row(*cells: object) -> None:
    print("|", " | ".join(map(_shown, cells)), "|", flush=True)


def _shown(cell: object) -> str:
    return format(cell, ".3g" if cell < 999 else ",.0f") if isinstance(cell, float) else str(cell)


if __name__ == "__main__":
    header("seconds", "peak GB")
    row(*command(*sys.argv[1:]))

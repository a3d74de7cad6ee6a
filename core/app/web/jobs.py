"""Long work behind a page. It runs in a thread, belongs to a visitor and not to a tab, and can be stopped."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import Any

from PIL.Image import Image

from core.app.device import choose_device, is_cpu_or_cuda
from core.app.errors import InputError, out_of_memory
from core.app.progress import Listener, Progress

UNEXPECTED = "Something went wrong that should not have. Your earlier work is kept; the terminal has the details."
_REDRAW = 3.0  # seconds between pictures; drawing takes cores from the work
_workers = ThreadPoolExecutor(2)
_ENDING = Event()

Publish = Callable[[list[Image]], list[str]]  # gives pictures addresses that the page can show


class Job:
    """Once it is over, it has a `result`, or it was `stopped`, or it has an `error`."""

    def __init__(self, work: Callable[[Listener], Any], publish: Publish | None = None) -> None:
        self.latest = Progress("Waiting for a turn")
        self.notices: list[str] = []
        self.folder: Path | None = None
        self.pictures: list[str] = []  # the addresses of the latest
        self.result: Any = None
        self.error: InputError | None = None
        self.stopped = False
        self._publish = publish
        self._drawn_at = -_REDRAW
        self._stop = Event()
        self.future: Future[None] = _workers.submit(self._run, work)

    @property
    def is_stopping(self) -> bool:
        return self._stop.is_set()

    def stop(self) -> None:
        self._stop.set()
        if self.future.cancel():
            self.stopped = True

    def _listen(self, event: Progress) -> None:
        self.folder = event.folder or self.folder
        if event.notice:
            self.notices.append(event.message)
        else:
            self.latest = event
        if self._stop.is_set() or _ENDING.is_set():
            raise KeyboardInterrupt
        if event.pictures and self._publish and time.monotonic() > self._drawn_at + _REDRAW:
            self.pictures = self._publish(event.pictures())
            self._drawn_at = time.monotonic()

    def _run(self, work: Callable[[Listener], Any]) -> None:
        try:
            self._listen(Progress("Getting ready"))
            self.result = work(self._listen)
        except KeyboardInterrupt:
            self.stopped = True
        except InputError as error:
            self.error = error
        except Exception as error:
            logging.getLogger(__name__).exception("A job failed")
            self.error = out_of_memory(error) or InputError(UNEXPECTED)


def use_device(name: str) -> None:
    """Before the first job. Two run at once, unless the device can be used by only one thread."""
    global _workers
    if not is_cpu_or_cuda(choose_device(name)):
        _workers = ThreadPoolExecutor(1)


def on_worker(work: Callable[[], object]) -> None:
    """Each thread that computes gets OpenMP threads of its own, and with more of those than cores all run slower."""
    _workers.submit(work).result()


def stop_all() -> None:
    """Stop every job, and wait until each has saved its work."""
    _ENDING.set()
    _workers.shutdown(cancel_futures=True)

"""Long work behind a page: it runs in a thread, shows its progress, and can be stopped."""

import html
import os
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any, Generic, TypeVar

import gradio as gr

from core.app.errors import InputError
from core.app.progress import Listener, Progress

T = TypeVar("T")
_REDRAW = 4.0  # seconds between pictures; drawing takes cores from the work
_WORKERS = ThreadPoolExecutor(2)
_STOPS: dict[str | None, Event] = {}  # by browser tab
# For the events that start a job. Each shows its own progress.
LONG: dict[str, Any] = {"concurrency_id": "jobs", "concurrency_limit": 6, "show_progress": "hidden"}


class Job(Generic[T]):
    """Iterating gives the latest progress, its detail made. Then there is a `result`, or a `failure` to show."""

    def __init__(self, work: Callable[[Listener], T], request: gr.Request) -> None:
        self.work, self.tab, self.stop = work, request.session_hash, Event()
        self.latest, self.detail = Progress("Waiting for a turn"), None
        self.notices: list[str] = []
        self.folder: Path | None = None
        self.result: T | None = None
        self.failure, self._drawn = "", -_REDRAW

    def _listen(self, event: Progress) -> None:
        self.folder = event.folder or self.folder
        if event.notice:
            self.notices.append(event.message)
        else:
            self.latest = event
        if event.detail and time.monotonic() > self._drawn + _REDRAW:
            self.detail, self._drawn = event.detail(), time.monotonic()
        if self.stop.is_set():
            raise KeyboardInterrupt

    def _run(self) -> T:
        self._listen(Progress("Getting ready"))
        return self.work(self._listen)

    def __iter__(self) -> Iterator[Progress]:
        if _STOPS.setdefault(self.tab, self.stop) is not self.stop:
            raise gr.Error("Wait for the work in this tab to end, or stop it.", print_exception=False)
        future = _WORKERS.submit(self._run)
        try:
            while not future.done() and not (self.stop.is_set() and future.cancel()):
                detail, self.detail = self.detail, None
                yield replace(self.latest, detail=detail)
                wait([future], 1.5)
            if future.cancelled():
                raise KeyboardInterrupt
            self.result = future.result()
        except KeyboardInterrupt:
            self.failure = note("Stopped. What was done so far is kept.")
        except InputError as error:
            self.failure = note(error, "problem")
        finally:
            self.stop.set()  # also when the tab has closed
            del _STOPS[self.tab]


def on_worker(work: Callable[[], object]) -> None:
    """Each thread that computes gets OpenMP threads of its own, and with more of those than cores all run slower."""
    _WORKERS.submit(work).result()


def stop_job(request: gr.Request) -> None:
    if stop := _STOPS.get(request.session_hash):
        stop.set()


def stop_all() -> None:
    """Stop every job, and wait until each has saved its work."""
    for stop in list(_STOPS.values()):
        stop.set()
    _WORKERS.shutdown(cancel_futures=True)


def note(text: object, kind: str = "") -> str:
    """Text as HTML, with uploads called by their own names."""
    short = re.sub(re.escape(os.environ["GRADIO_TEMP_DIR"]) + r"[/\\]\w+[/\\]?", "", str(text))
    return f'<div class="note {kind}" role="status">{html.escape(short)}</div>'


def bar(event: Progress) -> str:
    return (
        note(", ".join(filter(None, [event.message, event.time_left])))
        + f'<progress value="{event.fraction:.3f}"></progress>'
    )

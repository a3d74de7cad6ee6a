"""A page, served and opened in Chromium."""

import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from measure import Measured, measured
from playwright.sync_api import Locator, Page, expect, sync_playwright

expect.set_options(timeout=600_000)
# Resolves when the picture has changed, with the milliseconds since the slider moved.
_SLIDE = """value => new Promise(done => {
    const slider = document.querySelector('[name=position]'), start = performance.now()
    new MutationObserver(() => done(performance.now() - start))
        .observe(document.querySelector('#caption'), {characterData: true, childList: true, subtree: true})
    slider.value = value
    slider.dispatchEvent(new Event('input', {bubbles: true}))
})"""


@dataclass
class Visit:
    page: Page
    server: int  # its process ID
    start_seconds: float

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    @contextmanager
    def timed(self) -> Iterator[Measured]:
        """The memory is the server's."""
        with measured(self.server) as found:
            yield found

    def until(self, selector: str, text: str) -> None:
        """Unlike `expect`, which may sleep a second between looks, this looks twenty times a second."""
        test = "([selector, text]) => document.querySelector(selector)?.textContent.includes(text)"
        self.page.wait_for_function(test, arg=[selector, text], polling=50)

    def done(self) -> None:
        """Until the page has its reply and all work has ended."""
        self.page.wait_for_function(
            "!!document.querySelector('#page:not([aria-busy]):not(:has(progress)) main')", polling=20
        )
        if problems := self.page.locator("#page .problem").all_inner_texts():
            raise SystemExit(f"failed: {problems}")

    def clicked(self, name: str) -> Measured:
        """From a click to the end of what it began."""
        with self.timed() as found:
            self.button(name).click()
            self.done()
        return found

    def uploaded(self, label: str, files: Path | list[Path]) -> Measured:
        with self.timed() as found:
            with self.page.expect_response(lambda reply: "component_server" in reply.url):
                self.page.get_by_label(label).set_input_files(files)
            self.done()
        return found

    def downloaded(self, name: str) -> Measured:
        with self.timed() as found, self.page.expect_download():
            self.button(name).click()
        return found

    def slider_seconds(self) -> float:
        """From a move of moseg's slider to the new contour."""
        self.page.wait_for_timeout(1000)
        return median(self.page.evaluate(_SLIDE, k / 10) for k in (1, 9, 2, 8, 3, 7, 6)) / 1e3


@contextmanager
def opened(app: str, *arguments: object) -> Iterator[Visit]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as runs, sync_playwright() as driver:
        words = [sys.executable, "-m", app, "ui", *map(str, arguments), "--port", str(port), "-o", runs]
        start = time.perf_counter()
        with subprocess.Popen(words, stdout=subprocess.PIPE) as server:
            try:
                server.stdout.readline()
                seconds = time.perf_counter() - start
                browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
                page = browser.new_page(viewport={"width": 1280, "height": 800})
                page.set_default_timeout(600_000)
                page.goto(f"http://127.0.0.1:{port}")
                yield Visit(page, server.pid, seconds)
                browser.close()
            finally:
                server.terminate()

"""Times both pages in Chromium, and takes their pictures.

python benchmarks/pages.py MOSEG_DEMO_RUN PICTURE_FOLDER
"""

import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from measure import command, header, row
from playwright.sync_api import Page, expect, sync_playwright

run, pictures = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
expect.set_options(timeout=120_000)
# Resolves when the picture has changed, with the milliseconds since the slider moved.
SLIDE = """value => new Promise(done => {
    const slider = document.querySelector('#position input[type=range]'), start = performance.now()
    new MutationObserver(() => done(performance.now() - start))
        .observe(document.querySelector('#view .prose'), {characterData: true, childList: true, subtree: true})
    slider.value = value
    slider.dispatchEvent(new Event('input', {bubbles: true}))
})"""


@contextmanager
def opened(app: str, *arguments: object) -> Iterator[Page]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [sys.executable, "-m", app, "ui", *map(str, arguments), "--port", str(port), "-o", scratch]
    start = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.PIPE) as server, sync_playwright() as driver:
        try:
            server.stdout.readline()
            row(f"{app} ui starts", time.perf_counter() - start)
            page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"]).new_page()
            page.set_viewport_size({"width": 1360, "height": 900})
            page.goto(f"http://127.0.0.1:{port}")
            yield page
        finally:
            server.terminate()


def photograph(page: Page, name: str) -> None:
    for layout, width in [("phone", 390), ("desktop", 1360)]:
        page.set_viewport_size({"width": width, "height": 900})
        for shade in ("dark", "light"):
            page.evaluate("dark => document.body.classList.toggle('dark', dark)", shade == "dark")
            page.wait_for_timeout(600)
            page.screenshot(path=pictures / f"{name}-{layout}-{shade}.png", full_page=True)


with tempfile.TemporaryDirectory() as scratch:
    header("what", "seconds")
    row("mostyle demo, the command", command(sys.executable, "-m", "mostyle", "demo", "-o", Path(scratch, "demo"))[0])
    with opened("mostyle") as page:
        expect(page.locator("#examples img").first).to_be_visible()
        photograph(page, "mostyle-empty")
        page.locator("#examples button").first.click()
        expect(page.locator("#given img")).to_have_count(2)
        start = time.perf_counter()
        page.get_by_role("button", name="Paint the range").click()
        expect(page.locator("#live img")).to_be_visible()
        row("the same on the page: first previews", time.perf_counter() - start)
        expect(page.locator("#caption")).to_contain_text("3 ·")
        row("the same on the page: finished", time.perf_counter() - start)
        photograph(page, "mostyle")

    with opened("moseg", run) as page:
        expect(page.locator("#view img")).to_be_visible()
        page.get_by_label("All masks").check()
        page.wait_for_timeout(1000)
        row(
            "moseg ui: from the slider to the new contour",
            median(page.evaluate(SLIDE, k / 10) for k in (1, 9, 2, 8, 3, 7, 6)) / 1e3,
        )
        photograph(page, "moseg")
        page.get_by_role("tab", name="Check and train").click()
        photograph(page, "moseg-train")

"""Times both pages in Chromium, and takes their pictures.

python benchmarks/pages.py MOSEG_DEMO_RUN PICTURE_FOLDER
"""

import sys
import tempfile
from pathlib import Path

from browser import opened
from measure import command, header, row
from playwright.sync_api import Page

run, pictures = Path(sys.argv[1]).resolve(), Path(sys.argv[2])


def photograph(page: Page, name: str) -> None:
    for layout, width in [("phone", 390), ("desktop", 1360)]:
        page.set_viewport_size({"width": width, "height": 900})
        for shade in ("dark", "light"):
            page.evaluate("dark => document.body.classList.toggle('dark', dark)", shade == "dark")
            page.wait_for_timeout(600)
            page.screenshot(path=pictures / f"{name}-{layout}-{shade}.png", full_page=True)


header("what", "seconds")
with tempfile.TemporaryDirectory() as scratch:
    row("mostyle demo, the command", command(sys.executable, "-m", "mostyle", "demo", "-o", scratch).seconds)

with opened("mostyle") as visit:
    page = visit.page
    row("mostyle ui starts", visit.start_seconds)
    page.locator("#examples img").first.wait_for()
    photograph(page, "mostyle-empty")
    page.locator("#examples button").first.click()
    page.locator("#given img").nth(1).wait_for()
    with visit.timed() as found:
        visit.button("Paint the range").click()
        visit.until("#caption", "3 ·")
    row("the same set on the page", found.seconds)
    photograph(page, "mostyle")

with opened("moseg", run) as visit:
    page = visit.page
    row("moseg ui starts", visit.start_seconds)
    page.locator("#view img").wait_for()
    page.get_by_label("All masks").check()
    row("moseg's slider, with all masks drawn", visit.slider_seconds())
    photograph(page, "moseg")
    page.get_by_role("tab", name="Check and train").click()
    photograph(page, "moseg-train")

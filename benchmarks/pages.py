"""Times the pages' own actions in Chromium, and takes the README's pictures.

python benchmarks/pages.py MOSEG_DEMO_RUN PHOTO_WITH_A_FACE PICTURE_FOLDER
"""

import sys
import tempfile
from pathlib import Path

from browser import opened
from measure import command, header, row

import assets

run, portrait, pictures = (Path(place).resolve() for place in sys.argv[1:])
# From a move of the slider to the next frame, in milliseconds
_FRAME = """value => new Promise(done => {
    const slider = document.querySelector('[name=position]'), start = performance.now()
    slider.value = value
    slider.dispatchEvent(new Event('input', {bubbles: true}))
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)))
})"""

header("what", "seconds")
with tempfile.TemporaryDirectory() as scratch:
    row("mostyle demo, the command", command(sys.executable, "-m", "mostyle", "demo", "-o", scratch).seconds)

with opened("mostyle") as visit:
    page = visit.page
    row("mostyle ui starts", visit.start_seconds)
    visit.clicked("Example: cat in Starry Night")
    row("the same set on the page", visit.clicked("Paint the range").seconds)
    page.wait_for_function("[...document.images].every(one => one.complete)")
    page.screenshot(path=pictures / "mostyle_page.jpg", quality=88)
    row("the strength slider", page.evaluate(_FRAME, 3.4) / 1000)
    row("Paint this strength", visit.clicked("Paint this strength").seconds)
    visit.clicked("Colours")
    page.get_by_label("Colours", exact=True).fill("0.3")
    row("Keep these colours", visit.clicked("Keep these colours").seconds)
    visit.clicked("Other photos")
    row("the same look on two photos", visit.uploaded("Add other photos", [portrait, assets.PHOTOS["coffee"]]).seconds)
    visit.uploaded("Change your photo", portrait)
    visit.clicked("Paint the range")
    visit.clicked("Local strength")
    row("Faces", visit.clicked("Faces").seconds)

with opened("moseg", run) as visit:
    row("moseg ui starts", visit.start_seconds)
    visit.page.locator("#view img").wait_for()
    visit.page.get_by_role("button", name="Rank these").click()
    visit.done()
    visit.page.screenshot(path=pictures / "moseg_page.jpg", quality=88)
    visit.page.get_by_label("All masks").check()
    row("moseg's slider, with all masks drawn", visit.slider_seconds())

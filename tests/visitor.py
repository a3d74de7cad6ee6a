"""A page's server, and somebody who uses it with real clicks and keys.

With SCREENSHOTS set to a folder, every state that a test looks at is pictured there, in light and dark.
"""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urljoin

ROOT = Path(__file__).parents[1]
SCREENS = {"desktop": {"width": 1280, "height": 800}, "phone": {"width": 390, "height": 720}}
_FAULTS = """() => {
    const faults = [], page = document.querySelector('#page')
    const light = colour => {
        const [r, g, b] = colour.match(/[\\d.]+/g).map(v => v / 255)
            .map(v => v < 0.04 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4)
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
    }
    const behind = one => {
        const colour = getComputedStyle(one).backgroundColor
        return colour.startsWith('rgb(') || !one.parentElement ? colour : behind(one.parentElement)
    }
    for (const one of page.querySelectorAll('button, select, input, summary')) {
        if (!one.checkVisibility()) continue
        const name = one.ariaLabel || one.labels?.[0]?.textContent.trim() || one.textContent.trim()
        const {width, height} = (one.closest('.flag') ?? one).getBoundingClientRect()
        if (!name) faults.push(`no name: ${one.outerHTML}`)
        if (Math.min(width, height) < 43.5) faults.push(`${name} is ${width} x ${height}`)
    }
    for (const one of page.querySelectorAll('*')) {
        if (!one.checkVisibility() || one.disabled || ![...one.childNodes].some(node => node.data?.trim())) continue
        const ratio = light(getComputedStyle(one).color) / light(behind(one))
        if (Math.max(ratio, 1 / ratio) < 4.5) faults.push(`faint: ${one.textContent}`)
    }
    if (document.documentElement.scrollWidth > innerWidth) faults.push('it scrolls sideways')
    if (document.querySelector('.toast-body')) faults.push(document.querySelector('.toast-body').textContent)
    return faults
}"""
_IN_VIEW = """one => {
    const box = one.getBoundingClientRect()
    const x = (box.left + box.right) / 2, y = Math.min((box.top + box.bottom) / 2, box.top + 100)
    const there = document.elementFromPoint(x, y)
    return one.contains(there) || there?.parentElement === one.parentElement
}"""
_NOT_FOR_A_PAGE = re.compile(r"(?<![\w-])--[a-z]|/tmp/|/pytest-|\bNone\b(?! of)|Traceback|\bnan\b")


class Server:
    def __init__(self, folder, command):
        self.folder, self.command, self.log = folder, command, folder / "server.log"
        self.address = f"http://127.0.0.1:{command[-1]}/"
        (folder / "tmp").mkdir()

    def start(self):
        environment = os.environ | {"TMPDIR": str(self.folder / "tmp"), "PYTHONPATH": str(ROOT)}
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
            )
        assert self.address.rstrip("/") in self.process.stdout.readline(), self.log.read_text()

    def stop(self):
        self.process.terminate()
        self.process.communicate()
        assert not list((self.folder / "tmp").glob("mo-page-*")), "the page left its temporary files"


class Visitor:
    def __init__(self, browser, server, screen, test):
        self.server, self.name, self.faults = server, f"{test.removeprefix('test_')[:30]}-{screen}", []
        self.logged, self.pictures = len(server.log.read_text()), 0
        self.context = browser.new_context(viewport=SCREENS[screen], has_touch=screen == "phone")
        self.context.set_default_timeout(30_000)
        self.context.route(
            lambda url: not url.startswith((server.address, "data:", "blob:")),
            lambda route: (self.faults.append(f"asked for {route.request.url}"), route.abort()),
        )
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.goto(server.address)

    def leave(self):
        self.context.close()
        log = self.server.log.read_text()[self.logged :]
        return self.faults + [log] * ("Traceback" in log)

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=isinstance(name, str))

    def control(self, label):
        return self.page.get_by_label(label, exact=isinstance(label, str))

    def settle(self, problem=None):
        """Wait for the reply to what was done. An error fails the test, unless it is the `problem`."""
        self["#page:not([aria-busy]) main"].wait_for()
        said = " ".join(self["#page .problem"].all_inner_texts())
        assert (problem in said) if problem else not said, said
        if problem:
            self.sees("#page .problem")

    def finish(self, problem=None):
        """Wait for all work to end."""
        self["#page:not([aria-busy]):not(:has(progress)) main"].wait_for(timeout=240_000)
        self.settle(problem)

    def click(self, name, problem=None):
        self.button(name).click()
        self.settle(problem)

    def unfold(self, summary):
        self["summary"].filter(has_text=summary).click()

    def type(self, label, text):
        """Key by key. No half-typed number is an error."""
        self.control(label).clear()
        for key in text:
            self.control(label).press(key)
            self.settle()

    def pick(self, label, option, problem=None):
        self.control(label).select_option(label=option)
        self.finish(problem)

    def slide(self, label, fraction):
        self.control(label).scroll_into_view_if_needed()
        box = self.control(label).bounding_box()
        self.page.mouse.click(box["x"] + 8 + fraction * (box["width"] - 16), box["y"] + box["height"] / 2)
        self.settle()

    def upload(self, label, files, problem=None):
        with self.page.expect_file_chooser() as chooser:
            self.control(label).click()
        with self.page.expect_response(
            lambda reply: (
                '"uploads":["' in (reply.request.post_data or "") if "component_server" in reply.url else False
            )
        ):
            chooser.value.set_files(files)
        self.finish(problem)

    def download(self, name, within=None):
        """Saved here under the name that the page gave it."""
        button = self[within].get_by_role("button", name=name, exact=True) if within else self.button(name)
        with self.page.expect_download() as waiting:
            button.click()
        waiting.value.save_as(waiting.value.suggested_filename)
        self.settle()
        return Path(waiting.value.suggested_filename)

    def source_of(self, picture):
        return self.context.request.get(urljoin(self.server.address, self[picture].get_attribute("src"))).body()

    def reload(self):
        self.page.reload()
        self.finish()

    def sees(self, *selectors):
        """They are in the window and not covered. And the page as a whole is sound, in light and in dark."""
        for selector in selectors:
            self[selector].first.wait_for()
        self.page.wait_for_function("[...document.images].every(one => one.complete)")
        self.pictures += 1
        faults = []
        for shade in ("dark", "light"):
            self.page.evaluate("dark => document.body.classList.toggle('dark', dark)", shade == "dark")
            if folder := os.environ.get("SCREENSHOTS"):
                self.page.screenshot(path=Path(folder, f"{self.name}-{self.pictures:02}-{shade}.png"))
            faults += self.page.evaluate(_FAULTS)
        faults += [
            f"{selector} is out of view" for selector in selectors if not self[selector].first.evaluate(_IN_VIEW)
        ]
        text = self["#page"].inner_text().replace("".join(self["#command"].all_inner_texts()) or "\0", "")
        assert not faults + _NOT_FOR_A_PAGE.findall(text), faults or text

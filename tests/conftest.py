import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def shared():
    """Real data, which the project may not carry."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real data in ../shared/data")
    return folder


@pytest.fixture(scope="session", autouse=True)
def own_settings_folder(tmp_path_factory):
    """moseg keeps a secret there."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("settings")))
        yield


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.05)

    return wait


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return probe.getsockname()[1]

    return find


@pytest.fixture(scope="session")
def serving(free_port):
    """Runs `APP ui ...` in a folder, and gives its address."""

    @contextmanager
    def serve(folder, app, *arguments):
        port = free_port()
        (folder / "tmp").mkdir()
        environment = os.environ | {
            "GRADIO_SERVER_PORT": str(port),
            "TMPDIR": str(folder / "tmp"),
            "PYTHONPATH": str(ROOT),
        }
        command = [sys.executable, "-m", app, "ui", *map(str, arguments)]
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert f"127.0.0.1:{port}" in server.stdout.readline()
                yield f"http://127.0.0.1:{port}"
            finally:
                server.terminate()
        assert not list((folder / "tmp").glob("mo-page-*")), "the page left its temporary files"

    return serve


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if path is None:
        pytest.skip("needs Chromium on the PATH, or its path in CHROMIUM")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a page as a new visitor. Any request to another host is blocked, and fails the test."""
    contexts, foreign = [], []

    def open_page(address):
        contexts.append(browser.new_context(viewport={"width": 1360, "height": 1000}))
        contexts[-1].set_default_timeout(120_000)
        contexts[-1].route(
            lambda url: not url.startswith((address, "data:", "blob:")),
            lambda route: (foreign.append(route.request.url), route.abort()),
        )
        page = contexts[-1].new_page()
        page.goto(address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not foreign


@pytest.fixture(scope="session")
def settled():
    """Gradio mounts hidden controls when they are shown, and resets their values a frame after the last is there."""

    def wait(page, *labels):
        for label in labels:
            page.get_by_label(label).first.wait_for()
        for _ in range(4):
            page.evaluate("() => new Promise(requestAnimationFrame)")

    return wait

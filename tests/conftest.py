import os
import shutil
import signal
import socket
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from visitor import SCREENS, Server, Visitor

from core.app.memory import keep_freed_memory

ROOT = Path(__file__).parents[1]

# The test files run side by side, so each keeps to one core. This must come before torch is imported.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
keep_freed_memory()  # as the commands do; it saves a sixth of the time
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell starts background jobs with Ctrl-C ignored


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
    """Runs `APP ui ...` in a folder, and gives the `Server`."""

    @contextmanager
    def serve(folder, app, *arguments):
        server = Server(folder, [sys.executable, "-m", app, "ui", *map(str, arguments), "--port", str(free_port())])
        server.start()
        try:
            yield server
        finally:
            server.stop()

    return serve


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    path = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if path is None:
        pytest.skip("needs Chromium on the PATH, or its path in CHROMIUM")
    playwright.expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(params=SCREENS)
def screen(request):
    return request.param


@pytest.fixture
def visit(browser, request):
    """Opens a page as a new visitor. The test fails on whatever went wrong there without being expected."""
    visitors = []

    def open_page(server, screen="desktop"):
        visitors.append(Visitor(browser, server, screen, request.node.originalname))
        return visitors[-1]

    yield open_page
    faults = [fault for visitor in visitors for fault in visitor.leave()]
    assert not faults

"""Serves a page with safe defaults."""

import ipaddress
import os
import shutil
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import gradio as gr
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from core.app.errors import InputError
from core.app.web.jobs import stop_all

_QUEUE = 32
_KEPT = 4 * 3600  # seconds until an upload or a download is deleted
_LAST_HANDLERS = 5  # seconds
_SCRATCH: deque[tuple[float, Path]] = deque()


def launch(build: Callable[[], gr.Blocks], host: str, port: int | None, login: str | None, most_upload: str) -> None:
    """Serve until Ctrl-C. Uploads and copies for download live in a private folder that is then removed."""
    user, _, password = (login or "").partition(":")
    if login and not (user and password):
        raise InputError("The login is incomplete. Give it as USER:PASSWORD.")
    if not (local := _is_loopback(host)) and not login:
        raise InputError(
            f"On {host} other machines could use the page. Add --login USER:PASSWORD, or leave out --host."
        )
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Without this, a web site could point its own name at this machine and drive the page.
    guards = [Middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1", "[::1]", host])] * local
    with tempfile.TemporaryDirectory(prefix="mo-page-") as scratch:
        os.environ.update(GRADIO_TEMP_DIR=scratch, GRADIO_ANALYTICS_ENABLED="False")
        page = build().queue(max_size=_QUEUE, default_concurrency_limit=4, api_open=False)
        try:
            page.launch(
                server_name=host,
                server_port=port,
                auth=(user, password) if login else None,
                share=False,
                run_history=False,
                enable_monitoring=False,
                ssr_mode=False,
                mcp_server=False,
                footer_links=[],
                max_file_size=most_upload,
                app_kwargs={"middleware": guards},
                theme=gr.themes.Base(
                    primary_hue="indigo",
                    neutral_hue="zinc",
                    radius_size="lg",
                    font=["system-ui", "sans-serif"],
                    font_mono=["ui-monospace", "monospace"],
                ),
                css_paths=Path(__file__).with_name("page.css"),
                quiet=True,
                prevent_thread_lock=True,
            )
        except OSError as error:
            raise InputError(f"Cannot serve on {host}, port {port or 7860}. Choose another with --port.") from error
        print(f"Open {page.local_url} in a browser. Ctrl-C ends the page.", flush=True)
        try:
            page.block_thread()
        finally:
            stop_all()
            # A handler that is still writing a picture would make the folder again.
            for thread in threading.enumerate():
                if thread.name.startswith("AnyIO"):
                    thread.join(_LAST_HANDLERS)


def new_page(title: str) -> gr.Blocks:
    return gr.Blocks(title=title, analytics_enabled=False, delete_cache=(600, _KEPT))


def scratch_folder() -> Path:
    """A new folder with a name that cannot be guessed, from which the page may serve files."""
    while _SCRATCH and _SCRATCH[0][0] < time.monotonic() - _KEPT:
        shutil.rmtree(_SCRATCH.popleft()[1], ignore_errors=True)
    folder = Path(os.environ["GRADIO_TEMP_DIR"], os.urandom(16).hex())
    folder.mkdir()
    _SCRATCH.append((time.monotonic(), folder))
    return folder


def offered(path: Path, name: str | None = None) -> str:
    """A copy for the visitor to download. The page serves nothing from anywhere else."""
    return str(shutil.copyfile(path, scratch_folder() / (name or path.name)))


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"

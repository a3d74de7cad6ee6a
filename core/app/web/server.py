"""Serves a page with safe defaults."""

import ipaddress
import os
import signal
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from core.app.errors import InputError
from core.app.web.jobs import stop_all
from core.app.web.page import Page
from core.app.web.scratch import KEPT
from core.app.web.shelf import Shelf

_LAST_HANDLERS = 5  # seconds


def launch(build: Callable[[], Page], host: str, port: int | None, login: str | None) -> None:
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
    guards = [Middleware(TrustedHostMiddleware, allowed_hosts=["localhost", "127.0.0.1", "[::1]", host])]
    with tempfile.TemporaryDirectory(prefix="mo-page-") as scratch:
        os.environ.update(GRADIO_TEMP_DIR=scratch, GRADIO_ANALYTICS_ENABLED="False")
        page = build()
        blocks = _blocks(page)
        try:
            blocks.launch(
                server_name=host,
                server_port=port,
                auth=(user, password) if login else None,
                share=False,
                run_history=False,
                enable_monitoring=False,
                ssr_mode=False,
                mcp_server=False,
                footer_links=[],
                max_file_size=page.most_upload,
                app_kwargs={"middleware": guards if local else []},
                theme=gr.themes.Base(
                    primary_hue="indigo",
                    neutral_hue="zinc",
                    radius_size="lg",
                    font=["system-ui", "sans-serif"],
                    font_mono=["ui-monospace", "monospace"],
                ),
                css_paths=_files(page, "*.css"),
                quiet=True,
                prevent_thread_lock=True,
            )
        except OSError as error:
            raise InputError(f"Cannot serve on {host}, port {port or 7860}. Choose another with --port.") from error
        print(f"Open {blocks.local_url} in a browser. Ctrl-C ends the page.", flush=True)
        try:
            blocks.block_thread()
        finally:
            stop_all()
            # A handler that is still writing a picture would make the folder again.
            for thread in threading.enumerate():
                if thread.name.startswith("AnyIO"):
                    thread.join(_LAST_HANDLERS)


def _blocks(page: Page) -> gr.Blocks:
    """Gradio serves the page, guards it, and takes its uploads. The page itself is one HTML component."""

    def respond(request: dict[str, Any]) -> dict[str, Any]:
        return page.respond(request)

    script = "\n".join(path.read_text(encoding="utf-8") for path in _files(page, "*.js"))
    with gr.Blocks(title=page.title, analytics_enabled=False, delete_cache=(600, KEPT), fill_width=True) as blocks:
        # The key itself is the secret. Gradio's own must stay the same, or a restart would forget every visitor.
        key = gr.BrowserState("", storage_key="mo-visitor", secret="mo-visitor")
        gr.HTML(
            html_template='<div id="page"></div>',
            js_on_load=script,
            apply_default_css=False,
            server_functions=[respond],
        )
        known = blocks.load(Shelf.ensured, key, key, show_progress="hidden", queue=False)
        known.then(None, key, js="key => { window.visitorKey = key; dispatchEvent(new Event('visitor')) }")
    return blocks


def _files(page: Page, pattern: str) -> list[Path]:
    """Those that both pages have, then this one's own."""
    return [*Path(__file__).with_name("templates").glob(pattern), *page.folder.glob(pattern)]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"

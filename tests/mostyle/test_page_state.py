"""The page's one function, without a browser."""

from pathlib import Path

import pytest

import assets
from core.app.web.scratch import scratch_folder
from core.app.web.shelf import Shelf
from mostyle.web.page import MostylePage


@pytest.fixture
def ask(tmp_path, monkeypatch, small_run):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path / "scratch"))
    page = MostylePage(Shelf(Path("runs"), [small_run.folder]), "cpu", None)

    def ask(action=None, uploads=(), argument="", **state):
        request = {"key": "k" * 32, "state": state, "action": action, "argument": argument, "uploads": uploads}
        reply = page.respond(request)
        while reply["busy"]:
            state |= reply["changes"]
            reply = page.respond({"key": "k" * 32, "state": state, "action": "wait"})
        return state | reply["changes"], reply["html"]

    return ask


def test_only_uploads_are_opened(ask):
    outside = str(assets.PHOTOS["cat"])
    for path in (outside, f"{scratch_folder()}/../../..{outside}"):
        assert ask("add", [path], "photo")[0]["photo"] == ""
        state, _ = ask("paint", photo=path, paintings=[path])
        assert (state["photo"], state["paintings"], state["is_problem"]) == ("", [], True)


@pytest.mark.parametrize("where", ["mostyle.stylise", "mostyle.web.form.options"])
def test_an_unexpected_error_leaves_the_page_working(ask, monkeypatch, caplog, where):
    monkeypatch.setattr(where, lambda *arguments, **options: 1 / 0)
    state, html = ask("paint", photo="cat", paintings=["starry_night"])
    assert state["message"].startswith("Something went wrong")
    assert "ZeroDivisionError" in caplog.text
    assert 'data-act="paint" data-arg="">' in html


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ({"seed": ""}, "“Seed” needs a whole number from 0 to 4294967295."),
        ({"p": "2.5"}, "“Number of images” needs a whole number from 1 to 16."),
        ({"stroke_size": "nan"}, "“Stroke size” needs a number from 0.25 to 4."),
        ({"styles_only": True}, "Only the paintings compete here. Give at least two."),
    ],
)
def test_messages_name_the_pages_own_controls(ask, state, expected):
    assert ask("paint", photo="cat", paintings=["starry_night"], **state)[0]["message"] == expected


def test_a_full_disk_names_no_folder_and_no_option(ask, monkeypatch):
    monkeypatch.setattr("mostyle.commands.resources._FIXED_ON_DISK", 1e18)
    message = ask("paint", photo="cat", paintings=["starry_night"])[0]["message"]
    assert message.endswith("Free some space.")
    assert "/" not in message


def test_a_set_that_is_gone_or_damaged_is_closed(ask):
    state, html = ask(set="<i>gone")
    assert (state["set"], "&lt;i&gt;gone is no longer there" in html) == ("", True)


def test_a_killed_set_is_continued(ask):
    state, _ = ask("paint", photo="cat", paintings=["starry_night"], size="48", quality="draft")
    (record,) = Path("runs").glob("*/*/run.json")
    record.write_text(record.read_text().replace('"finished": true', '"finished": false'))
    assert "Continue painting" in ask(**state)[1]
    assert "Continue painting" not in ask("continue", **state)[1]

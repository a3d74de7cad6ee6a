import urllib.error
import urllib.request
from pathlib import Path
from zipfile import ZipFile

import pytest
from PIL import Image

import assets

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("page")


@pytest.fixture(scope="module")
def address(serving, home, small_run):
    with serving(home, "mostyle", small_run.folder) as address:
        yield address


def button(page, name):
    return page.get_by_role("button", name=name)


def download(page, name):
    with page.expect_download() as waiting:
        page.get_by_text(name).click()
    return Path(waiting.value.path())


@pytest.fixture
def start(settled):
    def paint(page, size, quality="draft"):
        expect(page.locator("#given img")).to_have_count(2)
        button(page, "More settings").click()
        settled(page, quality, "Number of images", "Long side in pixels", "Keep the photo's colours", "Seed")
        page.get_by_label(quality, exact=True).check()
        page.get_by_label("Long side in pixels").fill(str(size))
        button(page, "Paint the range").click()

    return paint


def upload(page, photo):
    page.locator("#photo input[type=file]").set_input_files(photo)
    page.locator("#styles input[type=file]").set_input_files(assets.STYLES["starry_night"])


def earlier_sets(page):
    page.get_by_label("Open an earlier set").click()
    expect(page.get_by_role("option").first).to_be_visible()
    return page.get_by_role("option")


def test_paint_an_example_choose_refine_and_print(visit, start, address, home):
    page = visit(address)
    page.locator("#examples button").first.click()
    start(page, 96)
    caption, slider = page.locator("#caption"), page.locator("#number input[type=range]")
    expect(caption).to_contain_text("3 ·")

    page.locator("#set .thumbnail-item").nth(4).click()
    expect(caption).to_contain_text("5 ·")
    expect(slider).to_have_value("5")
    slider.fill("2")
    expect(caption).to_contain_text("2 ·")
    expect(page.locator("#set .selected")).to_contain_text("2")
    box = page.locator("#plot img").bounding_box()
    page.locator("#plot img").click(position={"x": 0.2 * box["width"], "y": 0.87 * box["height"]})
    expect(caption).to_contain_text("1 ·")
    expect(slider).to_have_value("1")

    assert (
        download(page, "Download this image").read_bytes() == next(home.glob("mostyle-runs/*/* cat/1.png")).read_bytes()
    )
    assert "5.png" in ZipFile(download(page, "Download the set")).namelist()
    button(page, "The command that repeats this set").click()
    expect(page.locator("#command")).to_have_text("mostyle cat.jpg --styles starry_night.jpg --size 96 --quality draft")

    button(page, "More between these two").click()
    expect(page.locator("#command")).to_contain_text("between")
    expect(page.locator("#set .thumbnail-item")).to_have_count(3)
    page.get_by_label("Long side, pixels").fill("160")
    button(page, "Finish at print size").click()
    assert Image.open(download(page, "Download the print")).width == 160

    page.reload()
    expect(earlier_sets(page)).to_have_count(3)
    page.get_by_role("option", name="run", exact=True).click()
    expect(page.locator("#set .thumbnail-item")).to_have_count(4)


def test_a_bad_upload_gets_the_commands_message_as_text(visit, start, address):
    page = visit(address)
    upload(page, {"name": "bad.jpg", "mimeType": "image/jpeg", "buffer": b"<b>no</b>"})
    expect(page.locator("#trouble")).to_have_text(
        "bad.jpg is not a picture that mostyle reads. Save it as JPEG, PNG, HEIC or TIFF."
    )
    button(page, "Paint the range").click()
    expect(page.locator("#status")).to_contain_text("bad.jpg is not a picture")
    page.locator("#examples button").nth(1).click()
    start(page, 48)
    expect(page.locator("#caption")).to_contain_text("Autumn Strokes")


def test_stop_keeps_the_images_and_two_visitors_stay_apart(visit, start, address):
    slow, quick = visit(address), visit(address)
    upload(slow, assets.PHOTOS["cat"])
    start(slow, 512, "best")
    expect(slow.locator("#live img")).to_be_visible()
    upload(quick, assets.PHOTOS["coffee"])
    start(quick, 32)
    expect(quick.locator("#caption")).to_contain_text("3 ·")
    expect(slow.locator("#status")).to_contain_text("left")

    button(slow, "Stop").click()
    expect(slow.locator("#status")).to_contain_text("Stopped")
    expect(button(slow, "Continue painting")).to_be_visible()
    assert Image.open(download(slow, "Download this image")).width == 512
    for page, own, other in [(slow, "cat", "coffee"), (quick, "coffee", "cat")]:
        names = " ".join(earlier_sets(page).all_inner_texts())
        assert (own in names, other in names) == (True, False)


def test_a_phone_file(visit, start, address, shared):
    page = visit(address)
    upload(page, shared / "image_files/same_picture/rotated_p3.heic")
    start(page, 48)
    assert Image.open(download(page, "Download this image")).size == (48, 32)


def test_files_and_other_host_names_are_refused(address, home, small_run):
    (home / "private.txt").write_text("private")
    requests = [f"{address}/gradio_api/file={path}" for path in (home / "private.txt", small_run.images[0])]
    for request in [*requests, urllib.request.Request(address, headers={"Host": "elsewhere.test"})]:
        with pytest.raises(urllib.error.HTTPError, match=r"40[03]"):
            urllib.request.urlopen(request)


def test_a_login_guards_the_page(serving, tmp_path, visit):
    with serving(tmp_path, "mostyle", "--login", "artist:secret") as address:
        with pytest.raises(urllib.error.HTTPError, match="401"):
            urllib.request.urlopen(f"{address}/config")
        page = visit(address)
        page.locator("input[type=text]").fill("artist")
        page.locator("input[type=password]").fill("secret")
        button(page, "Login").click()
        expect(button(page, "Paint the range")).to_be_visible()

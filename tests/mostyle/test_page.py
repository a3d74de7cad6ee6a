import io
import re
import shutil
import urllib.error
import urllib.request
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

import assets
import mostyle

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def server(serving, tmp_path_factory, small_run):
    home = tmp_path_factory.mktemp("page")
    killed = shutil.copytree(small_run.folder, home / "killed")
    run = mostyle.open_run(killed)
    for image in run.images:
        image.unlink()
    run.results, run.finished = [], False
    run.save()
    with serving(home, "mostyle", small_run.folder, killed) as server:
        yield server


def pixels(source):
    return np.asarray(Image.open(io.BytesIO(source) if isinstance(source, bytes) else source).convert("RGB"), float)


def choose(artist, number):
    artist.click(re.compile(f"^Image {number} "))
    expect(artist["#caption"]).to_contain_text(f"{number} ·")


def shown_and_downloaded(artist):
    """The download, once it is found to be the picture on the screen."""
    layers = artist["#picture .layer"].evaluate_all("all => all.map(one => [one.id, Number(one.style.opacity)])")
    shown = sum(opacity * pixels(artist.source_of(f"#{name}")) for name, opacity in layers if opacity)
    file = artist.download("Download this image")
    assert np.abs(pixels(file) - shown).max() <= 1.01
    return file


def settings(artist, size, quality="draft"):
    artist.unfold("More settings")
    artist.pick("Quality", quality)
    artist.type("Long side in pixels", str(size))


@pytest.fixture
def artist(visit, server, screen):
    """At image 3 of the set that was named at launch."""
    artist = visit(server, screen)
    artist.pick("Open an earlier set", "run")
    artist.sees("#picture", "#caption")
    return artist


def test_paint_and_choose(visit, server, screen):
    artist = visit(server, screen)
    artist.sees("#paint", "#examples")
    artist.click("Paint the range", problem="Add a photo and at least one painting")
    artist.click("Example: cat in Starry Night")
    settings(artist, 96)
    artist.button("Paint the range").dblclick()
    artist.finish()
    artist.sees("#picture", "#strip", "#caption")
    assert artist.control("Open an earlier set").locator("option").count() == 4
    assert shown_and_downloaded(artist).name == "cat-in-Starry-Night-image-3.png"

    artist.control("Open an earlier set").click()
    artist.page.keyboard.press("Escape")
    choose(artist, 5)
    fifth = shown_and_downloaded(artist)
    assert ZipFile(artist.download("Download the set")).read(fifth.name) == fifth.read_bytes()
    artist.click("About")
    artist.click("Point 1")
    artist.sees("#plot")
    expect(artist["#command"]).to_have_text("mostyle cat.jpg --styles starry_night.jpg --size 96 --quality draft")
    artist.reload()
    expect(artist["#caption"]).to_contain_text("1 ·")


def test_a_strength_between_two_images(artist):
    artist.slide("Strength", 0.45)
    position = float(artist.control("Strength").input_value())
    assert 2.2 < position < 2.5
    artist.sees("#picture", "#position-slider")
    blend = pixels(shown_and_downloaded(artist))
    artist.click("Paint this strength")
    artist.finish()
    artist.sees("#picture")
    painted = shown_and_downloaded(artist)
    assert painted.name == f"cat-at-{position:g}-image-1.png"
    assert 0 < np.abs(pixels(painted) - blend).mean() < 20


def test_the_strength_slider_answers_without_the_server(visit, server):
    artist = visit(server)
    artist.pick("Open an earlier set", "run")
    artist.page.route("**/component_server/**", lambda route: None)  # no reply ever comes
    artist.control("Strength").press("Home")
    expect(artist["#layer-1"]).to_have_css("opacity", "1")
    expect(artist["#layer-3"]).to_have_css("opacity", "0")


def test_the_brush_changes_only_what_it_covers(artist, small_run):
    choose(artist, 4)
    artist.click("Local strength")
    artist.sees("#picture", "#apply-brush")
    artist.click("Apply", problem="Brush over a part")
    artist.button("Faces").click()
    artist.finish(problem="No face was found in cat.jpg")
    artist.click("Local strength")
    box, mouse = artist["#picture canvas"].bounding_box(), artist.page.mouse
    mouse.move(box["x"] + 0.12 * box["width"], box["y"] + 0.1 * box["height"])
    mouse.down()
    mouse.move(box["x"] + 0.12 * box["width"], box["y"] + 0.9 * box["height"], steps=5)
    mouse.up()
    artist.sees("#picture canvas")
    artist.button("Apply").click()
    expect(artist["#name"]).to_contain_text("with local strength")
    made, first, fourth = map(pixels, (shown_and_downloaded(artist), small_run.images[0], small_run.images[3]))
    assert np.abs(made - fourth)[:, 64:].mean() < 1
    assert np.abs(made - first)[20:60, 12:19].mean() < np.abs(made - fourth)[20:60, 12:19].mean()


def test_colours_variations_in_between_and_other_photos(artist):
    artist.click("Colours")
    artist.slide("Colours", 0)
    artist.sees("#picture", "#colours-slider")
    expect(artist.button("Download this image")).to_be_disabled()
    foreseen = pixels(artist["#picture"].screenshot()).mean((0, 1))
    artist.click("Keep these colours")
    artist.finish()
    assert np.abs(pixels(shown_and_downloaded(artist)).mean((0, 1)) - foreseen).max() < 2

    artist.click("Variations")
    artist.click("Make 3 variations")
    artist.finish()
    artist.sees("#picture", "#strip")
    artist.click("In between")
    artist.click("More between these two")
    artist.finish()
    assert shown_and_downloaded(artist).name == "cat-between-2-and-3-image-2.png"

    Image.open(assets.PHOTOS["coffee"]).rotate(90, expand=True).save("upright.jpg")
    artist.click("Other photos")
    artist.upload("Add other photos", ["upright.jpg", assets.PHOTOS["coffee"]])
    choose(artist, 2)
    expect(artist["#caption"]).to_have_text("2 · upright")
    artist.sees("#picture", "#strip")
    height, width, _ = pixels(shown_and_downloaded(artist)).shape
    thumbnail = artist["#strip img"].last.bounding_box()
    assert thumbnail["width"] / thumbnail["height"] == pytest.approx(width / height, rel=0.05)


def test_prints_stay_with_their_set_and_image(artist, small_run):
    artist.type("Width, cm", "9000")
    expect(artist.button("Paint the range")).to_be_enabled()
    artist.click("Make the print", problem="“Width, cm” needs a number from 1 to 1000")
    artist.click("Close")
    artist.type("Width, cm", "10")
    artist.type("Height, cm", "10,0")
    artist.type("dpi", "100")
    artist.slide("Crop", 0)
    artist.sees("#frame", "#crop-slider")
    artist.click("Proof")
    artist.finish()
    artist.sees("#proof")
    assert artist["#proof img"].evaluate("one => one.width === one.naturalWidth")
    artist.click("Make the print")
    artist.finish()
    artist.sees("#prints .print", "#message")

    choose(artist, 1)
    artist.reload()
    file = artist.download("Download Image 3, 10 x 10 cm, png")
    assert (file.name, Image.open(file).size) == ("run-image-3-10x10cm-100dpi-crop-0.png", (394, 394))
    third = Image.open(small_run.images[2])
    for other in (
        third.crop((0, 0, third.height, third.height)),
        Image.open(io.BytesIO(artist.source_of(".print img"))),
    ):
        assert np.abs(np.asarray(Image.open(file).resize((8, 8)), float) - other.resize((8, 8))).mean() < 6
    artist.pick("Open an earlier set", "killed")
    expect(artist["#prints"]).to_be_hidden()


def test_an_unfinished_print_is_listed_and_goes_on(visit, server):
    artist = visit(server)
    artist.pick("Open an earlier set", "run")
    artist.type("Width, cm", "18")
    artist.click("Make the print")
    artist.click("Stop")
    artist.finish()
    artist.reload()
    expect(artist["#prints"]).to_contain_text("unfinished")
    artist.click(re.compile("^Continue Image 3, 18 "))
    artist.finish()
    assert Image.open(artist.download(re.compile("^Download Image 3"))).width == 2126


def test_a_killed_set_shows_what_it_has(visit, server, screen):
    artist = visit(server, screen)
    artist.pick("Open an earlier set", "killed")
    artist.sees("#so-far", "[data-act=continue]")


def test_stop_and_continue_while_another_visitor_paints(visit, server, screen):
    slow, quick = visit(server, screen), visit(server)
    slow.click("Example: cat in Starry Night")
    settings(slow, 700)
    slow.click("Paint the range")
    slow.sees("#live", "#status progress", "[data-act=stop]")
    slow.click("Stop")
    slow.finish()
    slow.sees("#picture", "#message")
    assert Image.open(shown_and_downloaded(slow)).width == 700
    slow.click("Continue painting")
    slow.page.reload()
    slow.sees("#status progress")
    quick.reload()
    expect(quick["#status progress"]).to_be_hidden()
    assert "Starry" not in quick.control("Open an earlier set").inner_text()
    slow.click("Stop")
    slow.finish()


def test_uploads_and_the_gallery(visit, server, screen):
    artist = visit(server, screen)
    bad = {"name": "<b>bad.jpg", "mimeType": "image/jpeg", "buffer": b"no"}
    artist.upload("Add your photo", bad, problem="bad.jpg is not a picture that mostyle reads")
    artist.upload("Add your photo", assets.PHOTOS["coffee"])
    artist.unfold("Gallery of paintings")
    artist.click("Try them on my photo")
    artist.finish()
    artist.sees("#gallery .tiles")
    trials = [pixels(artist.source_of(f"#gallery img >> nth={k}")) for k in range(2)]
    assert [trial.shape for trial in trials] == [(235, 352, 3)] * 2  # the photo's shape
    assert np.abs(trials[0] - trials[1]).mean() > 5
    artist.click("Your photo in Autumn Strokes")
    artist.upload("Add another painting", assets.PHOTOS["coffee"])
    artist.button("Paint the range").click()
    artist.finish(problem="coffee.jpg is the same picture as coffee.jpg")
    artist.click("Remove Coffee")
    settings(artist, 48)
    artist.click("Paint the range")
    artist.finish()
    expect(artist["#caption"]).to_contain_text("Autumn Strokes")


def test_a_phone_file(visit, server, shared):
    artist = visit(server, "phone")
    artist.upload("Add your photo", shared / "image_files/same_picture/rotated_p3.heic")
    artist.upload("Add one or more paintings", assets.STYLES["starry_night"])
    settings(artist, 48)
    artist.click("Paint the range")
    artist.finish()
    assert Image.open(shown_and_downloaded(artist)).size == (48, 32)


def test_the_page_goes_on_after_a_restart(visit, server):
    artist = visit(server)
    artist.upload("Add your photo", assets.PHOTOS["cat"])
    artist.pick("Open an earlier set", "run")
    server.stop()
    artist.button(re.compile("^Image 1 ")).click()
    expect(artist["#status"]).to_contain_text("cannot reach its server")
    server.start()
    expect(artist["#status"]).to_contain_text("Add them again")
    choose(artist, 2)
    assert shown_and_downloaded(artist).name == "run-image-2.png"


def test_files_and_other_host_names_are_refused(server, small_run):
    (server.folder / "private.txt").write_text("private")
    files = [f"{server.address}gradio_api/file={path}" for path in (server.folder / "private.txt", small_run.images[0])]
    for request in [*files, urllib.request.Request(server.address, headers={"Host": "elsewhere.test"})]:
        with pytest.raises(urllib.error.HTTPError, match=r"40[03]"):
            urllib.request.urlopen(request)


def test_a_login_guards_the_page(serving, tmp_path, visit):
    with serving(tmp_path, "mostyle", "--login", "artist:secret") as server:
        for request in ("config", urllib.request.Request(f"{server.address}gradio_api/component_server/", b"{}")):
            with pytest.raises(urllib.error.HTTPError, match="401"):
                urllib.request.urlopen(server.address + request if isinstance(request, str) else request)
        artist = visit(server)
        artist["input[type=text]"].fill("artist")
        artist["input[type=password]"].fill("secret")
        artist.button("Login").click()
        artist.sees("#paint")

import re
import shutil
from pathlib import Path
from zipfile import ZipFile

import nibabel
import numpy as np
import pytest
from PIL import Image

import moseg

expect = pytest.importorskip("playwright.sync_api").expect
SHAPE = (24, 32, 24)


@pytest.fixture(scope="module")
def server(serving, tmp_path_factory, make, volume_run):
    home = tmp_path_factory.mktemp("page")
    other = make.write_discs(home / "another", 5, SHAPE, first_seed=70)
    make.rewritten(other, ["Ann", "Bo"], name="cases.csv")
    with serving(home, "moseg", volume_run.folder, "--data", other.parent, volume_run.folder.parent / "data") as server:
        yield server


@pytest.fixture
def researcher(visit, server, screen, volume_run):
    researcher = visit(server, screen)
    researcher.finish()
    expect(researcher.control("Scans")).to_have_value("data/cases.csv")
    expect(researcher["#caption"]).to_contain_text(f"c{volume_run.validation[0][0]}:")
    return researcher


def save_scan(make, name, seed=9):
    nibabel.save(nibabel.Nifti1Image(make.disc(seed, SHAPE)[0], np.eye(4)), name)
    return name


def changes_the_picture(researcher, action):
    before = researcher["#view img"].get_attribute("src")
    action()
    researcher.settle()
    assert researcher["#view img"].get_attribute("src") != before
    researcher.sees("#view")


def shown_and_downloaded(researcher):
    """The download, once its name and each label's volume are found to be those on the screen."""
    case = researcher["#caption"].inner_text().split(":")[0]
    shown = [float(cell.replace(",", "")) for cell in researcher["#volumes td:nth-of-type(1)"].all_inner_texts()]
    file = researcher.download("Download this mask")
    assert file.name.startswith(f"{case}-")
    mask, size = (np.asarray(Image.open(file)), 1) if file.suffix == ".png" else (nibabel.load(file).get_fdata(), 1e-3)
    assert [size * (mask == label).sum() for label in np.unique(mask)[1:]] == pytest.approx(shown, abs=0.0051)
    return file


def test_explore_a_case(researcher):
    researcher.sees("#view")
    researcher.click("tight")
    assert shown_and_downloaded(researcher).name.endswith("-tight.nii.gz")
    changes_the_picture(researcher, lambda: researcher.slide("Position", 0.9))
    assert shown_and_downloaded(researcher).name.endswith("-at-0.9.nii.gz")
    for layer in ("Probability", "All masks", "Outlines", "Inner, consensus, outer"):
        changes_the_picture(researcher, researcher.control(layer).click)
    changes_the_picture(researcher, lambda: researcher.slide("Window", 0.3))
    for plane, marks in [("Coronal", "RLSI"), ("Sagittal", "APSI"), ("Axial", "RLAP")]:
        changes_the_picture(researcher, researcher.button(plane).click)
        assert "".join(researcher[".mark"].all_inner_texts()) == marks
    researcher["#view"].hover()
    before = int(researcher.control("Slice").input_value())
    researcher.page.mouse.wheel(0, 100)
    expect(researcher["#slice-slider"]).to_contain_text(f"{before - 1} of 24")

    researcher.pick("Scans", "another/cases.csv")
    researcher.pick("Case", "c72")
    researcher.sees("#view", "#caption")
    assert {"Ann", "Bo"} <= set(researcher["#legend span"].all_inner_texts())
    assert shown_and_downloaded(researcher).name == "c72-at-0.9.nii.gz"
    assert {"c72/inner.nii.gz", "c72/probability.nii.gz"} <= set(
        ZipFile(researcher.download("Download all")).namelist()
    )


def test_uploads_and_their_review_list(researcher, make):
    researcher.upload("Add scans, or DICOM files", save_scan(make, "first.nii.gz"))
    researcher.upload(
        "Add scans, or DICOM files", [save_scan(make, "second.nii", 10), save_scan(make, "third.nii", 11)]
    )
    researcher.control("Model").click()
    researcher.page.keyboard.press("Escape")
    assert shown_and_downloaded(researcher).name == "second-at-0.5.nii.gz"

    nibabel.save(nibabel.Nifti1Image(255 - make.disc(9, SHAPE)[0], np.eye(4)), "negative.nii")
    researcher.upload("Add scans, or DICOM files", "negative.nii", problem="negative.nii is unlike the run's training")
    expect(researcher.button(re.compile("Download"))).to_have_count(0)
    researcher.click("Outline it anyway")
    researcher.finish()
    expect(researcher["#caption"]).to_contain_text("negative:")

    researcher.click("Rank these 4 scans")
    researcher.finish()
    researcher.sees("#review")
    listed = [text.split()[1] for text in researcher["#review li b"].all_inner_texts()]
    assert listed == [row["case"] for row in make.rows(researcher.download("Download the review list"))]
    assert listed[0] == "negative"
    researcher.button(re.compile(r"\. third")).dblclick()
    researcher.finish()
    researcher.sees("#view")
    assert shown_and_downloaded(researcher).name.startswith("third-")


def test_a_bad_upload_leaves_nothing_to_download(researcher):
    bad = {"name": "bad.nii.gz", "mimeType": "application/octet-stream", "buffer": b"no"}
    researcher.upload("Add scans, or DICOM files", bad, problem="bad.nii.gz cannot be read")
    expect(researcher.button(re.compile("Download"))).to_have_count(0)
    researcher.pick("Scans", "data/cases.csv")
    linked = bad | {"name": "link.nrrd", "buffer": b"NRRD0004\ndata file: ../other.raw\n"}
    researcher.upload("Add scans, or DICOM files", linked, problem="keeps its voxels in another file")


def test_dicom_series_get_their_names_and_come_back_as_rtstruct(visit, server, make):
    researcher, other = visit(server), visit(server)
    files = [
        shutil.move(file, f"{name}{k}.dcm")
        for seed, name in enumerate(["T2 axial", "T2 again"])
        for k, file in enumerate(
            make.write_series(Path(name), make.disc(seed, SHAPE)[0], SeriesDescription=name).iterdir()
        )
    ]
    researcher.finish()
    researcher.upload("Add scans, or DICOM files", files)
    assert researcher.control("Case").locator("option").all_inner_texts() == ["T2-axial", "T2-again"]
    researcher.pick("Format", "DICOM RTSTRUCT")
    assert researcher.download("Download this mask").name == "T2-axial-at-0.5-rtstruct.dcm"
    other.reload()
    assert "uploads" not in other.control("Scans").inner_text()


def test_match_my_outlines(researcher, make):
    researcher.unfold("Match my outlines")
    researcher.click("Find my place", problem="add your outline")
    for seed in (20, 21, 22):
        researcher.upload("Add scans, or DICOM files", save_scan(make, f"s{seed}.nii", seed))
        nibabel.save(nibabel.Nifti1Image(make.disc(seed, SHAPE)[2], np.eye(4)), "mine.nii")
        researcher.upload(f"Add my outline of s{seed}", "mine.nii")
    expect(researcher["#legend"]).to_contain_text("you")
    researcher.click("Find my place")
    researcher.finish()
    researcher.sees("#matched")
    researcher.click("Show that mask")
    researcher.sees("#view")
    assert float(researcher.control("Position").input_value()) > 0.7


def test_check_train_stop_reload_and_continue(researcher, visit, server, make):
    table = make.write_discs(Path("data"), 4, (24, 24))
    researcher.click("Train and runs")
    researcher.upload("Or add a zip of a table, scans and masks", shutil.make_archive("discs", "zip", table.parent))
    researcher.button("Check").dblclick()
    researcher.finish()
    researcher.sees("#checked")
    expect(researcher["#checked"]).to_contain_text("4 usable cases, no problems")
    researcher.type("Minutes to train", "0.2")
    researcher.click("Train")
    researcher.sees("#training img", "#status progress", "[data-act=stop]")
    researcher.click("Stop")
    researcher.finish()
    researcher.sees("[data-act=continue]", "#message")

    researcher.reload()
    researcher.click("Scans")
    researcher.finish()
    researcher.sees("#view")
    researcher.click("Train and runs")
    researcher.click("Continue training")
    researcher.finish()
    researcher.sees(".run", "#message")
    researcher.reload()
    report = researcher.download("Report", within=".run >> nth=0")
    assert report.name == "discs-report.html"
    assert researcher[".run summary"].first.inner_text()[:30] in report.read_text(encoding="utf-8")
    assert make.rows(researcher.download("Scores", within=".run >> nth=0"))[0]["measure"] == "dice"
    researcher[".run"].first.get_by_role("button", name="Open").click()
    researcher.finish()
    researcher.sees("#nothing")  # and no scan of the other studies

    other = visit(server)
    other.finish()
    expect(other.control("Model").locator("option")).to_have_count(1)


def test_an_uploaded_table_cannot_name_the_servers_files(visit, server, make):
    outside = make.write_discs(Path("outside"), 2).parent.resolve()
    Path("inside").mkdir()
    Path("inside/cases.csv").write_text(f"case,image,a\nc,{outside}/image/c0.png,{outside}/wide/c0.png")
    researcher = visit(server)
    researcher.click("Train and runs")
    researcher.upload("Or add a zip of a table, scans and masks", shutil.make_archive("cases", "zip", "inside"))
    researcher.button("Check").click()
    researcher.finish(problem="outside the zip file")


def test_channels_labels_and_three_observers(serving, tmp_path, visit, make):
    lines = ["case,image_t2,image_adc,Dr Li,Dr Müller,山田"]
    for k in range(6):
        image, core, *wholes = make.disc(k, (32, 32), (4, 7, 9, 11))
        files = {"t2": image, "adc": 255 - image} | {str(j): whole + core for j, whole in enumerate(wholes)}
        for name, pixels in files.items():
            Image.fromarray(pixels).save(f"c{k}_{name}.png")
        lines.append(",".join([f"c{k}", *(f"c{k}_{name}.png" for name in files)]))
    Path("cases.csv").write_text("\n".join(lines), encoding="utf-8")
    with serving(tmp_path, "moseg", moseg.train("cases.csv", steps=50).folder) as server:
        for screen in ("desktop", "phone"):
            researcher = visit(server, screen)
            researcher.upload("Add the channel adc", "c0_adc.png")
            researcher.upload("Add the channel t2", "c0_t2.png")
            researcher.click("Dr Müller")
            researcher.sees("#view", "#ways")
            assert shown_and_downloaded(researcher).name == "c0-Dr-Müller.png"
            assert (
                len(set(researcher["#volumes .key"].evaluate_all("all => all.map(one => one.style.background)"))) == 2
            )


def test_with_no_run_the_page_offers_the_demo(serving, tmp_path, visit):
    with serving(tmp_path, "moseg") as server:
        researcher = visit(server, "phone")
        researcher.sees("[data-act=demo]")
        researcher.click("Train and runs")
        researcher.type("Minutes to train", "0.1")
        researcher.click("Scans")
        researcher.click("Train the demo")
        researcher.finish()
        researcher.click("Open")
        researcher.finish()
        researcher.sees("#view")
        expect(researcher["#caption"]).to_contain_text("synthetic-")

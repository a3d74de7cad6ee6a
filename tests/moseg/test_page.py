import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def address(serving, tmp_path_factory, volume_run):
    with serving(
        tmp_path_factory.mktemp("page"), "moseg", volume_run.folder, "--data", volume_run.folder.parent / "data"
    ) as address:
        yield address


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def download(page, name):
    with page.expect_download() as waiting:
        page.get_by_text(name).click()
    waiting.value.save_as(waiting.value.suggested_filename)
    return Path(waiting.value.suggested_filename)


def changes_the_picture(page, action):
    before = page.locator("#view img").get_attribute("src")
    action()
    expect(page.locator("#view img")).not_to_have_attribute("src", before)


def millilitres_at(page, position):
    page.locator("#position input[type=range]").fill(str(position))
    expect(page.locator("#view")).to_contain_text(f"at {position:.2f}")
    return float(page.locator("#view .large").inner_text().split()[-2])


def test_explore_a_case_and_download_the_chosen_mask(visit, address):
    page = visit(address)
    expect(page.locator("#view")).to_contain_text("c0:")
    expect(page.locator("#view .legend")).to_contain_text("tight")
    tight, wide = millilitres_at(page, 0), millilitres_at(page, 0.9)
    assert wide > 1.5 * tight
    changes_the_picture(page, lambda: page.locator("#slice input[type=range]").fill("8"))
    changes_the_picture(page, page.get_by_label("All masks").check)
    changes_the_picture(page, page.get_by_label("Where the masks disagree").check)
    changes_the_picture(page, lambda: page.get_by_label("range slider for Window").fill("60"))

    mask = nibabel.load(download(page, "Download this mask"))
    assert mask.shape == (24, 32, 24)
    assert np.count_nonzero(mask.dataobj) / 1000 == pytest.approx(wide, abs=0.01)
    page.get_by_label("Pick a case").click()
    page.get_by_role("option").nth(2).click()
    expect(page.locator("#view")).to_contain_text("c2:")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("bad.nii.gz", b"no", "bad.nii.gz cannot be read"),
        ("link.nrrd", b"NRRD0004\ndata file: ../other.raw\n", "keeps its voxels in another file"),
    ],
)
def test_a_bad_upload_gets_its_message_and_the_page_goes_on(visit, address, name, content, message):
    page = visit(address)
    expect(page.locator("#view")).to_contain_text("c0:")
    page.locator("#scan input[type=file]").set_input_files(
        {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    )
    expect(page.locator("#status")).to_contain_text(message)
    assert millilitres_at(page, 0) > 0


def test_a_dicom_upload_is_private_and_comes_back_as_rtstruct(visit, address, make):
    page, other = visit(address), visit(address)
    expect(page.locator("#view")).to_contain_text("c0:")
    page.locator("#scan input[type=file]").set_input_files(
        list(make.write_series(Path("series"), make.disc(9, (24, 32, 24))[0]).iterdir())
    )
    expect(page.locator("#view")).to_contain_text("series:")
    page.get_by_label("Format").click()
    page.get_by_role("option", name="DICOM RTSTRUCT").click()
    assert download(page, "Download this mask").name == "series-rtstruct.dcm"
    expect(other.locator("#view")).to_contain_text("c0:")


def test_a_scan_unlike_the_training_scans_is_outlined_only_on_request(visit, address, make):
    nibabel.save(nibabel.Nifti1Image(255 - make.disc(9, (24, 32, 24))[0], np.eye(4)), "negative.nii")
    page = visit(address)
    expect(page.locator("#view")).to_contain_text("c0:")
    page.locator("#scan input[type=file]").set_input_files("negative.nii")
    expect(page.locator("#status")).to_contain_text("negative.nii is unlike the run's training scans")
    expect(page.locator("#status")).not_to_contain_text("--insist")
    button(page, "Outline it anyway").click()
    expect(page.locator("#view")).to_contain_text("negative:")
    expect(button(page, "Outline it anyway")).to_be_hidden()


def test_check_train_stop_and_continue_on_uploaded_cases(visit, address, make):
    table = make.write_discs(Path("data"), 4, (24, 24))
    page, other = visit(address), visit(address)
    expect(page.locator("#view")).to_contain_text("c0:")
    page.get_by_role("tab", name="Check and train").click()
    page.locator("#archive input[type=file]").set_input_files(shutil.make_archive("cases", "zip", table.parent))
    expect(page.get_by_label("Cases", exact=True)).to_have_value("The zip file below")
    button(page, "Check").click()
    expect(page.locator("#training")).to_contain_text("4 usable cases, no problems")
    page.get_by_label("Minutes to train").fill("0.25")
    button(page, "Train").click()
    expect(page.locator("#curves img")).to_be_visible()
    button(page, "Stop").click()
    expect(page.locator("#training")).to_contain_text("Stopped")
    button(page, "Continue training").click()
    expect(page.locator("#training")).to_contain_text("Trained")
    assert "Surface Dice" in download(page, "Download the report").read_text(encoding="utf-8")

    other.reload()
    other.get_by_label("Model").click()
    expect(other.get_by_role("option")).to_have_count(1)


def test_an_uploaded_table_cannot_name_the_servers_files(visit, address, make):
    outside = make.write_discs(Path("outside"), 2).parent.resolve()
    Path("inside").mkdir()
    Path("inside/cases.csv").write_text(f"case,image,a\nc,{outside}/image/c0.png,{outside}/wide/c0.png")
    page = visit(address)
    expect(page.locator("#view")).to_contain_text("c0:")
    page.get_by_role("tab", name="Check and train").click()
    page.locator("#archive input[type=file]").set_input_files(shutil.make_archive("cases", "zip", "inside"))
    expect(page.get_by_label("Cases", exact=True)).to_have_value("The zip file below")
    button(page, "Check").click()
    expect(page.locator("#training")).to_contain_text("outside the zip file")


def test_with_no_run_the_page_offers_the_demo(serving, tmp_path, visit, settled):
    with serving(tmp_path, "moseg") as address:
        page = visit(address)
        expect(button(page, "Train the demo")).to_be_visible()
        page.get_by_role("tab", name="Check and train").click()
        settled(page, "Minutes to train")
        page.get_by_label("Minutes to train").fill("0.1")
        page.get_by_role("tab", name="Choose a mask").click()
        button(page, "Train the demo").click()
        expect(page.locator("#training")).to_contain_text("Trained")
        page.get_by_role("tab", name="Choose a mask").click()
        expect(page.locator("#view")).to_contain_text("synthetic-")

import shutil
from pathlib import Path

import nibabel
import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner
from PIL import Image

import moseg
from core.app.errors import InputError
from moseg.cases.sources import find_cases, find_scans
from moseg.cases.splits import split
from moseg.cases.validation import validate
from moseg.cli import main

CLEAN = "case,image,tight,wide\nc0,image/c0.png,tight/c0.png,wide/c0.png\nc1,image/c1.png,tight/c1.png,wide/c1.png\n"


@pytest.fixture
def table(make):
    return make.write_discs(Path("data"), 4)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        "My study,,,\n\n" + CLEAN + ",,,\n\n",
        CLEAN.replace(",", " , ").replace("case", "Case").replace("image ,", "IMAGE ,"),
        CLEAN.replace("/", "\\").replace("\n", ",,\n"),
        CLEAN.replace("wide\n", "wide,age\n").replace("png\n", "png,61\n"),
    ],
)
def test_tables_as_spreadsheets_save_them(table, text):
    table.write_text(CLEAN)
    clean = find_cases(table)
    table.write_bytes(text.encode())
    assert (find_cases(table).observers, find_cases(table).cases) == (clean.observers, clean.cases)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (bytes(range(256)), "CSV UTF-8"),
        (b"a,b\n1,2\n", "no header"),
        (b"case,image,a,b\n", "no cases"),
        (CLEAN.replace("wide\n", "tight\n").encode(), "twice"),
        (CLEAN.replace("c1,", ",").encode(), "line 3"),
    ],
)
def test_unusable_tables_say_why(table, content, message):
    table.write_bytes(content)
    with pytest.raises(InputError, match=message):
        find_cases(table)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8"])
@pytest.mark.parametrize("observer", ["Søren", "José", "Zoë\u2019s"])
def test_accents_survive_excels_encodings(table, encoding, observer):
    table.write_text(CLEAN.replace("wide", observer), encoding=encoding)
    cases = find_cases(table)
    assert (cases.observers[1], cases.cases[0].masks[1].path.parent.name) == (observer, observer)


def test_a_workbook_gives_what_its_csv_gives(table):
    table.write_text(CLEAN.replace("c0,", "10,").replace("c1,", "11,"))
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("cases")
    for row in [["My study"], [], *(line.split(",") for line in CLEAN.splitlines())]:
        sheet.append(row)
    sheet["A4"], sheet["A5"], sheet["XFD900"] = 10, 11.0, "stray"
    book.save("data/cases.xlsx")
    assert find_cases("data/cases.xlsx") == find_cases(table)

    book.copy_worksheet(sheet)
    book.save("data/cases.xlsx")
    with pytest.raises(InputError, match=r"several sheets \(cases, cases Copy\)"):
        find_cases("data/cases.xlsx")
    Path("data/cases.xlsx").write_bytes(Path("data/cases.xlsx").read_bytes()[:900])
    with pytest.raises(InputError, match="cannot be read as a table"):
        find_cases("data/cases.xlsx")


def with_column(table, name, cells):
    table.write_text(
        "\n".join(f"{row},{cell}" for row, cell in zip(table.read_text().split(), [name, *cells], strict=True))
    )
    return table


@pytest.mark.parametrize("name", ["patient_id", "Patient ID", "PatientID", "subject", "MRN"])
def test_the_patient_column_goes_by_many_names(table, name):
    dataset = validate(find_cases(with_column(table, name, ["007", "7", "P 1", "p1"])), moseg.Reading())
    assert [entry.group for entry in dataset.entries] == [0, 0, 2, 2]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("comment", ["", "wide/c1.png", "", ""]),
        ("redo", ["", "", "wide/c1.png", ""]),
        ("Bemerkung", ["", "redrawn from c1.png", "", ""]),
        ("checked by", ["see wide/c0.png for the old one", "fine", "wide/c2.png", "blurred"]),
        ("folder", ["image", "image", "wide", "wide"]),
        ("image_quality", ["good", "poor", "good", "x" * 300]),
    ],
)
def test_a_column_of_remarks_is_no_observer(table, name, cells):
    cases = find_cases(with_column(table, name, cells))
    assert (cases.observers, cases.channels) == (("tight", "wide"), ("",))
    assert name in cases.notes[0]


@pytest.mark.parametrize(
    ("name", "observers", "problems"), [("image_seg_ann", 3, 0), ("image_ann", 2, 1), ("image_prior_mask", 2, 0)]
)
def test_an_outline_becomes_a_channel_only_if_it_is_called_a_prior(table, name, observers, problems):
    shutil.copytree("data/wide", "data/third")
    cases = find_cases(with_column(table, name, [f"third/c{k}.png" for k in range(4)]))
    assert (len(cases.observers), len(validate(cases, moseg.Reading()).problems)) == (observers, problems)


def test_a_table_that_the_structures_swallowed_is_still_the_table(table):
    reply = CliRunner().invoke(main, ["check", "--structures", "255", str(table)])
    assert "4 usable cases, no problems" in reply.output
    with pytest.raises(InputError, match="but no cases"):
        moseg.train(structures=["GTV"])


def test_masks_in_each_others_rows_and_a_lost_header_are_found(make):
    lines = ["case,image,a"]
    for k, affine in enumerate([np.diag([2, 2, 3, 1.0])] * 3 + [np.eye(4)]):
        for name, voxels in zip("ia", make.disc(k, (24 + k, 24, 20)), strict=False):
            nibabel.save(nibabel.Nifti1Image(voxels, affine), f"{name}{k}.nii")
        lines.append(f"c{k},i{k}.nii,a{[1, 0, 2, 3][k]}.nii")
    Path("cases.csv").write_text("\n".join(lines))
    first, second, lost = moseg.check("cases.csv").problems
    assert "a1.nii has the grid of c1's scan" in first
    assert "a0.nii has the grid of c0's scan" in second
    assert "i3.nii has voxels of exactly 1 mm" in lost


def test_folders_and_patterns_find_what_the_table_lists(table):
    for clutter in ("image/.DS_Store", "image/._c0.png", "wide/._c0.png", "wide/notes.txt"):
        Path("data", clutter).write_text("clutter")
    listed = find_cases(table)
    for tail in ("", "/{case}.png", "/*.png"):
        assert find_cases(images="data/image" + tail, observers=["data/tight" + tail, "data/wide" + tail]) == listed
    assert [case.name for case in find_scans(["data/image"]).cases] == ["c0", "c1", "c2", "c3"]


def test_every_problem_is_listed_before_training(table):
    Path("data/tight/c0.png").unlink()
    Image.new("L", (10, 10)).save("data/wide/c1.png")
    Image.open("data/image/c3.png").save("data/wide/c2.png")
    Path("data/image/c3.png").write_bytes(Path("data/image/c3.png").read_bytes()[:200])
    with pytest.raises(InputError) as refusal:
        moseg.train(table, output="run")
    lines = str(refusal.value).splitlines()[1:]
    for line, case, cause in zip(
        lines, ["c0", "c1", "c2", "c3"], ["no such file", "10 x 10", "looks like a scan", "cannot be read"], strict=True
    ):
        assert line.startswith(f"- {case}")
        assert cause in line
    assert not Path("run").exists()


def test_a_case_is_left_out_only_if_nobody_outlined_it(table):
    table.write_text(table.read_text().replace("wide/c1.png", "").replace("tight/c2.png,wide/c2.png", ","))
    checked = moseg.check(table)
    assert (checked.cases, checked.problems) == (3, [])
    assert "c2: nobody outlined" in checked.notes[0]
    assert "tight 3, wide 2" in checked.notes[1]


@pytest.mark.parametrize("name", ["../c0", "C1"])
def test_names_that_cannot_be_folders_are_refused(table, name):
    table.write_text(table.read_text().replace("c0,", f"{name},"))
    assert "name" in moseg.check(table).problems[0]


def test_patients_and_identical_scans_are_never_split(table):
    rows = table.read_text().splitlines()
    rows.append(rows[1].replace("c0,", "copy,"))
    table.write_text(
        "\n".join(f"{row},{who}" for row, who in zip(rows, ["patient", "a", "b", "b", "c", "d"], strict=True))
    )
    dataset = validate(find_cases(table), moseg.Reading())
    assert "c0, copy have the same scan" in dataset.notes[0]
    for seed in range(5):
        assert sorted(split([entry.group for entry in dataset.entries], 3, seed)) == [(0, 4), (1, 2), (3,)]
    with pytest.raises(InputError, match="at least 4 patients"):
        split([entry.group for entry in dataset.entries], 4, 0)


def test_check_says_whether_the_observers_differ(make, table):
    assert "wide marks 2.0" in moseg.check(table, output="check.html").findings[0]
    assert Path("check.html").read_text().count("<img") == 6
    assert "no consistent difference" in moseg.check(make.write_discs(Path("alike"), radii=(8, 8))).findings[0]


@pytest.mark.parametrize(
    ("images", "observers", "cases", "patients", "marked"),
    [
        ("stare/images", ["stare/ah", "stare/vk"], 20, 20, 0.1),
        (
            "qubiq_brain_growth/{case}/image.png",
            [f"qubiq_brain_growth/{{case}}/observer{k}.png" for k in range(1, 8)],
            39,
            39,
            0.1,
        ),
        ("bu_bil/RawImages", [f"bu_bil/ExpertsAnnotations/Person{k}_ImageJ" for k in (1, 2, 4)], 28, 28, 0.05),
        (
            "chase_db1/Image_{patient}{eye}.jpg",
            [f"chase_db1/Image_{{patient}}{{eye}}_{k}HO.png" for k in ("1st", "2nd")],
            28,
            14,
            0.07,
        ),
        (
            "lidc_crops/{patient}/{nodule}/images/{case}.png",
            [f"lidc_crops/{{patient}}/{{nodule}}/mask-{k}/{{case}}.png" for k in (0, 1)],
            1506,
            87,
            0.02,
        ),
        ("msd_hippocampus/imagesTr", ["msd_hippocampus/labelsTr"], 260, 260, 0.05),
    ],
    ids=["stare", "qubiq", "bu_bil", "chase", "lidc", "hippocampus"],
)
def test_real_sets_are_read_as_they_lie(shared, images, observers, cases, patients, marked):
    root = shared / "segmentation"
    dataset = validate(
        find_cases(images=root / images, observers=[root / place for place in observers]), moseg.Reading()
    )
    assert (dataset.problems, len(dataset.entries), len({entry.group for entry in dataset.entries})) == (
        [],
        cases,
        patients,
    )
    assert marked / 5 < np.mean([dataset.load(entry).masks > 0 for entry in dataset.entries[:1]]) < marked * 5

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import moseg
from core.app.errors import InputError
from moseg.cases.sources import find_cases, find_scans
from moseg.cases.splits import split
from moseg.cases.validation import validate

CLEAN = "case,image,tight,wide\nc0,image/c0.png,tight/c0.png,wide/c0.png\nc1,image/c1.png,tight/c1.png,wide/c1.png\n"


@pytest.fixture
def table(make):
    return make.write_discs(Path("data"), 4)


def classes(table, **reading):
    dataset = validate(find_cases(table), moseg.Reading(**reading))
    dataset.require_sound()
    return np.stack([dataset.load(entry).masks for entry in dataset.entries])


def rewrite(pattern, change, suffix=".png", **options):
    for path in Path("data").glob(pattern):
        change(Image.open(path)).save(path.with_suffix(suffix), **options)
        table = Path("data/cases.csv")
        table.write_text(
            table.read_text().replace(f"{path.parent.name}/{path.name}", f"{path.parent.name}/{path.stem}{suffix}")
        )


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
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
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


def test_folders_and_patterns_find_what_the_table_lists(table):
    for clutter in ("image/.DS_Store", "image/._c0.png", "wide/._c0.png", "wide/notes.txt"):
        Path("data", clutter).write_text("clutter")
    listed = find_cases(table)
    for tail in ("", "/{case}.png", "/*.png"):
        assert find_cases(images="data/image" + tail, observers=["data/tight" + tail, "data/wide" + tail]) == listed
    assert [case.name for case in find_scans(["data/image"])] == ["c0", "c1", "c2", "c3"]


def paletted(picture):
    result = picture.point(lambda value: value == 0).convert("P")
    result.putpalette([255, 255, 255, 0, 0, 0])
    return result


def on_clear_layer(picture):
    layer = Image.new("RGBA", picture.size)
    layer.putalpha(picture)
    return layer


@pytest.mark.parametrize(
    ("change", "suffix"),
    [
        (lambda picture: picture.point(lambda value: value // 255), ".png"),
        (paletted, ".gif"),
        (lambda picture: picture.convert("1"), ".tif"),
        (lambda picture: picture.convert("F"), ".tif"),
        (lambda picture: picture.point(lambda value: 255 - value).convert("RGB"), ".png"),
        (lambda picture: Image.merge("RGB", [picture, *Image.new("LA", picture.size).split()]), ".png"),
        (on_clear_layer, ".png"),
        (lambda picture: picture, ".jpg"),
        (
            lambda picture: picture.resize((96, 80), Image.Resampling.BILINEAR).resize(
                (48, 40), Image.Resampling.LANCZOS
            ),
            ".png",
        ),
    ],
    ids=["0/1", "palette", "one bit", "float", "black on white", "red", "clear layer", "JPEG", "grey edges"],
)
def test_masks_however_stored_give_the_same_labels(table, change, suffix):
    clean = classes(table)
    rewrite("wide/*.png", change, suffix)
    assert np.array_equal(classes(table), clean)


def test_an_object_that_cannot_be_told_from_its_background_needs_the_option(table):
    def wide_band(picture):
        picture.paste(255, (0, 0, 48, 32))
        return picture

    rewrite("wide/*.png", wide_band)
    with pytest.raises(InputError, match="--object light"):
        classes(table)
    assert classes(table, object="light")[:, 1, :, :32].all()


def test_several_labels_are_kept_and_must_agree(table):
    def two_labels(values):
        return lambda picture: Image.fromarray(((np.asarray(picture) > 0) * np.repeat(values, 24)).astype(np.uint8))

    rewrite("[tw]*/*.png", two_labels([2, 5]))
    assert validate(find_cases(table), moseg.Reading()).labels == (2, 5)
    assert classes(table).max() == 2
    rewrite("wide/*.png", two_labels([100, 200]))
    assert "number their labels differently" in moseg.check(table).problems[0]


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


def test_a_case_that_one_observer_skipped_is_named_and_left_out(table):
    table.write_text(table.read_text().replace("wide/c1.png", ""))
    checked = moseg.check(table)
    assert (checked.cases, checked.problems) == (3, [])
    assert "c1: wide did not outline" in checked.notes[0]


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

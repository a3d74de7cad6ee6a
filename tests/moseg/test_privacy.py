"""What a run folder or an exported model gives away when it is passed on."""

import hashlib
import re
from pathlib import Path

import nibabel
import pytest
from synthetic_dicom import OBLIQUE, write_series

import moseg
from moseg.cases.aliases import stored_names
from moseg.cases.case import Case
from moseg.io.volume import Identity
from moseg.portable.voxels import FLIP_XY

PATIENTS = {"0093318274": "Ångström^Zoë", "KQ7740193": "Wu^Bo", "KQ2208551": "van der Berg^Wilhelmina"}


def write_patients(make, names, first_seed=0, **tags):
    lines = ["case,image,a,b"]
    for k, (case, (patient, name)) in enumerate(zip(names, PATIENTS.items(), strict=False), first_seed):
        image, *masks = make.disc(k, (24, 24, 4))
        write_series(
            Path(f"{patient}-{k}"),
            image,
            PatientID=patient,
            PatientName=name,
            SpecificCharacterSet="ISO_IR 192",
            **tags,
        )
        for observer, mask in zip("ab", masks, strict=True):
            nibabel.save(nibabel.Nifti1Image(mask, FLIP_XY @ OBLIQUE), f"{patient}-{observer}{k}.nii")
        lines.append(f"{case},{patient}-{k},{patient}-a{k}.nii,{patient}-b{k}.nii")
    Path(f"{first_seed}.csv").write_text("\n".join(lines), encoding="utf-8")
    return f"{first_seed}.csv"


def test_no_identifier_is_in_the_run_folder_at_any_time(make):
    names = ["93318274", "bo-wu-2019", "WilhelminaVanDerBerg"]
    secrets = [*names, *PATIENTS, "Wilhelmina", "Ångström"]

    def inspect(event=None):
        for path in Path("run").rglob("*"):
            content = (bytes(path) + path.read_bytes() if path.is_file() else b"").lower()
            assert [s for s in secrets for code in ("utf-8", "utf-32-le") if s.lower().encode(code) in content] == []

    table = write_patients(make, names)
    run = moseg.train(table, steps=2, folds=3, output="run", progress=lambda event: event.folder and inspect())
    inspect()
    assert {line.split(",")[0] for line in Path("run/scores.csv").read_text().splitlines()[1:]} == {
        "case-1",
        "case-2",
        "case-3",
    }
    record = Path("run/run.json").read_text()
    guesses = [run.salt + guess for patient in PATIENTS for guess in (patient, patient.lower())]
    assert not any(hashlib.sha256(guess.encode()).hexdigest()[:12] in record for guess in guesses)


def test_a_patient_is_recognised_only_by_the_account_that_trained(make, monkeypatch):
    run = moseg.train(write_patients(make, ["c0", "c1", "c2"]), steps=1)
    later = write_patients(make, ["later"], first_seed=10)
    assert "already seen the scan or the patient of later" in moseg.evaluate(run, later).notes[0]
    monkeypatch.setattr("click.get_app_dir", lambda name: "somebody else's")
    assert moseg.evaluate(run, later).notes == [
        "Only the account that trained this run can tell whether it has seen these patients before."
    ]


def test_scans_with_burnt_in_text_are_not_shown(make):
    run = moseg.train(write_patients(make, ["c0", "c1"], BurnedInAnnotation="YES"), steps=1)
    assert "Contours" not in run.report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("name", "patient", "kept"),
    [
        ("case07", None, True),
        ("im0139", None, True),
        ("B12_left", "p3", True),
        ("Okafor_Ada", None, False),
        ("okafor03", None, False),
        ("李明", None, False),
        ("KQ7740193", None, False),
        ("1961-03-14", None, False),
        ("0417_pre", "417", False),
    ],
)
def test_without_a_header_only_names_that_cannot_be_a_persons_are_kept(name, patient, kept):
    cases = [Case("c1", ()), Case(name, (), patient=patient)]
    assert stored_names(cases, [None] * 2, cautious=True) == ["c1", name if kept else "case-2"]


def test_a_word_in_every_name_is_kept_and_an_alias_takes_no_other_cases_name():
    names = ["hippocampus_001", "hippocampus_003"]
    assert stored_names([Case(name, ()) for name in names], [None] * 2, cautious=True) == names
    assert stored_names([Case("Okafor", ()), Case("case-1", ())], [None] * 2, cautious=True) == ["case-x1", "case-1"]


@pytest.mark.parametrize(("name", "kept"), [("zoe_angstrom", False), ("x93318274", False), ("liver lesion", True)])
def test_other_reports_keep_every_name_but_those_of_the_header(name, kept):
    identity = Identity("0093318274", "Ångström^Zoë^Li", (), frozenset(), frozenset())
    assert stored_names([Case(name, ())], [identity], cautious=False) == [name if kept else "case-1"]


def test_an_exported_model_holds_no_path(flat_run):
    content = moseg.export(flat_run, "model.onnx").read_bytes() + Path("model.json").read_bytes()
    assert re.findall(rb"site-packages|\w\.py\b|" + re.escape(bytes(flat_run.folder.parent)), content) == []

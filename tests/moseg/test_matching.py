"""A run's observers and channels are found in new cases by name."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import moseg
from core.app.errors import InputError
from moseg.cases.case import Case, Cases, MaskFile
from moseg.cases.matching import match_channels, match_observers


def cases_of(observers=(), channels=("",)):
    return Cases(
        observers, channels, [Case("c", tuple(map(Path, channels)), tuple(MaskFile(Path(o)) for o in observers))]
    )


@pytest.mark.parametrize(
    ("given", "files", "called"),
    [
        (("DR_MULLER", "dr li"), ["dr li", "DR_MULLER"], ("Dr Li", "Dr Müller")),
        (("test Dr Müller", "test Dr Li"), ["test Dr Li", "test Dr Müller"], ("Dr Li", "Dr Müller")),
        (("Dr Müller", "student", "Dr Li"), ["Dr Li", "Dr Müller"], ("Dr Li", "Dr Müller")),
        (("Dr Müller", "student"), ["student", "Dr Müller"], ("student", "Dr Müller")),
        (("x", "y"), ["x", "y"], ("x", "y")),
    ],
)
def test_nobodys_outlines_get_another_observers_name(given, files, called):
    matched = match_observers(cases_of(given), ("Dr Li", "Dr Müller"))
    assert ([str(file) for file in matched.cases[0].masks], matched.observers) == (files, called)


@pytest.mark.parametrize(
    ("wanted", "given", "expected"),
    [
        (("t2", "adc"), ("adc", "t2"), ["t2", "adc"]),
        (("t2", "adc"), ("adc", "dwi", "t2"), ["t2", "adc"]),
        (("", "adc"), ("adc", "t2"), ["t2", "adc"]),
        (("t2", "adc"), ("adc", "2"), ["2", "adc"]),
        (("t2", "adc"), ("1", "2"), ["1", "2"]),
        (("t2",), ("adc", "t2"), ["t2"]),
        (("t2", "adc"), ("t2", "flair"), None),
        (("t2", "adc"), ("adc",), None),
        (("t2",), ("adc",), None),
        (("t1", "t2"), ("t1c", "t2"), None),
    ],
)
def test_channels_go_by_name_and_only_nameless_ones_by_place(wanted, given, expected):
    if expected is None:
        with pytest.raises(InputError, match="The run learnt from the channels image_t"):
            match_channels(cases_of(channels=given), wanted)
    else:
        assert list(map(str, match_channels(cases_of(channels=given), wanted).cases[0].images)) == expected


def test_a_run_keeps_its_channels_names_for_predict_and_evaluate(make):
    make.write_discs(Path(), 4, (24, 24))
    Path("adc").mkdir()
    for path in Path("image").iterdir():
        ImageOps.invert(Image.open(path)).save(f"adc/{path.name}")
    Path("image").rename("t2")
    run = moseg.train(images=["t2", "adc"], observers=["tight", "wide"], steps=30)
    Path("turned.csv").write_text(
        "case,WIDE,Image ADC,image_T2,Tight\nc0,wide/c0.png,adc/c0.png,t2/c0.png,tight/c0.png"
    )
    model = moseg.Model(run)
    expected = model(model.read("t2/c0.png", "adc/c0.png")).mask(1)
    assert expected.any()
    assert np.array_equal(np.array(Image.open(moseg.predict(run, "turned.csv") / "c0/5.png")) > 0, expected)
    straight = moseg.evaluate(run, images=["t2", "adc"], observers=["tight", "wide"])
    assert np.array_equal(moseg.evaluate(run, "turned.csv").values[0], straight.values[0])

import pytest

from mostyle.views.captions import caption, painting_names


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["vangogh_starry_night.jpg"], ["Vangogh Starry Night"]),
        (
            ["the-great-wave-off-Kanagawa.PNG", "Composition VII.jpg"],
            ["The Great Wave off Kanagawa", "Composition VII"],
        ),
        (["IMG_0042.HEIC"], ["the painting"]),
        (["PXL_20260101_101112.jpg", "_.png", "神奈川.jpg"], ["painting 1", "painting 2", "神奈川"]),
        (["sea.jpg", "sea.png"], ["Sea (1)", "Sea (2)"]),
    ],
)
def test_a_painting_is_named_after_its_file(files, names):
    assert painting_names(files) == names


def test_each_of_five_images_has_its_own_caption(small_run):
    assert [caption(["Starry Night"], [1], step / 4) for step in range(5)] == [
        "A touch of Starry Night",
        "A light take on Starry Night",
        "Halfway to Starry Night",
        "Close to Starry Night",
        "All the way to Starry Night",
    ]
    assert len({small_run.label(result) for result in small_run.results}) == 4


def test_blends():
    assert caption(["A", "B"], [0.5, 0.5], 0) == "A touch of both paintings"
    assert caption(["A", "B", "C"], [0.5, 0, 0.5], 0.5) == "Halfway to A and C"
    assert caption(["A", "B", "C"], [0.4, 0.3, 0.3], None) == "A blend of 3 paintings"

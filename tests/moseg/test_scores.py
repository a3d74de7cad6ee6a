"""The measures, against libraries, published values and slow, obvious twins."""

import shutil
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from monai.metrics import compute_hausdorff_distance, compute_surface_dice
from scipy import stats

import moseg
from core.app.errors import InputError
from moseg.cases.validation import Outlined
from moseg.io.volume import Volume
from moseg.reporting import estimates
from moseg.reporting.cases import Answer, score_case
from moseg.reporting.metrics import set_scores, soft_dice, staple
from moseg.reporting.plots import curves_plot, short_names


def scored(mask, outlines, spacing, labels=1):
    scan = Volume(mask[None], np.diag([*spacing, 1]))
    case = Outlined("c", scan, np.stack(outlines), np.ones(len(outlines), bool))
    return score_case(case, Answer.of_masks(mask[None], labels), 0)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_metrics_are_monais(make):
    _, tight, wide = make.disc(0, (30, 26, 22))
    against_tight, against_empty, _ = scored(wide, [tight, 0 * tight], (0.7, 1, 2)).overall[0]
    pair = [torch.tensor(one)[None, None] for one in (wide, tight)]
    options = {"include_background": True, "spacing": (0.7, 1.0, 2.0)}
    assert against_tight[1] == pytest.approx(compute_surface_dice(*pair, [2.0], **options).item())
    assert against_tight[2] == pytest.approx(compute_hausdorff_distance(*pair, percentile=95, **options).item())
    assert against_empty.tolist() == pytest.approx([0, 0, np.linalg.norm([21, 26, 44])])


@pytest.mark.parametrize("spacing", [1.999999, 2, 2.000001, float(np.float32(2.0001))])
def test_surface_dice_forgives_a_rounded_spacing(spacing):
    mask = np.pad(np.ones((12, 12, 4), np.uint8), 3)
    assert scored(np.roll(mask, 1, 2), [mask], (1, 1, spacing)).overall[0, 0, 1] == 1


def test_labels_are_scored_apart_and_one_that_nobody_has_is_left_out():
    outline = np.zeros((12, 8, 4), np.uint8)
    outline[:4], outline[4:8] = 1, 2
    mask = outline.copy()
    mask[6:8] = 0
    scores = scored(mask, [outline], (1, 1, 2), labels=3)
    np.testing.assert_allclose(scores.by_label[:, 0, 0, 0], [1, 2 / 3, np.nan])
    assert scores.overall[0, 0, 0] == pytest.approx(5 / 6)
    np.testing.assert_allclose(scores.volumes[:, 0], [0.256, 0.128, 0])


def test_the_set_scores_follow_their_definitions():
    masks, outlines = np.random.default_rng(0).random((2, 3, 9, 9)) < 0.4
    masks[0] = outlines[0] = False

    def distance(a, b):
        return 1 - (a & b).sum() / (a | b).sum() if (a | b).any() else 0

    def between(first, second):
        return np.mean([distance(a, b) for a in first for b in second])

    energy = 2 * between(masks, outlines) - between(masks, masks) - between(outlines, outlines)
    best = min(np.mean(list(map(distance, masks, order))) for order in permutations(outlines))
    assert set_scores(masks, outlines) == pytest.approx((energy, 1 - best))
    assert soft_dice(outlines.mean(0), outlines) == 1
    assert soft_dice(np.array([0.95, 0.45]), np.ones((2, 2), bool)) == pytest.approx((4 + 5 * 2 / 3) / 9)


def test_staple_is_itks_on_the_whole_scan(make):
    outlines = make.disc(0, (50, 50, 1), (5, 7, 8, 8.5, 12))[1:]
    whole = sitk.GetArrayFromImage(sitk.STAPLE([sitk.GetImageFromArray(one) for one in outlines])) > 0.5
    assert np.array_equal(staple([one > 0 for one in outlines]), whole)


def test_the_icc_is_shrout_and_fleiss_and_the_limits_bland_and_altmans():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float)
    assert estimates.icc(ratings, np.ones((1, 6)))[0] == pytest.approx(0.29, abs=0.005)  # their table 4
    agreed, gaps = estimates.agreement(ratings[:, :2], np.arange(6)), ratings[:, 0] - ratings[:, 1]
    assert agreed.bias.value == pytest.approx(gaps.mean())
    assert agreed.upper_limit.value == pytest.approx(gaps.mean() + 1.96 * gaps.std(ddof=1))
    assert estimates.median(np.array([4, np.nan, 1, 2, 9]), np.arange(5)).value == 3


@pytest.mark.parametrize("patients", [3, 5, 30])
def test_an_interval_is_as_wide_as_students_for_the_patients(patients):
    values = np.random.default_rng(1).normal(size=patients)
    found = estimates.mean(values.repeat(20), np.arange(patients).repeat(20))
    assert found.high - found.low == pytest.approx(np.ptp(stats.ttest_1samp(values, 0).confidence_interval()), rel=0.12)


def test_a_fraction_that_never_varied_still_has_an_interval():
    exact = stats.binomtest(4, 4).proportion_ci()
    all_held, none_held = (estimates.mean(np.full(4, value), np.arange(4), estimates.FRACTION) for value in (1.0, 0.0))
    assert (all_held.low, all_held.high, none_held.low, 1 - none_held.high) == pytest.approx(
        (exact.low, 1, 0, exact.low)
    )


def test_another_tools_masks_score_as_the_run_that_made_them(make, flat_run):
    table = make.write_discs(Path("new"), 4, first_seed=50)
    own, masks = moseg.evaluate(flat_run, table), moseg.predict(flat_run, table)
    np.testing.assert_array_equal(moseg.evaluate(masks, table).values, own.values)

    one = moseg.evaluate("new/wide", table, output="one")
    assert one.values[:, 0, 1, 0].tolist() == [1] * 4
    summary = {(row["mask"], row["against"], row["measure"]): row for row in make.rows("one/summary.csv")}
    assert float(summary["mask 1", "wide", "volume_icc"]["value"]) == pytest.approx(1)
    assert {("STAPLE", "each observer", "dice"), ("all masks", "all observers", "ged")} <= summary.keys()
    assert moseg.evaluate(f"{masks}/{{case}}/5.png", table).values[:, 0].tolist() == own.values[:, 4].tolist()


def test_a_case_that_the_other_tool_left_out_is_not_dropped_silently(make):
    table = make.write_discs(Path("new"), 3)
    Path(shutil.copytree("new/wide", "theirs"), "c1.png").unlink()
    with pytest.raises(InputError, match="lacks a mask for 1 of the cases, such as c1"):
        moseg.evaluate("theirs", table)
    with pytest.raises(InputError, match="neither a run nor a folder of masks"):
        moseg.evaluate("mistyped", table)


def test_plots_call_observers_by_letter_only_if_a_name_would_not_show():
    assert short_names(["Dr Müller", "Иванова"]) == ["Dr Müller", "Иванова"]
    assert short_names(["Li", "山田"]) == short_names(["Li", "Senior consultant radiologist"]) == ["A", "B"]


def test_the_report_opens_with_five_lines_and_fits_a_phone(make, browser):
    names = ["山田 太郎", "د. ليلى", "Senior consultant neuroradiologist, second reading".replace(",", ";")]
    table = make.rewritten(make.write_discs(Path("data"), 4, radii=(6, 8, 11)), names)
    scores = moseg.evaluate("data/wide", table)
    page = browser.new_page(viewport={"width": 390, "height": 720})
    page.goto(scores.report.resolve().as_uri())
    assert page.locator(".findings li").all_inner_texts() == scores.findings
    assert len(scores.findings) == 5
    assert scores.findings[1].startswith(f"{names[2]} draws 3.")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.close()


@pytest.mark.parametrize("losses", [(0.13, 0.07), (3, 0.1)])
def test_a_loss_curve_has_a_scale_to_read(losses, monkeypatch):
    monkeypatch.setattr("moseg.reporting.plots.rendered", lambda figure: figure)
    curve = [{"step": k, "training": [[loss]], "validation": [[loss]]} for k, loss in enumerate(losses)]
    (axes,) = curves_plot([curve], ["ann"]).axes
    low, high = axes.get_ylim()
    assert sum(low <= tick <= high for tick in axes.get_yticks()) >= 3

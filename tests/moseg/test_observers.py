"""Any pattern of outlines, anonymous raters, a new colleague, and the audit."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import moseg
from core.app.errors import InputError
from moseg.cases.sources import find_cases
from moseg.cases.splits import split
from moseg.cases.validation import Outlined, validate
from moseg.cli import main
from moseg.io.volume import Volume
from moseg.reporting.audit import Audit
from moseg.reporting.overlap import dice
from moseg.reporting.verdicts import where_they_differ, who_draws_larger


def one_each(k, cells):
    return [cell * (j == k % len(cells)) for j, cell in enumerate(cells)]


def picture(path):
    return np.asarray(Image.open(path)) > 0


def test_one_observer_a_scan_gives_both_ways_and_an_audit(make):
    table = make.rewritten(make.write_discs(Path("data"), 18, (32, 32)), masks=one_each)
    checked = moseg.check(table)
    assert (checked.cases, checked.problems) == (18, [])
    assert "tight 9, wide 9" in checked.summary()
    run = moseg.train(table, steps=120)
    assert run.findings[1].startswith("wide draws 2.0")
    assert "through the model" in run.findings[1]
    scores = moseg.evaluate(run, make.write_discs(Path("new"), 3, (32, 32), first_seed=50))
    assert scores.values[:, [0, -1], [0, 1], 0].min() > 0.9
    assert 0.8 < scores.span < 1.2
    assert not any("nan" in path.read_text(encoding="utf-8").lower() for path in run.folder.glob("*.csv"))


@pytest.mark.parametrize("method", ["cosmos", "linear", "pareto-mtl", "epo"])
def test_every_method_takes_missing_outlines(make, method):
    table = make.rewritten(make.write_discs(Path("data"), 9, (24, 24), (6, 8, 10)), masks=one_each)
    assert np.isfinite(moseg.train(table, steps=4, method=method).histories[0]["curve"][-1]["validation"]).all()


def test_a_run_is_scored_on_some_of_its_observers(make, three_run):
    table = make.write_discs(Path("new"), 2, (32, 32), (6, 8, 11), first_seed=50)
    scores = moseg.evaluate(three_run, make.rewritten(table, ["widest"], lambda k, cells: cells[2:]))
    assert np.isnan(scores.values[:, :, :2]).all()
    assert {row["against"] for row in make.rows(scores.report.with_name("scores.csv"))} == {"widest"}


@pytest.mark.parametrize("seed", range(10))
def test_each_observer_is_held_out_if_they_can_be_and_always_learnt_from(seed):
    outlined = np.eye(3, dtype=bool)[[0] * 10 + [1] * 10 + [2]]
    (held_out,) = split(list(range(21)), 1, seed, outlined, learnt={0, 1, 10})
    assert outlined[list(held_out)].any(0).tolist() == [True, True, False]
    assert not {0, 1, 10} & set(held_out)


def audit_of(grow, seed=0, cases=12, learnt=0, noise=0.4):
    """Two observers take turns. The second's ellipse is `grow` wider, to the left and to the right."""
    random, audit = np.random.default_rng(seed), Audit(("first", "second"), ("label 1",), by_model=True)
    x, y = np.indices((48, 48, 1))[:2] - 23.5
    for k in range(cases):
        radius, outlined = random.uniform(11, 14), np.arange(2) == k % 2
        drawn = radius + random.normal(0, noise / 10 if k < learnt else noise)
        outline = np.hypot(x / (drawn + k % 2 * np.where(x < 0, *grow)), y / drawn) < 1
        case = Outlined(
            "c", Volume(outline[None]), (outline * outlined[:, None, None, None]).astype(np.uint8), outlined
        )
        audit.add(case, k, (np.hypot(x, y) < radius).astype(np.uint8), learnt=k < learnt)
    return audit


def test_the_audit_says_who_where_and_how_much():
    audit = audit_of((6, 0))
    ratio = audit.ratio(1, 0)
    assert 1 < ratio.low < 1 + 3 / 12.5 < ratio.high
    assert who_draws_larger(audit).startswith("second draws 1.2")
    assert "largest on the left" in where_they_differ(audit)


@pytest.mark.parametrize("learnt", [0, 10])
def test_the_audit_seldom_finds_a_difference_that_is_not_there(learnt):
    verdicts = [who_draws_larger(audit_of((0, 0), seed, learnt=learnt)) for seed in range(40)]
    assert sum("cannot tell" not in verdict for verdict in verdicts) <= 4
    assert "fewer than 3" in who_draws_larger(audit_of((6, 6), cases=4))


def test_cases_that_the_network_knows_by_heart_do_not_narrow_the_audit():
    by_heart, unseen = (audit_of((2, 2), cases=20, learnt=learnt).ratio(1, 0) for learnt in (16, 0))
    assert by_heart.high - by_heart.low > 0.7 * (unseen.high - unseen.low)


def test_anonymous_masks_are_ranked_whatever_their_column(make):
    table = make.write_discs(Path("data"), 2, radii=(6, 8, 11))
    table = make.rewritten(
        table, list("abcd"), lambda k, cells: ["", *cells[::-1]] if k else [cells[2], "", "", cells[0]]
    )
    dataset = validate(find_cases(table), moseg.Reading(), anonymous=True)
    assert dataset.observers == ("tightest", "rank 2", "most generous")
    two, three = (dataset.load(entry) for entry in dataset.entries)
    assert two.outlined.tolist() == [True, False, True]
    assert np.array_equal(two.masks[0, ..., 0].T, picture("data/tight/c0.png"))
    assert (np.diff(three.masks.sum((1, 2, 3)).astype(int)) > 0).all()


def test_anonymous_masks_run_from_empty_to_generous(make):
    """Two of three raters see the discs, and each sits in another column every time."""
    table = make.write_discs(Path("data"), 40, (32, 32), (0, 7, 10))
    run = moseg.train(make.rewritten(table, masks=lambda k, cells: np.roll(cells, k)), anonymous=True, p=3, steps=100)
    new = make.write_discs(Path("new"), 3, (32, 32), (0, 7, 10), first_seed=50)
    out = moseg.predict(run, new)
    none, tight, wide = (picture(out / f"c50/{k}.png") for k in (1, 2, 3))
    assert not none.any()
    assert (tight <= wide).all()
    assert min(dice(tight, picture("new/wide/c50.png")), dice(wide, picture("new/widest/c50.png"))) > 0.85
    assert float(make.rows(out / "review.csv")[0]["probability_marked"]) == pytest.approx(2 / 3, abs=0.08)
    assert make.rows(out / "volumes.csv")[0]["whose"] == "tightest reading"
    assert "one rater marks something and another nothing" in moseg.evaluate(run, new).findings[1]
    with pytest.raises(InputError, match="anonymous"):
        moseg.predict(run, new, observer="tight")


def test_each_mask_says_whose_it_is(make, three_run):
    make.write_discs(Path("new"), 1, (32, 32), (6, 8, 11), first_seed=50)
    out = moseg.predict(three_run, "new/image")
    whose = {row["whose"]: row["mask"] for row in make.rows(out / "volumes.csv")}
    assert sum("%" in way and " + " in way for way in whose) == 2
    for name in three_run.observers:
        asked = picture(moseg.predict(three_run, "new/image", observer=name.upper()) / f"c50/{name}.png")
        assert np.array_equal(asked, picture(out / f"c50/{whose[name]}.png"))
        assert dice(asked, picture(f"new/{name}/c50.png")) > 0.9
    said = CliRunner().invoke(main, ["predict", str(three_run.folder), "new/image", "--at", "0"]).output
    assert "Mask at-0: tight" in said
    with pytest.raises(InputError, match=r"no observer 'Li'\. Give one of: tight, wide, widest"):
        moseg.predict(three_run, "new/image", observer="Li")


def test_match_finds_the_position_that_gave_the_outlines(make, flat_run):
    table = make.write_discs(Path("new"), 5, radii=(7, 10, 13), first_seed=50)
    made = moseg.predict(flat_run, table, at=0.4)
    with_made = make.rewritten(table, ["made", "a", "b", "c"], lambda k, cells: [f"../{made}/c5{k}/at-0.4.png", *cells])
    own, tight, wide, widest = moseg.match(flat_run, with_made)
    assert own.position.value == pytest.approx(0.4, abs=0.01)
    assert "--at 0.40" in own.summary()
    assert [tight.position.value, wide.position.value] == pytest.approx([0, 1], abs=0.15)
    assert widest.position.value > wide.position.value


def test_match_says_when_it_cannot_tell(make, flat_run):
    table = make.write_discs(Path("new"), 4, radii=(7, 10, 2), first_seed=50)
    shutil.copy("new/tight/c50.png", "new/lone.png")
    mixed = make.rewritten(
        table, ["lone", "erratic", "other"], lambda k, cells: ["lone.png" * (k == 0), cells[k % 2], cells[2]]
    )
    said = CliRunner().invoke(main, ["match", str(flat_run.folder), str(mixed)]).output
    for verdict in (
        "lone: cannot tell. One patient",
        "erratic: cannot tell. The 4",
        "other: cannot tell. No mask fits",
    ):
        assert verdict in said


def test_match_names_the_nearest_of_three_observers(make, three_run):
    table = make.write_discs(Path("new"), 4, (32, 32), (8,), first_seed=50)
    (found,) = moseg.match(three_run, make.rewritten(table, ["colleague"]))
    assert (found.nearest, found.ends) == (("wide",), ("tight", "widest"))


def test_a_continued_run_learns_a_new_observer_and_keeps_the_old(make, flat_run):
    table = make.write_discs(Path("more"), 6, radii=(13,), first_seed=20)
    parent = shutil.copytree(flat_run.folder, "parent")
    words = ["train", str(make.rewritten(table, ["widest"])), "--from", parent, "--steps", "80", "-o", "run"]

    def interrupt(event):
        if event.message.startswith("Step 9"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        moseg.train(words[1], from_run=parent, steps=80, output="run", progress=interrupt)
    shutil.rmtree(parent)
    assert CliRunner().invoke(main, [*words, "--resume"], catch_exceptions=False).exit_code == 0
    scores = moseg.evaluate("run", make.write_discs(Path("new"), 3, radii=(7, 10, 13), first_seed=50))
    assert scores.values[:, scores.own_masks, range(3), 0].min() > 0.9
    assert "already seen" in moseg.evaluate("run", flat_run.folder.parent / "data/cases.csv").notes[0]


def test_a_continued_run_starts_where_the_other_ended_and_validates_on_what_that_never_learnt(make, flat_run):
    table = make.write_discs(Path("all"), 10)
    for seed in range(2):
        run = moseg.train(table, from_run=flat_run, steps=2, seed=seed)
        assert set(run.validation[0]) <= {*flat_run.validation[0], 8, 9}
        assert (
            min(
                float(row["value"])
                for row in make.rows(run.folder / "summary.csv")
                if row["measure"] == "dice" and "mask " in row["mask"]
            )
            > 0.9
        )
    with pytest.raises(InputError, match="keeps that"):
        moseg.train(table, from_run=flat_run, network="unet")

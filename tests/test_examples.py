import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("[0-9]_*.py")), ids=lambda path: path.stem)
def test_each_experiment_prints_its_table_and_draws_its_figure(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script), "--steps", "5", "--seeds", "1", "--figure", "figure.png"])
    runpy.run_path(str(script), run_name="__main__")
    table = capsys.readouterr().out
    assert "gap to the best HV" in table
    assert not re.search(r"nan|\| -\d", table)
    assert Image.open("figure.png").width > 400


@pytest.mark.parametrize("library", ["lightning", "torchjd"])
def test_the_examples_with_other_libraries_spread_along_the_front(library):
    means = runpy.run_path(str(ROOT / "examples" / f"with_{library}.py"), run_name="__main__")["means"]
    places = means[:, 0].sqrt().sort().values
    assert means.sqrt().sum(1).max() < 1.15  # the front is where the two roots add up to 1
    assert places[0] < 0.15 and places[-1] > 0.85 and places.diff().min() > 0.1


def test_hv_alone_finds_the_best_set_on_the_most_lopsided_front():
    from sinusoids import FRONTS, train

    problem = FRONTS["squared, 0.01 x squared"]
    distances = {method: problem.distance(train(problem, method, 2000, seed=2)) for method in ("hv", "linear")}
    assert distances["hv"] < 0.06 and distances["linear"] > 0.2


def test_the_best_set_beats_every_random_one():
    from sinusoids import FRONTS, REFERENCE

    import core

    problem = FRONTS["squared, absolute"]
    nearby = problem.best + 0.02 * torch.randn(50, *problem.best.shape, generator=torch.Generator().manual_seed(0))
    assert (
        core.hypervolume(problem.losses(nearby), REFERENCE)
        <= core.hypervolume(problem.losses(problem.best), REFERENCE) + 1e-3
    ).all()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda path: path.name)
def test_the_python_snippets_run(page):
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    assert {"core", "mostyle", "moseg"} & names.keys()


def test_every_documented_command_parses():
    from moseg.cli import main as moseg
    from mostyle.cli import main as mostyle

    lines = [
        shlex.split(line, comments=True)
        for page in PAGES
        for block in blocks(page, "sh")
        for line in block.splitlines()
    ]
    commands = [words for words in lines if words[:1] in (["mostyle"], ["moseg"])]
    assert len(commands) > 10
    for app, *words in commands:
        command = mostyle if app == "mostyle" else moseg.commands[words.pop(0)]
        command.make_context(app, words)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []

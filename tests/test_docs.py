"""The docs' examples run, and their tables say what the code does."""

import re
import shlex
import shutil

import pytest

from simcore.catalog.measures import CATALOGUE
from simcore.cli.main import run
from tests.processes import ROOT, skip_plots

# The tutorials and the recipes have tests of their own, and the reference's examples are the docstrings'.
TESTED_ELSEWHERE = ("tutorial.md", "shop.md", "recipes.md", "api.md")
PAGES = [
    "README.md",
    *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md") if page.name not in TESTED_ELSEWHERE),
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)


def run_commands(page):
    commands = [part.strip() for block in blocks(page, "sh") for part in re.split(r"\n|&&", block)]
    for command in (each for each in commands if each.startswith("simcore ")):
        assert run(shlex.split(command, comments=True)[1:]) == 0, command


def test_the_tutorial_reaches_its_decision(real_data, tmp_path, monkeypatch, capsys):
    for name in ("ratings.csv", "movies.csv"):
        shutil.copy(real_data / "ml-latest-small" / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    skip_plots(monkeypatch)
    run_commands("docs/tutorial.md")
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("--measures=llr", "Toy Story 2", "--measure=ease", "Finding Nemo"))


def test_the_page_for_shops_shows_what_its_commands_give(real_data, tmp_path, monkeypatch, capsys):
    shutil.copy(real_data / "online-retail" / "log.csv.xz", tmp_path)
    monkeypatch.chdir(tmp_path)
    run_commands("docs/shop.md")
    exec(*blocks("docs/shop.md", "python"), {})
    printed = capsys.readouterr().out
    assert all(
        text in printed for text in ("915 returning", "ease:lambda=2000", "--trend=7d", "CHRISTMAS", "GREEN REGENCY")
    )
    assert "12347.0,1,23498,CLASSIC BICYCLE CLIPS,0.956" in (tmp_path / "lists.csv").read_text(encoding="utf-8")
    assert all("POSTAGE" not in (tmp_path / name).read_text(encoding="utf-8") for name in ("lists.csv", "together.csv"))


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch:
        skip_plots(patch)
        run_commands(page)
    for code in blocks(page, "python"):
        exec(code, {})


def test_the_readme_shows_what_its_first_command_prints(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    for command in blocks("README.md", "sh")[0].split("&&")[-2:]:
        assert run(shlex.split(command)[1:]) == 0
    shown = blocks("README.md", "text")[0].splitlines()
    printed = capsys.readouterr().out.splitlines()[: len(shown)]
    assert printed[0].split() == shown[0].split()
    for ours, theirs in zip(printed[1:], shown[1:], strict=True):
        ours, theirs = ours.replace("%", "").split(), theirs.replace("%", "").split()
        assert ours[:2] + ours[6:] == theirs[:2] + theirs[6:]
        # A forecast's last digit may differ on another processor.
        assert list(map(float, ours[2:6])) == pytest.approx(list(map(float, theirs[2:6])), rel=0.08)


def test_the_page_of_measures_lists_the_catalogue():
    page = (ROOT / "docs" / "measures.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `([a-z][\w-]*)` \|([^|]*)\|", page, re.M))
    assert list(rows) == list(CATALOGUE)
    for name, measure in CATALOGUE.items():
        for each in measure.parameters:
            assert f"`{each.name}` ({each.default:g}; {each.minimum:g} to {each.maximum:g})" in rows[name]
        assert measure.parameters or set(re.findall("`(.*?)`", rows[name])) <= set(measure.aliases)
    assert f"{len(CATALOGUE)} " in (ROOT / "README.md").read_text(encoding="utf-8")


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]

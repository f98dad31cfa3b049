"""The docs' examples run, and their tables say what the code does."""

import re
import shlex
import shutil

import pytest

import simcore
from simcore.catalog.measures import CATALOGUE
from simcore.cli.main import run
from tests.processes import ROOT

PAGES = [
    "README.md",
    *(
        f"docs/{name}.md"
        for name in ("measures", "computing", "trust", "stability", "recommending", "input", "sources")
    ),
    *(
        f"docs/{name}.md"
        for name in ("results", "serving", "migrating", "file-format", "advice", "trust", "contributing")
    ),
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
    monkeypatch.setattr("simcore.report.page.write_report", lambda *_: None)
    run_commands("docs/tutorial.md")
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("--measures=llr", "Toy Story 2", "--measure=ease", "Finding Nemo"))


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("simcore.report.page.write_report", lambda *_: None)
    run_commands(page)
    for code in blocks(page, "python"):
        exec(code, {})
    if page == "README.md":  # a forecast's last digit may differ on another processor
        printed = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
        assert all(line.split()[:2] in printed for line in blocks(page, "text")[0].splitlines())


def test_the_page_of_measures_lists_the_catalogue():
    page = (ROOT / "docs" / "measures.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `([a-z][\w-]*)` \|([^|]*)\|", page, re.M))
    assert list(rows) == list(CATALOGUE)
    for name, measure in CATALOGUE.items():
        for each in measure.parameters:
            assert f"`{each.name}` ({each.default:g}; {each.minimum:g} to {each.maximum:g})" in rows[name]
        assert measure.parameters or set(re.findall("`(.*?)`", rows[name])) <= set(measure.aliases)
    assert len(simcore.measures()) == 27


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]

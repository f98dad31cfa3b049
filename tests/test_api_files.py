"""Editors and type checkers see the API as it is, and its reference is true."""

import inspect
import re
import shutil
import subprocess
import sys

import pytest

import simcore
from simcore.options.signatures import parse_args_section, split_docstring
from tests.processes import ROOT, skip_plots
from tools.api_files import FILES, python_example

FUNCTIONS = [name for name in simcore.__all__ if name.islower()]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_generated_files_are_current(path):
    is_current = path.read_text(encoding="utf-8") == FILES[path]()
    assert is_current, "Run: python -m tools.api_files"


def test_mypy_accepts_right_programs_and_refuses_each_wrong_line():
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "--cache-dir=.mypy_cache/typed", "tests/typed"]
    report = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    lines = (ROOT / "tests" / "typed" / "refused.py").read_text().splitlines()
    wrong = {("refused", str(number)) for number, line in enumerate(lines, 1) if line.startswith("simcore.")}
    assert set(re.findall(r"(\w+)\.pyi?:(\d+): error", report.stdout)) == wrong, report.stdout + report.stderr


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_describes_every_option_and_the_outcome_and_its_example_runs(name, tmp_path, monkeypatch):
    function = getattr(simcore, name)
    sections = split_docstring(function.__doc__)[1]
    assert set(parse_args_section(sections.get("Args", ""))) == set(inspect.signature(function).parameters)
    assert function.__name__ == name
    assert f"simcore.{name}(" in python_example(function.__doc__)
    assert "Returns" in sections or inspect.signature(function).return_annotation is None
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    skip_plots(monkeypatch)
    exec(python_example(function.__doc__), {"simcore": simcore})

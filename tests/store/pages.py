"""The sections, code blocks and tables of a docs page."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def section(page, heading):
    return (DOCS / page).read_text(encoding="utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]


def code_blocks(page, heading, language):
    return re.findall(rf"```{language}\n(.*?)```", section(page, heading), re.DOTALL)


def run_python(page, heading):
    (code,) = code_blocks(page, heading, "python")
    names = {}
    exec(code, names)
    return names


def table(page, heading):
    lines = [line for line in section(page, heading).splitlines() if line.startswith("|")][2:]
    return [[cell.strip().replace("`", "") for cell in line.split("|")[1:-1]] for line in lines]

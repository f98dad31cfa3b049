from dataclasses import fields
from pathlib import Path

from simcore.errors import format_flag
from simcore.options.read_options import ReadOptions
from simcore.readers.cells import FAMILIAR_LABELS


def test_the_manual_lists_every_option_and_familiar_name():
    page = (Path(__file__).parents[2] / "docs" / "input.md").read_text(encoding="utf-8")
    assert [option.name for option in fields(ReadOptions) if f"`{format_flag(option.name)}" not in page] == []
    for role, groups in FAMILIAR_LABELS.items():
        assert f"| {role} | {'; '.join(group.replace(' ', ', ') for group in groups)} |" in page

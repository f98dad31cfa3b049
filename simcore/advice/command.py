"""The command line that gives a candidate's lists."""

import os
from collections.abc import Sequence
from typing import Any

from simcore.advice.candidates import Candidate
from simcore.catalog.specs import MeasureSpec
from simcore.options.command_lines import format_command
from simcore.readers.inputs import reading_options


def command_for(
    candidate: Candidate, specs: Sequence[MeasureSpec], input: Any, length: int, seed: int, options: dict[str, Any]
) -> str:
    """`options` are those that advice was given. An input that is no file is written INPUT."""
    settings = candidate.options | {"measure": candidate.model(specs).spec.typed, "length": length}
    settings |= {"seed": seed} if seed and candidate.filter == "stability" else {}
    settings |= {name: options[name] for name in ("include_seen", "memory") if options.get(name)}
    settings |= reading_options(options)
    if not isinstance(settings.get("names", ""), str):
        settings = {name: value for name, value in settings.items() if name not in ("names", "name_column")}
    path = os.fsdecode(input) if isinstance(input, str | os.PathLike) else "INPUT"
    return format_command("recommend", [path], settings)

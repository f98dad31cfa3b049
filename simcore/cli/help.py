"""Help pages."""

import textwrap
from collections.abc import Iterable

from simcore.cli.commands import SUMMARIES, Command, Option

_WIDTH, _MARGIN = 100, 32


def overview() -> str:
    return "\n\n".join(
        [
            "simcore: how similar are the objects of a bipartite network, and can that be trusted?",
            "Usage: simcore COMMAND [arguments] [--option=value]\n"
            "       simcore COMMAND --help\n"
            "       simcore --version",
            _section("Commands", SUMMARIES.items(), 14),
            "Example:\n  simcore compute ratings.csv similar.h5 --top-k=100\n  simcore neighbors similar.h5 227",
        ]
    )


def page(command: Command) -> str:
    arguments = {name.upper(): help for name, help in command.arguments.items()}
    parts = [
        " ".join(["Usage: simcore", command.name, *arguments, "[--option=value]"]),
        "\n\n".join(textwrap.fill(paragraph, _WIDTH) for paragraph in command.description.split("\n\n")),
        "Example:\n" + textwrap.indent(command.example, "  "),
    ]
    if arguments:
        parts.append(_section("Arguments", arguments.items()))
    for group in dict.fromkeys(option.group for option in command.options.values()):
        options = [option for option in command.options.values() if option.group == group]
        parts.append(_section(group, [(_spelling(option), option.help) for option in options]))
    return "\n\n".join(parts)


def _spelling(option: Option) -> str:
    """The flag with its default first."""
    if bool in option.kinds:
        return option.flag
    if option.words:
        return f"{option.flag}={'|'.join(sorted(option.words, key=lambda word: word != option.default))}"
    if option.default is None:
        return f"{option.flag}=..."
    return (
        f"{option.flag}={option.default:g}" if isinstance(option.default, float) else f"{option.flag}={option.default}"
    )


def _section(title: str, entries: Iterable[tuple[str, str]], margin: int = _MARGIN) -> str:
    lines = [f"{title}:"]
    for name, help in entries:
        lead = f"  {name}  "
        if len(lead) > margin:
            lines.append(lead.rstrip())
            lead = ""
        lines += textwrap.wrap(
            help,
            _WIDTH,
            initial_indent=lead.ljust(margin),
            subsequent_indent=" " * margin,
            break_on_hyphens=False,
        )
    return "\n".join(lines)

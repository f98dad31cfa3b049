"""Which delimiter a text has, and how its lines split into cells."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

from simcore.errors import InputError, shortened
from simcore.readers.sources.grid import Row
from simcore.readers.values.cell_kinds import is_number, unguard

SPACES = " "
RARE_COMMENT_MARKS = ("!", "//")
NAMED_DELIMITERS = {"tab": "\t", "::": "::", "semicolon": ";", "pipe": "|", "comma": ",", "space": SPACES}
_SPACED_DECIMAL_COMMA = re.compile(r"[^\s,]+(\s+[^\s,]+)+\s+-?\d+,\d+(\s+[^\s,]+)?")


def delimiter_name(delimiter: str) -> str:
    return next((name for name, text in NAMED_DELIMITERS.items() if text == delimiter), delimiter)


def given_delimiter(typed: str, flag: str = "--delimiter") -> str:
    if not typed or set(typed) & set('"\r\n'):
        raise InputError(f"{flag} is {typed!r}. Give one of {', '.join(NAMED_DELIMITERS)}, or its text.")
    return {**NAMED_DELIMITERS, "\\t": "\t", "spaces": SPACES}.get(typed.lower(), typed)


def find_delimiter(lines: list[str], name: str, even_rows: bool) -> str:
    """Spaces come last, since they also stand inside ids."""
    if lines and (hint := re.fullmatch(r'"?sep=([^"])"?', lines[0])):
        return hint[1]
    marks_of_comments = ("#", "%", *RARE_COMMENT_MARKS)
    text = "\n".join([line for line in lines if line.strip() and not line.startswith(marks_of_comments)] or lines)
    unquoted = re.sub(r'(?<![^\s,;|:])"[^"]*"(?![^\s,;|:])', "q", text)
    lines = [line for line in unquoted.split("\n") if line.strip()]
    least = len(lines) / 2 if even_rows else 1
    marks = [mark for mark in NAMED_DELIMITERS.values() if mark != SPACES]
    present = [mark for mark in marks if sum(mark in line for line in lines) >= max(least, 1)]
    if not present:
        # A short table under a long title still shows its delimiter in its last lines.
        present = [mark for mark in marks if len(lines) > 2 and all(mark in line for line in lines[-2:])]
    if not present:
        return SPACES
    if not even_rows:
        return max(present, key=lambda mark: sum(mark in line for line in lines))
    if all(line.strip().count("\t") > 1 for line in lines):
        return "\t"  # however uneven: tabs do not stand inside cells, as the other marks do
    best = max(present, key=lambda mark: _merit(lines, mark))
    with_commas = [line.strip() for line in lines if "," in line]
    if best == "," and all(map(_SPACED_DECIMAL_COMMA.fullmatch, with_commas)):
        if len(with_commas) < len(lines):
            return SPACES
        raise InputError(
            f"{name}: in {shortened(with_commas[0])} the comma may separate cells or mark decimals. "
            "Give --delimiter=comma or --delimiter=space."
        )
    return best


def _merit(lines: list[str], mark: str) -> tuple[int, bool]:
    """How many lines have the commonest width, and whether a cell of the last is a number."""
    widths = Counter(line.count(mark) for line in lines if mark in line)
    numeric = any(is_number(cell.strip()) for cell in lines[-1].split(mark))
    return max(widths.values()), numeric


def split_rows(text: str, first_line: int, delimiter: str) -> Iterator[Row]:
    """Quotes count only where they enclose a whole cell; any other quote is part of the text."""
    text = text.replace("\r\n", "\n").replace("\r", "\n") + "\n"
    position, line = 0, first_line
    while position < len(text):
        end = text.index("\n", position)
        plain, taken = text[position:end], 1
        if '"' in plain and not plain.startswith(("# ", "% ")):
            cells, end = _quoted_cells(text, position, delimiter)
            taken += text.count("\n", position, end)
        elif delimiter == SPACES:
            cells = [cell.strip() for cell in plain.replace("\t", " ").split(" ") if cell]
        else:
            cells = [cell.strip() for cell in plain.split(delimiter)]
        if any(cells):
            yield Row(line, cells)
        position, line = end + 1, line + taken


def _quoted_cells(text: str, position: int, delimiter: str) -> tuple[list[str], int]:
    cells = []
    while match := _cell_pattern(delimiter).match(text, position):
        doubled, escaped, bare, ending = match.groups()
        if doubled is not None:
            cells.append(doubled.replace('""', '"').strip())
        elif escaped is not None:
            cells.append(escaped.replace('\\"', '"').strip())
        else:
            cells.append(bare.strip())
        position = match.end()
        if ending.endswith("\n"):
            break
    return list(map(unguard, cells)), position - 1


@cache
def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    if delimiter == SPACES:
        padding, ending = r"[ \t]*+", r"[ \t]*\n|[ \t]"
    else:
        padding, ending = " *+", rf"\n|{re.escape(delimiter)}"
    in_quotes = r'"((?:[^"]++|"")*+)"|"((?:[^"\\\n]++|\\.)*+)"'
    after = "" if delimiter == SPACES else padding
    return re.compile(rf"{padding}(?:(?:{in_quotes}){after}|(.*?))({ending})")

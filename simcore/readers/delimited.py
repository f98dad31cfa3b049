"""Which delimiter a text has, and how its lines split into cells.

Delimited text as a grid. pyarrow parses regular blocks; the rest are split line by line.
"""

import io
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial, reduce
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from simcore.data.arrow import to_arrow_texts
from simcore.errors import InputError, short_repr
from simcore.options.read_options import ReadOptions
from simcore.readers.cells import is_number, unguard
from simcore.readers.grid import HEAD_ROWS, ColumnBatch, Grid, GridRow
from simcore.readers.streams import TextBlock, read_text_blocks

SPACES = " "
RARE_COMMENT_MARKS = ("!", "//")
NAMED_DELIMITERS = {"tab": "\t", "::": "::", "semicolon": ";", "pipe": "|", "comma": ",", "space": SPACES}
_SPACED_DECIMAL_COMMA = re.compile(r"[^\s,]+(\s+[^\s,]+)+\s+-?\d+,\d+(\s+[^\s,]+)?")


def delimiter_name(delimiter: str) -> str:
    return next((name for name, text in NAMED_DELIMITERS.items() if text == delimiter), delimiter)


def parse_delimiter(typed: str, flag: str = "--delimiter") -> str:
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
            f"{name}: in {short_repr(with_commas[0])} the comma may separate cells or mark decimals. "
            "Give --delimiter=comma or --delimiter=space."
        )
    return best


def _merit(lines: list[str], mark: str) -> tuple[int, bool]:
    """How many lines have the commonest width, and whether a cell of the last is a number."""
    widths = Counter(line.count(mark) for line in lines if mark in line)
    numeric = any(is_number(cell.strip()) for cell in lines[-1].split(mark))
    return max(widths.values()), numeric


def split_rows(text: str, first_line: int, delimiter: str) -> Iterator[GridRow]:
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
            yield GridRow(line, cells)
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


Kinds = dict[int, pa.DataType]
_HEAD_BYTES = 2**18
# Working copies of this size stay in the cache.
CACHED_BYTES = 2**18


class DelimitedText(Grid):
    unit = "line"
    delimiter: str

    def __init__(
        self, stream: io.BufferedReader, name: str, options: ReadOptions, delimiter: str | None = None
    ) -> None:
        self.name = name
        blocks = _from_line(read_text_blocks(stream, name, options.encoding), (options.skip_lines or 0) + 1)
        first: list[TextBlock] = []
        for block in blocks:
            first.append(block)
            if sum(each.line_count for each in first) > HEAD_ROWS or len(first) > 100:
                break
            if len(block.data) > _HEAD_BYTES and sum(each.line_count for each in first) > 20:
                break
        self._blocks = chain(first, blocks)
        text = _opening_text(first)
        if not text.strip():
            raise InputError(f"{name} is empty. Give a file with one link a line.")
        if re.match(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*<(\?xml|!doctype|html)', text, re.IGNORECASE):
            raise InputError(f"{name} holds JSON, XML or HTML. Save the links as CSV or Parquet.")
        rows = HEAD_ROWS if delimiter is None else HEAD_ROWS // 10  # the layout is known, as for a folder's later files
        if options.delimiter is not None:
            delimiter = parse_delimiter(options.delimiter)
        if delimiter is None:
            lines = re.split(r"\r\n|\r|\n", text, maxsplit=HEAD_ROWS)[:HEAD_ROWS]
            delimiter = find_delimiter(lines, name, options.format not in ("baskets", "adjacency"))
        self.delimiter = delimiter
        self.allows_short_rows = options.user is not None and options.object is not None
        # Any other delimiter may stand inside a cell, where it would shift the rest of the row.
        self.allows_long_rows = delimiter == "\t" and str(options.user).isdigit() and str(options.object).isdigit()
        self.head = list(islice(split_rows(text, first[0].first_line, delimiter), rows))
        if len(text) >= _HEAD_BYTES // 4 and 20 < len(self.head) < rows:
            self.head.pop()  # it may be cut short inside a quoted cell

    def describe_source(self) -> dict[str, str]:
        return {"delimiter": delimiter_name(self.delimiter)}

    def uncommented(self, row: GridRow) -> list[str]:
        cells = super().uncommented(row)
        return cells[1:] if self.delimiter == SPACES and not cells[0] else cells

    def rows(self, first_line: int) -> Iterator[GridRow]:
        for block in self._filled_blocks(first_line):
            yield from split_rows(block.data.decode(), block.first_line, self.delimiter)

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], ColumnBatch]]:
        rows = [row.cells for row in self.head if row.line >= first_line and len(row.cells) == width]
        whole = {
            column: pa.int32() if all(len(cells[column]) < 9 for cells in rows) else pa.int64()
            for column in columns
            if all(cells[column].isdigit() for cells in rows)
        }
        for block in self._filled_blocks(first_line):
            yield partial(self._batch, block, width, columns, whole)

    def _filled_blocks(self, first_line: int) -> Iterator[TextBlock]:
        return (block for block in _from_line(self._blocks, first_line) if not block.data.isspace())

    def _batch(self, block: TextBlock, width: int, columns: list[int], whole: Kinds) -> ColumnBatch:
        return _parsed_by_arrow(block, self.delimiter, width, columns, whole) or self.batch_of(
            split_rows(block.data.decode(), block.first_line, self.delimiter), width, columns
        )


def _from_line(blocks: Iterator[TextBlock], line: int) -> Iterator[TextBlock]:
    for block in blocks:
        rest = block.from_line(line) if block.first_line < line else block
        if rest.data and not rest.data.isspace():
            yield rest


def _opening_text(blocks: list[TextBlock]) -> str:
    """Whole lines, enough of them to judge the layout on."""
    data = blocks[0].data if len(blocks) == 1 else b"".join(block.data for block in blocks)
    line_count = max(sum(block.line_count for block in blocks), 1)
    end = re.compile(rb"[\r\n]").search(data, max(_HEAD_BYTES, 40 * len(data) // line_count))
    return data[: end.start() if end else None].decode()


def _parsed_by_arrow(
    block: TextBlock, delimiter: str, width: int, columns: list[int], whole: Kinds
) -> ColumnBatch | None:
    """None where pyarrow fails, or would read the block otherwise than `split_rows`.

    The `whole` columns are tried as integers, which takes half the time of texts.
    """
    data, mark = block.data, delimiter.encode()
    has_quotes = b'"' in data
    if has_quotes and not (len(mark) == 1 and _is_plainly_quoted(data, delimiter)):
        return None
    if delimiter == SPACES and not has_quotes:
        data = _single_spaced(data)
    elif len(mark) > 1:
        data, mark = data.replace(mark, b"\x1f"), b"\x1f"
        if mark in block.data:
            return None
    names = [str(column) for column in range(width)]
    whole = whole if whole and _holds_only_plain_numbers(data, mark) else {}
    kinds = {names[column]: whole.get(column, pa.string()) for column in columns}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=mark.decode(), quote_char='"' if has_quotes else False),
            pyarrow.csv.ConvertOptions(
                column_types=kinds, include_columns=[names[each] for each in columns], check_utf8=False, null_values=[]
            ),
        )
    except pa.ArrowInvalid:
        return _parsed_by_arrow(block, delimiter, width, columns, {}) if whole else None
    lines: Sequence[int] = range(block.first_line, block.first_line + block.line_count)
    if table.num_rows != len(lines):
        lines = [line for line, text in zip(lines, data.splitlines(), strict=False) if text]
    if table.num_rows != len(lines) or not lines:
        return None
    arrays = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table]
    return ColumnBatch(arrays, lines)


def _holds_only_plain_numbers(data: bytes, mark: bytes) -> bool:
    """Whether a cell that parses as an integer is spelled just as that integer: not as 007, -0 or 0x7."""
    marks = {*mark, *b"\n", *(b"\r" if b"\r" in data else b"")}
    for first in range(0, len(data), CACHED_BYTES):
        codes = np.frombuffer(data, np.uint8)[first : first + CACHED_BYTES + 2]
        ends, digits = reduce(operator.or_, (codes == each for each in marks)), codes - np.uint8(ord("0")) < 10
        if (
            not (ends | digits | (codes == ord("."))).all()
            or (ends[:-2] & (codes[1:-1] == ord("0")) & digits[2:]).any()
        ):
            return False
    return not (data[:1] == b"0" and data[1:2].isdigit())


def _is_plainly_quoted(data: bytes, delimiter: str) -> bool:
    mark = rf"\x{ord(delimiter):02x}"
    bare = r'[^"\s]+' if delimiter == SPACES else rf'[^"\r\n{mark}]*'
    cell = rf'(?:"(?:[^"\r\n]|"")*"|{bare})'
    row = f"(?:{cell}(?:{mark}{cell})*)?"
    text = to_arrow_texts([data.decode()]).cast(pa.large_binary())
    return bool(pc.match_substring_regex(text, rf"\A{row}(?:[\r\n]{row})*\z")[0].as_py())


def _single_spaced(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")

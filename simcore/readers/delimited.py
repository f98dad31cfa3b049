"""Delimited text, such as CSV, as a grid.

The delimiter is detected on the first lines. `split_rows` defines how lines split into cells. pyarrow's CSV parser is
far faster, and takes every block that it is sure to read in the same way.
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
from simcore.readers.cells import is_number, unwrap_formula
from simcore.readers.grid import HEAD_ROWS, ColumnBatch, Grid, GridRow
from simcore.readers.streams import TextBlock, read_text_blocks

SPACES = " "
"""As a delimiter, it stands for any run of spaces and tabs."""
RARE_COMMENT_MARKS = ("!", "//")
NAMED_DELIMITERS = {"tab": "\t", "::": "::", "semicolon": ";", "pipe": "|", "comma": ",", "space": SPACES}
CACHED_BYTES = 2**18  # working copies of this size stay in the processor's cache
# The layout is judged on about so many bytes, or on more if the lines are long.
_HEAD_BYTES = 2**18
_MIN_HEAD_LINES = 20
_MAX_HEAD_BLOCKS = 100
_INT32_DIGITS = 9  # every number with this many digits fits
_SPACED_DECIMAL_COMMA = re.compile(r"[^\s,]+(\s+[^\s,]+)+\s+-?\d+,\d+(\s+[^\s,]+)?")

ColumnTypes = dict[int, pa.DataType]


class DelimitedText(Grid):
    """A text with a row on each line. Pass a `delimiter` if it is known, as for the later files of a folder."""

    unit = "line"
    delimiter: str

    def __init__(
        self, stream: io.BufferedReader, name: str, options: ReadOptions, delimiter: str | None = None
    ) -> None:
        self.name = name
        blocks = _skip_to_line(read_text_blocks(stream, name, options.encoding), (options.skip_lines or 0) + 1)
        head_blocks = _take_head_blocks(blocks)
        self._blocks = chain(head_blocks, blocks)
        text = _decode_head(head_blocks)
        if not text.strip():
            raise InputError(f"{name} is empty. Give a file with one link a line.")
        if re.match(r'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*<(\?xml|!doctype|html)', text, re.IGNORECASE):
            raise InputError(f"{name} holds JSON, XML or HTML. Save the links as CSV or Parquet.")
        head_rows = HEAD_ROWS if delimiter is None else HEAD_ROWS // 10
        if options.delimiter is not None:
            delimiter = parse_delimiter(options.delimiter)
        if delimiter is None:
            lines = re.split(r"\r\n|\r|\n", text, maxsplit=HEAD_ROWS)[:HEAD_ROWS]
            delimiter = _detect_delimiter(lines, name, options.format not in ("baskets", "adjacency"))
        self.delimiter = delimiter
        self.allows_short_rows = options.user is not None and options.object is not None
        # Any other delimiter may stand inside a cell, where it would shift the rest of the row.
        self.allows_long_rows = delimiter == "\t" and str(options.user).isdigit() and str(options.object).isdigit()
        self.head = list(islice(split_rows(text, head_blocks[0].first_line, delimiter), head_rows))
        if len(text) >= _HEAD_BYTES // 4 and _MIN_HEAD_LINES < len(self.head) < head_rows:
            self.head.pop()  # it may be cut short inside a quoted cell

    def describe_source(self) -> dict[str, str]:
        """Return the name of the delimiter."""
        return {"delimiter": delimiter_name(self.delimiter)}

    def strip_comment_mark(self, row: GridRow) -> list[str]:
        """Return the cells of a comment. Between spaces, its mark may have been a cell of its own."""
        cells = super().strip_comment_mark(row)
        return cells[1:] if self.delimiter == SPACES and not cells[0] else cells

    def rows(self, first_line: int) -> Iterator[GridRow]:
        """Yield the rows, split in Python."""
        for block in _skip_to_line(self._blocks, first_line):
            yield from split_rows(block.data.decode(), block.first_line, self.delimiter)

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], ColumnBatch]]:
        """Yield a function for each block. Columns that begin with whole numbers are tried as integers."""
        rows = [row.cells for row in self.head if row.line >= first_line and len(row.cells) == width]
        integer_types = {
            column: pa.int32() if all(len(cells[column]) < _INT32_DIGITS for cells in rows) else pa.int64()
            for column in columns
            if all(cells[column].isdigit() for cells in rows)
        }
        for block in _skip_to_line(self._blocks, first_line):
            yield partial(self._parse_block, block, width, columns, integer_types)

    def _parse_block(self, block: TextBlock, width: int, columns: list[int], integer_types: ColumnTypes) -> ColumnBatch:
        if batch := _parse_with_arrow(block, self.delimiter, width, columns, integer_types):
            return batch
        return self.make_batch(split_rows(block.data.decode(), block.first_line, self.delimiter), width, columns)


def _skip_to_line(blocks: Iterator[TextBlock], line: int) -> Iterator[TextBlock]:
    """Yield the blocks from this line on, less the blank ones."""
    for block in blocks:
        rest = block.from_line(line) if block.first_line < line else block
        if rest.data and not rest.data.isspace():
            yield rest


def _take_head_blocks(blocks: Iterator[TextBlock]) -> list[TextBlock]:
    """Take as many blocks as are needed to judge the layout."""
    head = []
    line_count = 0
    for block in blocks:
        head.append(block)
        line_count += block.line_count
        enough_lines = _MIN_HEAD_LINES if len(block.data) > _HEAD_BYTES else HEAD_ROWS
        if line_count > enough_lines or len(head) > _MAX_HEAD_BLOCKS:
            break
    return head


def _decode_head(blocks: list[TextBlock]) -> str:
    """Return the first whole lines of the blocks, enough to judge the layout on."""
    data = b"".join(block.data for block in blocks)
    line_count = max(sum(block.line_count for block in blocks), 1)
    end = re.compile(rb"[\r\n]").search(data, max(_HEAD_BYTES, 2 * _MIN_HEAD_LINES * len(data) // line_count))
    return data[: end.start() if end else None].decode()


def delimiter_name(delimiter: str) -> str:
    """Return the delimiter as --delimiter spells it."""
    return next((name for name, text in NAMED_DELIMITERS.items() if text == delimiter), delimiter)


def parse_delimiter(typed: str, flag: str = "--delimiter") -> str:
    """Return the delimiter that the value of an option stands for."""
    if not typed or set(typed) & set('"\r\n'):
        raise InputError(f"{flag} is {typed!r}. Give one of {', '.join(NAMED_DELIMITERS)}, or its text.")
    return {**NAMED_DELIMITERS, "\\t": "\t", "spaces": SPACES}.get(typed.lower(), typed)


def _detect_delimiter(lines: list[str], name: str, even_rows: bool) -> str:
    """Return the mark that splits the lines most evenly, or else SPACES, which also stand inside ids.

    `even_rows` says that all rows should have the same number of cells, which baskets do not.
    """
    if lines and (hint := re.fullmatch(r'"?sep=([^"])"?', lines[0])):
        return hint[1]
    marks_of_comments = ("#", "%", *RARE_COMMENT_MARKS)
    text = "\n".join([line for line in lines if line.strip() and not line.startswith(marks_of_comments)] or lines)
    unquoted = re.sub(r'(?<![^\s,;|:])"[^"]*"(?![^\s,;|:])', "q", text)
    lines = [line for line in unquoted.split("\n") if line.strip()]
    min_lines = len(lines) / 2 if even_rows else 1
    marks = [mark for mark in NAMED_DELIMITERS.values() if mark != SPACES]
    present = [mark for mark in marks if sum(mark in line for line in lines) >= max(min_lines, 1)]
    if not present:
        # A short table under a long title still shows its delimiter in its last lines.
        present = [mark for mark in marks if len(lines) > 2 and all(mark in line for line in lines[-2:])]
    if not present:
        return SPACES
    if not even_rows:
        return max(present, key=lambda mark: sum(mark in line for line in lines))
    if all(line.strip().count("\t") > 1 for line in lines):
        return "\t"  # however uneven: tabs do not stand inside cells, as the other marks do
    best = max(present, key=lambda mark: _score_delimiter(lines, mark))
    with_commas = [line.strip() for line in lines if "," in line]
    if best == "," and all(map(_SPACED_DECIMAL_COMMA.fullmatch, with_commas)):
        if len(with_commas) < len(lines):
            return SPACES
        raise InputError(
            f"{name}: in {short_repr(with_commas[0])} the comma may separate cells or mark decimals. "
            "Give --delimiter=comma or --delimiter=space."
        )
    return best


def _score_delimiter(lines: list[str], mark: str) -> tuple[int, bool]:
    """Return how many lines have the commonest width and, to break ties, whether the last line has a number."""
    widths = Counter(line.count(mark) for line in lines if mark in line)
    numeric = any(is_number(cell.strip()) for cell in lines[-1].split(mark))
    return max(widths.values()), numeric


def split_rows(text: str, first_line: int, delimiter: str) -> Iterator[GridRow]:
    """Yield the rows of a text. Quotes count only around a whole cell; any other quote is part of the text."""
    text = text.replace("\r\n", "\n").replace("\r", "\n") + "\n"
    position = 0
    line = first_line
    while position < len(text):
        end = text.index("\n", position)
        plain = text[position:end]
        line_count = 1
        if '"' in plain and not plain.startswith(("# ", "% ")):
            cells, end = _split_quoted_row(text, position, delimiter)
            line_count += text.count("\n", position, end)
        elif delimiter == SPACES:
            cells = [cell.strip() for cell in plain.replace("\t", " ").split(" ") if cell]
        else:
            cells = [cell.strip() for cell in plain.split(delimiter)]
        if any(cells):
            yield GridRow(line, cells)
        position = end + 1
        line += line_count


def _split_quoted_row(text: str, position: int, delimiter: str) -> tuple[list[str], int]:
    """Return the cells of the row that starts at `position`, and the position of its line end."""
    cells = []
    while match := _compile_cell_pattern(delimiter).match(text, position):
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
    return list(map(unwrap_formula, cells)), position - 1


@cache
def _compile_cell_pattern(delimiter: str) -> re.Pattern[str]:
    """Return a pattern whose groups are a cell with doubled quotes, with escaped quotes or bare, and its ending."""
    if delimiter == SPACES:
        padding, ending = r"[ \t]*+", r"[ \t]*\n|[ \t]"
    else:
        padding, ending = " *+", rf"\n|{re.escape(delimiter)}"
    in_quotes = r'"((?:[^"]++|"")*+)"|"((?:[^"\\\n]++|\\.)*+)"'
    after = "" if delimiter == SPACES else padding
    return re.compile(rf"{padding}(?:(?:{in_quotes}){after}|(.*?))({ending})")


def _parse_with_arrow(
    block: TextBlock, delimiter: str, width: int, columns: list[int], integer_types: ColumnTypes
) -> ColumnBatch | None:
    """Return these columns of a block, or None where pyarrow fails or would read it otherwise than `split_rows`.

    The columns in `integer_types` are tried as integers, which takes half the time of texts.
    """
    data = block.data
    mark = delimiter.encode()
    has_quotes = b'"' in data
    if has_quotes and not (len(mark) == 1 and _is_plainly_quoted(data, delimiter)):
        return None
    if delimiter == SPACES and not has_quotes:
        data = _collapse_spaces(data)
    elif len(mark) > 1:
        # pyarrow takes a delimiter of one byte only.
        if b"\x1f" in data:
            return None
        data = data.replace(mark, b"\x1f")
        mark = b"\x1f"
    names = [str(column) for column in range(width)]
    if integer_types and not _holds_only_plain_numbers(data, mark):
        integer_types = {}
    types = {names[column]: integer_types.get(column, pa.string()) for column in columns}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=mark.decode(), quote_char='"' if has_quotes else False),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=[names[column] for column in columns],
                check_utf8=False,
                null_values=[],
            ),
        )
    except pa.ArrowInvalid:
        return _parse_with_arrow(block, delimiter, width, columns, {}) if integer_types else None
    lines: Sequence[int] = range(block.first_line, block.first_line + block.line_count)
    if table.num_rows != len(lines):
        lines = [line for line, text in zip(lines, data.splitlines(), strict=False) if text]
    if table.num_rows != len(lines) or not lines:
        return None
    arrays = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table]
    return ColumnBatch(arrays, lines)


def _holds_only_plain_numbers(data: bytes, mark: bytes) -> bool:
    """Return whether every cell that parses as an integer is spelled just as that integer: not as 007, -0 or 0x7."""
    marks = {*mark, *b"\n", *(b"\r" if b"\r" in data else b"")}
    for first in range(0, len(data), CACHED_BYTES):
        codes = np.frombuffer(data, np.uint8)[first : first + CACHED_BYTES + 2]
        ends = reduce(operator.or_, (codes == code for code in marks))
        digits = codes - np.uint8(ord("0")) < 10
        leading_zeros = ends[:-2] & (codes[1:-1] == ord("0")) & digits[2:]
        if leading_zeros.any() or not (ends | digits | (codes == ord("."))).all():
            return False
    return not (data[:1] == b"0" and data[1:2].isdigit())


def _is_plainly_quoted(data: bytes, delimiter: str) -> bool:
    """Return whether all quotes enclose whole cells, none of which holds a line break."""
    mark = rf"\x{ord(delimiter):02x}"
    bare = r'[^"\s]+' if delimiter == SPACES else rf'[^"\r\n{mark}]*'
    cell = rf'(?:"(?:[^"\r\n]|"")*"|{bare})'
    row = f"(?:{cell}(?:{mark}{cell})*)?"
    text = to_arrow_texts([data.decode()]).cast(pa.large_binary())
    return bool(pc.match_substring_regex(text, rf"\A{row}(?:[\r\n]{row})*\z")[0].as_py())


def _collapse_spaces(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")

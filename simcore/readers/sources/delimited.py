"""Delimited text as a grid. pyarrow parses regular blocks; the rest are split line by line."""

import io
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from simcore.errors import InputError
from simcore.options.read_options import ReadOptions
from simcore.readers.sources.dialect import SPACES, delimiter_name, find_delimiter, given_delimiter, split_rows
from simcore.readers.sources.grid import HEAD_ROWS, Batch, Grid, Row
from simcore.readers.sources.text_blocks import Block, blocks_of
from simcore.readers.values.buffers import arrow_texts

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
        blocks = _from_line(blocks_of(stream, name, options.encoding), (options.skip_lines or 0) + 1)
        first: list[Block] = []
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
            delimiter = given_delimiter(options.delimiter)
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

    def described(self) -> dict[str, str]:
        return {"delimiter": delimiter_name(self.delimiter)}

    def uncommented(self, row: Row) -> list[str]:
        cells = super().uncommented(row)
        return cells[1:] if self.delimiter == SPACES and not cells[0] else cells

    def rows(self, first_line: int) -> Iterator[Row]:
        for block in self._filled_blocks(first_line):
            yield from split_rows(block.data.decode(), block.first_line, self.delimiter)

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], Batch]]:
        rows = [row.cells for row in self.head if row.line >= first_line and len(row.cells) == width]
        whole = {
            column: pa.int32() if all(len(cells[column]) < 9 for cells in rows) else pa.int64()
            for column in columns
            if all(cells[column].isdigit() for cells in rows)
        }
        for block in self._filled_blocks(first_line):
            yield partial(self._batch, block, width, columns, whole)

    def _filled_blocks(self, first_line: int) -> Iterator[Block]:
        return (block for block in _from_line(self._blocks, first_line) if not block.data.isspace())

    def _batch(self, block: Block, width: int, columns: list[int], whole: Kinds) -> Batch:
        return _parsed_by_arrow(block, self.delimiter, width, columns, whole) or self.batch_of(
            split_rows(block.data.decode(), block.first_line, self.delimiter), width, columns
        )


def _from_line(blocks: Iterator[Block], line: int) -> Iterator[Block]:
    for block in blocks:
        rest = block.from_line(line) if block.first_line < line else block
        if rest.data and not rest.data.isspace():
            yield rest


def _opening_text(blocks: list[Block]) -> str:
    """Whole lines, enough of them to judge the layout on."""
    data = blocks[0].data if len(blocks) == 1 else b"".join(block.data for block in blocks)
    line_count = max(sum(block.line_count for block in blocks), 1)
    end = re.compile(rb"[\r\n]").search(data, max(_HEAD_BYTES, 40 * len(data) // line_count))
    return data[: end.start() if end else None].decode()


def _parsed_by_arrow(block: Block, delimiter: str, width: int, columns: list[int], whole: Kinds) -> Batch | None:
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
    return Batch(arrays, lines)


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
    text = arrow_texts([data.decode()]).cast(pa.large_binary())
    return bool(pc.match_substring_regex(text, rf"\A{row}(?:[\r\n]{row})*\z")[0].as_py())


def _single_spaced(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b" \n", b"\n").replace(b"\n ", b"\n").strip(b" ")

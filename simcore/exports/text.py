"""What the text formats share: cells as Arrow arrays, the guard against spreadsheet formulas, and writing lines.

Lines are built a batch at a time with Arrow's string functions, and are built and compressed in threads.
"""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from simcore.data.arrow import to_arrow_texts
from simcore.exports.pairs import ExportJob, PairBatch, PairColumn
from simcore.log import log
from simcore.runtime.threads import results_in_order

BATCH_BYTES = 8 << 20
# A number, with the most markup that any format puts around it.
CELL_BYTES = 48
LINES_AT_ONCE = 1 << 14
GZIP_LEVEL = 1
GZIP_WRAPPER = 31

# Text that has apostrophes before a formula gets one more, so that no two ids become the same.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")
_SIGNED_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")
# A spreadsheet may split at any of these, whatever the file's own separator.
_NEEDS_QUOTES = re.compile(r'[,;\t"\r\n]')
# Only these need a closer look.
_SUSPECT = f"^[^0-9A-Za-z]|{_NEEDS_QUOTES.pattern}"


def guard_formula(text: str) -> str:
    """Return the text with an apostrophe in front, if a spreadsheet would run it as a formula."""
    return "'" + text if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def quote_cell(text: str) -> str:
    """Return the text as a cell of a CSV file."""
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def format_csv_cells(values: Iterable[str], kind: str, exact: bool) -> pa.Array:
    """Return texts as cells, guarded against formulas unless `exact`. The warning calls them `kind`."""
    texts = to_arrow_texts(values)
    is_suspect = pc.match_substring_regex(texts, _SUSPECT)
    suspects = texts.filter(is_suspect).to_pylist()
    guarded = suspects if exact else list(map(guard_formula, suspects))
    if count := sum(old != new for old, new in zip(suspects, guarded, strict=True)):
        log.warning(
            f"A spreadsheet would take {count} of the {kind} for formulas, so each got a leading '. "
            "--exact-ids writes them as they are."
        )
    return pc.replace_with_mask(texts, is_suspect, to_arrow_texts(map(quote_cell, guarded)))


def join_cells(cells: Iterable[pa.Array], separator: str) -> pa.Array:
    """Return the lines of a delimited file, from its columns of cells."""
    parts = [part for column in cells for part in (separator, column)]
    return concatenate_texts(*parts[1:], "\n")


def column_to_arrow(column: PairColumn) -> pa.Array:
    """Return a column as an Arrow array, with a null where the pair is unlisted."""
    return pa.array(column.values, mask=column.unlisted)


def split_batches(stream: Iterable[PairBatch], labels: pa.Array) -> Iterator[PairBatch]:
    """Cut batches so that their text stays small, however long the labels are."""
    longest = pc.max(pc.binary_length(labels)).as_py() or 0
    for pairs in stream:
        step = max(1, BATCH_BYTES // (2 * longest + CELL_BYTES * len(pairs.columns)))
        yield from (pairs[start : start + step] for start in range(0, len(pairs), step))


def write_lines(file: BinaryIO, job: ExportJob, lines: Iterable[str]) -> None:
    """Write lines that are made in Python, such as a heading. Each gets a newline."""
    remaining = iter(lines)
    while some := list(islice(remaining, LINES_AT_ONCE)):
        file.write(_compress("\n".join([*some, ""]).encode(), job.gzip))


def write_pairs(file: BinaryIO, job: ExportJob, labels: pa.Array, render: Callable[[PairBatch], pa.Array]) -> int:
    """Write the text that `render` makes of each pair, with its own newline, and return their number.

    `labels` only sizes the batches. A value that a measure lacks for a pair is null in `format_numbers`.
    """

    def encode(pairs: PairBatch) -> tuple[int, bytes | memoryview]:
        return len(pairs), _compress(text_bytes(render(pairs)), job.gzip)

    total = 0
    with ThreadPoolExecutor(job.threads) as threads:
        futures = (threads.submit(encode, pairs) for pairs in split_batches(job.pairs, labels))
        for count, data in results_in_order(futures, 2 * job.threads):
            file.write(data)
            total += count
    return total


def text_bytes(lines: pa.Array) -> memoryview:
    """Return the bytes of an array of strings, end to end, without a copy."""
    _, offsets, data = lines.buffers()
    start, stop = np.frombuffer(offsets, np.int64)[[lines.offset, lines.offset + len(lines)]]
    return memoryview(data)[start:stop]


def format_numbers(column: PairColumn) -> pa.Array:
    """Return the shortest digits that read back as each stored value; null where it is unlisted."""
    return column_to_arrow(column).cast(pa.large_string())


def concatenate_texts(*parts: pa.Array | str, nulls: str = "replace") -> pa.Array:
    """Concatenate row by row. A null counts as empty, or with `emit_null` makes its row null."""
    typed = [pa.scalar(part, pa.large_string()) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*typed, null_handling=nulls)


def _compress(data: bytes | memoryview, gzip: bool) -> bytes | memoryview:
    # Gzip members laid end to end are one gzip file.
    return zlib.compress(data, GZIP_LEVEL, GZIP_WRAPPER) if gzip else data

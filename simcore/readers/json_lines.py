"""JSON Lines as a grid: an object on each line, whose keys name the columns.

pyarrow parses the blocks, and Python's `json` any block that pyarrow cannot, as where a key changes its type. pyarrow
is always given a schema. Left to infer one, it stores every key at any depth for every row, which takes quadratic
memory if each row has keys of its own.
"""

import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from simcore.data.arrow import to_arrow_binary, to_arrow_numbers, to_numpy_flags
from simcore.errors import InputError, short_repr
from simcore.options.read_options import ReadOptions
from simcore.readers.arrow_tables import TypedGrid, choose_keys, to_arrow_column, to_text_rows
from simcore.readers.cells import find_roles
from simcore.readers.grid import HEAD_ROWS, ColumnBatch, GridRow
from simcore.readers.streams import TextBlock, read_text_blocks

_SAMPLE_ROWS = 20  # mostly these show all keys and their types
_MAX_KNOWN_KEYS = 1000
_MAX_DEPTH = 12  # lines that are nested more deeply are parsed by Python
# Columns that may be unused are parsed only within these bounds.
_MAX_TYPED_CELLS, _MAX_STRICT_COLUMNS = 2**21, 16
_ARROW_TYPES: list[tuple[set[type], pa.DataType]] = [
    (set(), pa.null()),
    ({bool}, pa.bool_()),
    ({int}, pa.int64()),
    ({int, float}, pa.float64()),
]
_STRING = r'"(?:[^"\\]|\\.)*"'
_BIOM = re.compile(
    rb'"format"\s*:\s*"Biological Observation Matrix|"matrix_(element_)?type"\s*:\s*"(sparse|dense|int|float)"'
)

Records = dict[int, dict[str, Any]]
"""The object on each line, by the number of the line."""


class JsonLines(TypedGrid):
    """A JSON Lines file. The keys in its first block are the columns."""

    unit = "line"

    def __init__(self, stream: io.BufferedReader, name: str, options: ReadOptions) -> None:
        self.name = name
        _refuse_biom(stream.peek(io.DEFAULT_BUFFER_SIZE), name)  # before its one line is found too long
        blocks = (block for block in read_text_blocks(stream, name, options.encoding) if not block.data.isspace())
        first = next(blocks)
        _refuse_biom(first.data, name)
        self._blocks = chain([first], blocks)
        schema, batch = self._parse_first_block(first, options)
        self._head_batch = ColumnBatch([array[:HEAD_ROWS] for array in batch.columns], batch.lines)
        super().__init__(name, schema)
        self._known_keys = frozenset(schema.names[:_MAX_KNOWN_KEYS])
        # The roles that a key further down could still claim.
        self._open_roles = {role for role in ("rating", "time") if getattr(options, role) is None}
        self._open_roles -= find_roles(schema.names)

    def _read_first_rows(self) -> list[GridRow]:
        return to_text_rows(self._head_batch.columns, self._head_batch.lines)

    def rows(self, first_line: int) -> Iterator[GridRow]:
        """Yield all rows, with their values as text."""
        for block in self._blocks:
            batch = self._parse_block(block, self.schema)
            yield from to_text_rows(batch.columns, batch.lines)

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], ColumnBatch]]:
        """Yield a function for each block."""
        return (partial(self._parse_columns, block, columns) for block in self._blocks)

    def _parse_first_block(self, block: TextBlock, options: ReadOptions) -> tuple[pa.Schema, ColumnBatch]:
        """Return the schema, and the columns of at least the first rows."""
        schema = _infer_schema(self._load_records(_number_lines(block), _SAMPLE_ROWS), options)
        if batch := _parse_strictly(block, schema):
            return schema, batch
        records = self._load_records(_number_lines(block))
        schema = _infer_schema(records, options)
        if len(schema) * block.line_count > _MAX_TYPED_CELLS:
            return schema, _records_to_batch(dict(islice(records.items(), HEAD_ROWS)), schema)
        batch = _parse_with_arrow(block, schema, "ignore") or _records_to_batch(records, schema)
        return pa.schema(zip(schema.names, (array.type for array in batch.columns), strict=True)), batch

    def _parse_columns(self, block: TextBlock, columns: list[int]) -> ColumnBatch:
        if self._open_roles:
            if batch := _parse_strictly(block, self.schema):
                return self.make_plain_batch([batch.columns[column] for column in columns], columns, batch.lines)
            self._refuse_late_keys(block)
        batch = self._parse_block(block, pa.schema([self.schema.field(column) for column in columns]))
        return self.make_plain_batch(batch.columns, columns, batch.lines)

    def _parse_block(self, block: TextBlock, schema: pa.Schema) -> ColumnBatch:
        if batch := _parse_with_arrow(block, schema, "ignore"):
            return batch
        return _records_to_batch(self._load_records(_number_lines(block)), schema)

    def _refuse_late_keys(self, block: TextBlock) -> None:
        """Raise InputError for a key that is no column, but would have been the rating or the time."""
        records = self._load_records(_find_lines_with_other_keys(block, self._known_keys))
        for key in dict.fromkeys(chain.from_iterable(records.values())):
            for role in find_roles([key]) & self._open_roles:
                raise InputError(
                    f"{self.name}: the key {short_repr(key)} only appears after line {block.first_line - 1:,}, too "
                    f"late to be a column. Move a line that has it to the top, or give --{role}=none."
                )
            if len(self._known_keys) < _MAX_KNOWN_KEYS:
                self._known_keys |= {key}

    def _load_records(self, lines: Iterable[tuple[int, bytes]], limit: int | None = None) -> Records:
        """Parse the numbered lines with Python, up to a `limit` of records."""
        filled = ((line, text) for line, text in lines if text.strip())
        return {line: self._load_record(line, text) for line, text in islice(filled, limit)}

    def _load_record(self, line: int, text: bytes) -> dict[str, Any]:
        try:
            record = json.loads(text)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            return record
        citation = f"{self.locate(line)}: {short_repr(text.decode())}"
        if text.lstrip().startswith((b"#", b"%", b"//", b"/*", b"--")):
            raise InputError(f"{citation} is a comment, which JSON Lines does not allow. Remove the comments.")
        raise InputError(
            f"{citation} is not one whole JSON object. "
            "Give JSON Lines, with an object for each link on a line of its own."
        )


def _number_lines(block: TextBlock) -> Iterator[tuple[int, bytes]]:
    return enumerate(block.data.splitlines(), block.first_line)


def _infer_schema(records: Records, options: ReadOptions) -> pa.Schema:
    values = defaultdict(list)
    for record in records.values():
        for key, value in record.items():
            values[key].append(value)
    keys = choose_keys(list(values), options)
    # JSON can spell half a surrogate pair, which Arrow cannot store.
    return pa.schema([(key.encode(errors="backslashreplace"), _infer_type(values[key])) for key in keys])


def _infer_type(values: list[Any], depth: int = 0) -> pa.DataType:
    """Return the type to parse these values as. pyarrow's own inference would import pandas, which is slow."""
    kinds = set(map(type, values)) - {type(None)}
    if dict in kinds or depth > _MAX_DEPTH:
        return pa.struct([])
    if list in kinds:
        entries = [entry for value in values if isinstance(value, list) for entry in value]
        return pa.list_(_infer_type(entries, depth + 1))
    return next((arrow_type for allowed, arrow_type in _ARROW_TYPES if kinds <= allowed), pa.string())


def _records_to_batch(records: Records, schema: pa.Schema) -> ColumnBatch:
    columns = [to_arrow_column([record.get(key) for record in records.values()]) for key in schema.names]
    return ColumnBatch(columns, list(records))


def _parse_strictly(block: TextBlock, schema: pa.Schema) -> ColumnBatch | None:
    """Return all columns if the block has no other keys. For a few flat columns, that is the quickest way to tell."""
    if len(schema) > _MAX_STRICT_COLUMNS or any(map(pa.types.is_struct, schema.types)):
        return None
    return _parse_with_arrow(block, schema, "error")


def _parse_with_arrow(block: TextBlock, schema: pa.Schema, other_keys: str) -> ColumnBatch | None:
    """Return the columns, or None where pyarrow fails or would read them otherwise than Python.

    `other_keys` says what to do with a key that the schema lacks: "ignore" or "error".
    """
    if block.data.count(b"\n{") + 1 != block.line_count or not block.data.startswith(b"{"):
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block.data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior=other_keys),
        )
    except pa.ArrowException:
        return None
    if table.num_rows != block.line_count or any(map(_is_rounded, table.columns)):
        return None
    lines = range(block.first_line, block.first_line + block.line_count)
    return ColumnBatch([column.combine_chunks() for column in table], lines)


def _is_rounded(column: pa.ChunkedArray) -> bool:
    """Return whether pyarrow may have read an id beyond 63 bits as a float."""
    return bool(column.type == pa.float64() and (pc.max(column).as_py() or 0) >= 2**63)


def _find_lines_with_other_keys(block: TextBlock, keys: Iterable[str]) -> Iterator[tuple[int, bytes]]:
    """Return the numbered lines that may have a key but these. A regular expression rules out the others quickly."""
    text = to_arrow_binary(block.data, [0, len(block.data)])
    if b"\r" in block.data:
        text = pc.replace_substring(pc.replace_substring(text, "\r\n", "\n"), "\r", "\n")
    lines = pc.split_pattern(text, "\n").flatten()
    others = np.flatnonzero(~to_numpy_flags(pc.match_substring_regex(lines, _make_line_pattern(keys))))
    return zip((others + block.first_line).tolist(), lines.take(to_arrow_numbers(others)).to_pylist(), strict=True)


def _make_line_pattern(keys: Iterable[str]) -> str:
    """Return a regular expression for an object with no keys but these. The objects inside it may have any."""
    inner = rf'\{{(?:[^"{{}}]|{_STRING})*\}}'
    for _ in range(_MAX_DEPTH):
        inner = rf'\{{(?:[^"{{}}]|{_STRING}|{inner})*\}}'
    spellings = {json.dumps(key, ensure_ascii=escaped) for key in keys for escaped in (True, False)}
    encoded = sorted(spelling.encode(errors="surrogatepass") for spelling in spellings)
    known = "|".join("".join(rf"\x{byte:02x}" for byte in spelling) for spelling in encoded)
    return rf'\A\s*\{{(?:[^"{{}}:]|(?:{known})\s*:|{_STRING}|{inner})*\}}\s*\z'


def _refuse_biom(start: bytes, name: str) -> None:
    if b"\n{" not in start and _BIOM.search(start):
        raise biom_error(name)


def biom_error(name: str) -> InputError:
    """Return the refusal of a BIOM table, which may be JSON or HDF5."""
    return InputError(
        f"{name} is a BIOM table. Convert it with `biom convert --to-tsv -i IN -o OUT`, "
        "and read that with --format=table."
    )

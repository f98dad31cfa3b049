"""JSON Lines as a grid: an object a line, whose keys name the columns.

pyarrow parses a block unless a key changes its type in it. It is always given a schema: left to infer one, it stores
every key at any depth for every row, which takes quadratic memory if each row has keys of its own.
"""

import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from simcore.data.arrow import to_arrow_numbers, to_numpy_flags
from simcore.errors import InputError, short_repr
from simcore.options.read_options import ReadOptions
from simcore.readers.arrow_tables import TypedGrid, choose_keys, to_arrow_column, to_text_rows
from simcore.readers.grid import HEAD_ROWS, ColumnBatch, GridRow
from simcore.readers.labels import find_roles
from simcore.readers.streams import TextBlock, read_text_blocks

Records = dict[int, dict[str, Any]]
"""The object on each line."""
Columns = tuple[list[pa.Array], Sequence[int]]
"""An array for each column, and the line of each row."""

_SAMPLE_ROWS, _MOST_KNOWN_KEYS = 20, 1000
_MOST_LEVELS = 12  # lines that are nested more deeply are parsed by Python
# Columns that may be unused are parsed only within these bounds.
_MOST_TYPED_CELLS, _MOST_STRICT_COLUMNS = 2**21, 16
_TYPES: list[tuple[set[type], pa.DataType]] = [
    (set(), pa.null()),
    ({bool}, pa.bool_()),
    ({int}, pa.int64()),
    ({int, float}, pa.float64()),
]
_STRING = r'"(?:[^"\\]|\\.)*"'
_BIOM = re.compile(
    rb'"format"\s*:\s*"Biological Observation Matrix|"matrix_(element_)?type"\s*:\s*"(sparse|dense|int|float)"'
)


class JsonLines(TypedGrid):
    """The keys of the first block are the columns."""

    unit = "line"

    def __init__(self, stream: io.BufferedReader, name: str, options: ReadOptions) -> None:
        self.name = name
        _refuse_biom(stream.peek(io.DEFAULT_BUFFER_SIZE), name)  # before its one line is found too long
        blocks = read_text_blocks(stream, name, options.encoding)
        first = next(block for block in blocks if not block.data.isspace())
        _refuse_biom(first.data, name)
        self._blocks = chain([first], blocks)
        schema, (arrays, lines) = self._parse_first_block(first, options)
        self._first = [array[:HEAD_ROWS] for array in arrays], lines
        super().__init__(name, schema)
        unnamed = {role for role in ("rating", "time") if getattr(options, role) is None}
        self._open_roles = unnamed - find_roles(schema.names)

    def _first_rows(self) -> list[GridRow]:
        return to_text_rows(*self._first)

    def rows(self, first_line: int) -> Iterator[GridRow]:
        for block in self._blocks:
            yield from to_text_rows(*self._parse_block(block, self.schema))

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], ColumnBatch]]:
        schema = pa.schema([self.schema.field(column) for column in columns])

        def batch(block: TextBlock) -> ColumnBatch:
            if self._open_roles:
                if parsed := _parse_strictly(block, self.schema):
                    arrays, lines = parsed
                    return self.plain_batch([arrays[column] for column in columns], columns, lines)
                self._refuse_late_keys(block)
            arrays, lines = self._parse_block(block, schema)
            return self.plain_batch(arrays, columns, lines)

        return (partial(batch, block) for block in self._blocks if not block.data.isspace())

    def _parse_first_block(self, block: TextBlock, options: ReadOptions) -> tuple[pa.Schema, Columns]:
        """Return the schema, and the columns of at least the first rows."""
        schema = _infer_schema(self._load_records(_number_lines(block), _SAMPLE_ROWS), options)
        self._known_keys = frozenset(schema.names[:_MOST_KNOWN_KEYS])
        if parsed := _parse_strictly(block, schema):
            return schema, parsed
        head = self._load_records(_number_lines(block), HEAD_ROWS)
        self._known_keys = frozenset(_list_keys(head)[:_MOST_KNOWN_KEYS])
        schema = _infer_schema(head | self._load_records_with_new_keys(block), options)
        if len(schema) * block.line_count > _MOST_TYPED_CELLS:
            return schema, (_make_columns(head, schema), list(head))
        arrays, lines = self._parse_block(block, schema)  # a line below the head may widen a type
        return pa.schema(zip(schema.names, (array.type for array in arrays), strict=True)), (arrays, lines)

    def _refuse_late_keys(self, block: TextBlock) -> None:
        """Refuse a key that is no column, but would have been the rating or the time."""
        for key in _list_keys(self._load_records_with_new_keys(block)):
            for role in find_roles([key]) & self._open_roles:
                raise InputError(
                    f"{self.name}: the key {short_repr(key)} only appears after line {block.first_line - 1:,}, too "
                    f"late to be a column. Move a line that has it to the top, or give --{role}=none."
                )
            if len(self._known_keys) < _MOST_KNOWN_KEYS:
                self._known_keys |= {key}

    def _load_records_with_new_keys(self, block: TextBlock) -> Records:
        """Parse the lines that may have a key which is not known. A regular expression rules out the others."""
        offsets = to_arrow_numbers(np.array([0, len(block.data)], np.int64)).buffers()[1]
        text = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, pa.py_buffer(block.data)])
        if b"\r" in block.data:
            text = pc.replace_substring(pc.replace_substring(text, "\r\n", "\n"), "\r", "\n")
        lines = pc.split_pattern(text, "\n").flatten()
        others = np.flatnonzero(~to_numpy_flags(pc.match_substring_regex(lines, _make_line_pattern(self._known_keys))))
        texts = lines.take(to_arrow_numbers(others)).to_pylist()
        return self._load_records(zip((others + block.first_line).tolist(), texts, strict=True))

    def _parse_block(self, block: TextBlock, schema: pa.Schema) -> Columns:
        if parsed := _parse_with_arrow(block, schema, "ignore"):
            return parsed
        records = self._load_records(_number_lines(block))
        return _make_columns(records, schema), list(records)

    def _load_records(self, lines: Iterable[tuple[int, bytes]], most: int | None = None) -> Records:
        filled = ((line, text) for line, text in lines if text.strip())
        return {line: self._load_record(line, text) for line, text in islice(filled, most)}

    def _load_record(self, line: int, text: bytes) -> dict[str, Any]:
        try:
            record = json.loads(text)
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            return record
        place = f"{self.place(line)}: {short_repr(text.decode())}"
        if text.lstrip().startswith((b"#", b"%", b"//", b"/*", b"--")):
            raise InputError(f"{place} is a comment, which JSON Lines does not allow. Remove the comments.")
        raise InputError(
            f"{place} is not one whole JSON object. Give JSON Lines, with an object for each link on a line of its own."
        )


def biom_error(name: str) -> InputError:
    """Return the refusal of a BIOM table, which may be JSON or HDF5."""
    return InputError(
        f"{name} is a BIOM table. Convert it with `biom convert --to-tsv -i IN -o OUT`, "
        "and read that with --format=table."
    )


def _refuse_biom(start: bytes, name: str) -> None:
    if b"\n{" not in start and _BIOM.search(start):
        raise biom_error(name)


def _number_lines(block: TextBlock) -> Iterator[tuple[int, bytes]]:
    return enumerate(block.data.splitlines(), block.first_line)


def _list_keys(records: Records) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(records.values())))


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
    if dict in kinds or depth > _MOST_LEVELS:
        return pa.struct([])
    if list in kinds:
        entries = [entry for value in values if isinstance(value, list) for entry in value]
        return pa.list_(_infer_type(entries, depth + 1))
    return next((arrow_type for allowed, arrow_type in _TYPES if kinds <= allowed), pa.string())


def _make_columns(records: Records, schema: pa.Schema) -> list[pa.Array]:
    return [to_arrow_column([record.get(key) for record in records.values()]) for key in schema.names]


def _make_line_pattern(keys: Iterable[str]) -> str:
    """Return a regular expression for an object with no keys but these. The objects inside it may have any."""
    inner = rf'\{{(?:[^"{{}}]|{_STRING})*\}}'
    for _ in range(_MOST_LEVELS):
        inner = rf'\{{(?:[^"{{}}]|{_STRING}|{inner})*\}}'
    spellings = {json.dumps(key, ensure_ascii=escaped) for key in keys for escaped in (True, False)}
    encoded = sorted(each.encode(errors="surrogatepass") for each in spellings)
    known = "|".join("".join(rf"\x{byte:02x}" for byte in each) for each in encoded)
    return rf'\A\s*\{{(?:[^"{{}}:]|(?:{known})\s*:|{_STRING}|{inner})*\}}\s*\z'


def _parse_strictly(block: TextBlock, schema: pa.Schema) -> Columns | None:
    """Return all columns if the block has no other keys. For a few flat columns, that is the quickest way to tell."""
    if len(schema) > _MOST_STRICT_COLUMNS or any(map(pa.types.is_struct, schema.types)):
        return None
    return _parse_with_arrow(block, schema, "error")


def _parse_with_arrow(block: TextBlock, schema: pa.Schema, other_keys: str) -> Columns | None:
    """Return the columns, or None where pyarrow fails or would read them otherwise than Python."""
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
    return [column.combine_chunks() for column in table], range(block.first_line, block.first_line + block.line_count)


def _is_rounded(column: pa.ChunkedArray) -> bool:
    """pyarrow reads an id beyond 63 bits as a float."""
    return bool(column.type == pa.float64() and (pc.max(column).as_py() or 0) >= 2**63)

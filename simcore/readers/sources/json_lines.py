"""JSON Lines as a grid: an object a line, whose keys name the columns."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from simcore.errors import InputError, shortened
from simcore.options.read_options import ReadOptions
from simcore.readers.layouts.labels import roles_in
from simcore.readers.sources.arrow_table import TypedGrid, array_of, text_rows
from simcore.readers.sources.grid import HEAD_ROWS, Batch, Row
from simcore.readers.sources.text_blocks import Block, blocks_of


class JsonLines(TypedGrid):
    """The keys of the first block are the columns. pyarrow parses a block unless a key changes its type in it."""

    unit = "line"

    def __init__(self, stream: io.BufferedReader, name: str, options: ReadOptions) -> None:
        self.name, self._open_roles = name, set[str]()
        blocks = blocks_of(stream, name, options.encoding)
        first = next(block for block in blocks if not block.data.isspace())
        self._blocks = chain([first], blocks)
        table, lines = self._parsed(first, None)
        schema = pa.schema([field.with_type(_as_written(field.type)) for field in table.schema])
        if schema != table.schema:
            table, lines = self._parsed(first, schema)
        super().__init__(name, schema)
        unnamed = {role for role in ("rating", "time") if getattr(options, role) is None}
        self._open_roles = unnamed - roles_in(schema.names)
        self._first = [column[:HEAD_ROWS].combine_chunks() for column in table], lines

    def _first_rows(self) -> list[Row]:
        return text_rows(*self._first)

    def rows(self, first_line: int) -> Iterator[Row]:
        for block in self._blocks:
            table, lines = self._parsed(block, self.schema)
            yield from text_rows([table[n].combine_chunks() for n in range(len(self.schema))], lines)

    def batches(self, first_line: int, width: int, columns: list[int]) -> Iterator[Callable[[], Batch]]:
        def batch(block: Block) -> Batch:
            table, lines = self._parsed(block, pa.schema([self.schema.field(column) for column in columns]))
            for key in set(table.column_names) - set(self.schema.names):
                for role in roles_in([key]) & self._open_roles:
                    raise InputError(
                        f"{self.name}: the key {shortened(key)} only appears after line {block.first_line - 1:,}, too "
                        f"late to be a column. Move a line that has it to the top, or give --{role}=none."
                    )
            return self.plain_batch([table[n].combine_chunks() for n in range(len(columns))], columns, lines)

        return (partial(batch, block) for block in self._blocks if not block.data.isspace())

    def _parsed(self, block: Block, schema: pa.Schema | None) -> tuple[pa.Table, Sequence[int]]:
        """The schema's columns come first. The other keys follow while one of them could still take a role."""
        others = "infer" if schema is None or self._open_roles else "ignore"
        lines: Sequence[int] = range(block.first_line, block.first_line + block.line_count)
        if block.data.count(b"\n{") + 1 == len(lines) and block.data.startswith(b"{"):
            try:
                table = pyarrow.json.read_json(
                    pa.BufferReader(block.data),
                    pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
                    pyarrow.json.ParseOptions(schema, unexpected_field_behavior=others),
                )
                if table.num_rows == len(lines) and not any(map(_is_rounded, table.columns)):
                    return table, lines
            except pa.ArrowException:
                pass
        texts = zip(lines, block.data.splitlines(), strict=False)
        records = {line: self._record(line, text) for line, text in texts if text.strip()}
        keys = dict.fromkeys(chain(schema.names if schema else (), *(records.values() if others == "infer" else ())))
        return pa.table({key: array_of([record.get(key) for record in records.values()]) for key in keys}), [*records]

    def _record(self, line: int, text: bytes) -> dict[str, Any]:
        try:
            record = json.loads(text)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(
                f"{self.place(line)}: {shortened(text.decode())} is not one whole JSON object. "
                "Give JSON Lines, with an object for each link on a line of its own."
            )
        return record


def _is_rounded(column: pa.ChunkedArray) -> bool:
    """pyarrow reads an id beyond 63 bits as a float."""
    return bool(column.type == pa.float64() and (pc.max(column).as_py() or 0) >= 2**63)


def _as_written(kind: pa.DataType) -> pa.DataType:
    """pyarrow takes text that looks like a date for a time, even where it is an id."""
    if pa.types.is_list(kind):
        return pa.list_(_as_written(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind

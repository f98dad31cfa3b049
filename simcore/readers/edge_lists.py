"""A grid with one link a row, as a network."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.data.arrow import to_arrow_numbers, with_nulls
from simcore.data.events import Events, check_count
from simcore.data.id_order import IdChunk, compact_chunks, encode_ids
from simcore.data.network import Network
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions, spell_option
from simcore.readers.cells import blank_out, get_missing_texts
from simcore.readers.columns import choose_columns, note_unread_ratings
from simcore.readers.grid import ColumnBatch, Grid
from simcore.readers.headers import Heading, find_heading
from simcore.readers.id_columns import (
    encode_id_chunk,
    flatten_lists,
    get_list_separator,
    is_list,
    note_odd_ids,
    refuse_lists,
)
from simcore.readers.links import are_zeros_and_ones, build_network, count_absent_rows, has_every_pair, refuse_returns
from simcore.readers.ratings import NumericChunk, TextChunk, join_ratings, parse_rating_chunk
from simcore.readers.tables import refuse_totals_in_list
from simcore.readers.times import TimeChunk, are_dates, join_times, parse_time_chunk
from simcore.runtime.threads import results_in_order, thread_count

LOOSE_TEXT_BYTES = 200 * 2**20
_MOST_THREADS = 8
_SIDES = ("user", "object")
Cells = dict[str, pa.Array]
Lines = Sequence[int] | NDArray[np.int64]


@dataclass
class _Chunks:
    users: list[IdChunk]
    objects: list[IdChunk]
    ratings: list[NumericChunk | TextChunk]
    times: list[TimeChunk]
    row_count: int = 0
    dropped: int = 0
    first_dropped: int = 0
    first_line: int = 0
    last_line: int = 0
    text_bytes: int = 0
    """Held by the ids that came since the last compaction."""
    settled: tuple[int, int] = (0, 0)
    """How many chunks of users and of objects are compact."""

    def extend(self, other: "_Chunks") -> None:
        self.first_dropped = self.first_dropped or other.first_dropped
        self.dropped += other.dropped
        if other.row_count:
            self.users += other.users
            self.objects += other.objects
            self.ratings += other.ratings
            self.times += other.times
            self.row_count += other.row_count
            self.first_line, self.last_line = self.first_line or other.first_line, other.last_line
            self.text_bytes += sum(c.texts.nbytes for c in other.users + other.objects if c.texts is not None)
        check_count(self.row_count, "rows")

    def compact(self, pool: ThreadPoolExecutor) -> None:
        def side(chunks: list[IdChunk], start: int) -> int:
            recent, chunks[start:] = chunks[start:], []
            chunks += compact_chunks(recent)
            return len(chunks)

        users, objects = pool.map(side, (self.users, self.objects), self.settled)
        self.settled, self.text_bytes = (users, objects), 0


def read_edges(grid: Grid, options: ReadOptions) -> Network:
    heading = find_heading(grid, options)
    columns, rating_in_doubt = choose_columns(heading, grid.name, options)
    source: dict[str, str | int] = {f"{role}_column": heading.column_label(n) for role, n in columns.items()}
    source["header"] = "yes" if heading.labels else "no"
    chunks = _Chunks([], [], [], [])
    threads = min(thread_count(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        batches = grid.batches(heading.sample[0].line, heading.width, list(columns.values()))
        convert = partial(_converted, grid=grid, roles=list(columns), heading=heading, options=options)
        for more in results_in_order((pool.submit(convert, batch) for batch in batches), 2 * threads):
            chunks.extend(more)
            if chunks.text_bytes > LOOSE_TEXT_BYTES:
                chunks.compact(pool)
        _report_dropped(chunks, grid)
        source.update(rows=chunks.row_count + chunks.dropped, missing_ids=chunks.dropped)
        rows = _encoded(chunks, options.one_mode, pool)
    _check_ids(rows, grid, heading, columns, options)
    if chunks.ratings:
        written = grid.delimiter is not None or grid.holds_text(columns["rating"])
        rows.ratings = join_ratings(chunks.ratings, options.decimal, written, grid.delimiter)
    refuse_totals_in_list(rows, grid.make_locator([chunks.first_line, chunks.last_line]), options)
    if rating_in_doubt and not _confirm_outcome(rows, grid.name, heading.column_label(columns["rating"]), options):
        rows.ratings = None
        del columns["rating"], source["rating_column"]
    rows.absent_count = count_absent_rows(rows, grid.name, options)
    time_fault = None
    try:
        rows.times = join_times(chunks.times, options.date_order) if chunks.times else None
        rows.dated = are_dates(chunks.times)
    except InputError as fault:
        if options.since is not None or options.until is not None:
            raise
        time_fault = fault
    chunks.times.clear()
    pa.default_memory_pool().release_unused()
    is_signed = options.duplicates == "auto" and rows.ratings is not None and np.fmin.reduce(rows.ratings) < 0
    unmerged = replace(rows) if is_signed else None
    network = build_network(rows, options)
    repeat_count = int(network.source["merged_repeats"])
    if unmerged:
        refuse_returns(unmerged, repeat_count, grid.name, heading.column_label(columns["rating"]))
    if time_fault:
        decisive = repeat_count and "rating" in columns and options.merge_rule == "merge"
        if decisive or options.time is not None:
            raise time_fault
        log.warning(f"No times were read, which changes no similarity here. {time_fault.message}")
        del source["time_column"]
    return replace(network, source={**source, **network.source})


def _confirm_outcome(rows: Events, name: str, label: str, options: ReadOptions) -> bool:
    """Return whether a column with an unfamiliar label says which rows are links. Stop where that is in doubt."""
    if rows.ratings is None or not are_zeros_and_ones(rows.ratings):
        note_unread_ratings(name, [label])
        return False
    # With one user or one object, any list has every pair.
    is_table = min(len(rows.users), len(rows.objects)) > 1 and has_every_pair(rows, options.one_mode)
    if is_table or options.min_rating is not None:
        return True
    raise InputError(
        f"{name}: the column {short_repr(label)} holds only 0 and 1. If a row with 0 is no link, give "
        f"{spell_option('rating', label)}. If every row is a link, give --rating=none."
    )


def _converted(
    make_batch: Callable[[], ColumnBatch], grid: Grid, roles: list[str], heading: Heading, options: ReadOptions
) -> _Chunks:
    batch = make_batch()
    cells, lines = _one_link_a_row(dict(zip(roles, batch.columns, strict=True)), batch.lines, grid, options)
    written = list(cells.values())
    cells = {role: blank_out(column, get_missing_texts(options, role in _SIDES)) for role, column in cells.items()}
    users, objects = (encode_id_chunk(cells[role], grid.make_locator(lines)) for role in _SIDES)
    chunks = _Chunks([], [], [], [])
    if min(users.codes.min(initial=0), objects.codes.min(initial=0)) < 0:
        kept = (users.codes >= 0) & (objects.codes >= 0)
        lacking = np.flatnonzero(~kept)
        texts = zip(*(column.take(to_arrow_numbers(lacking)).to_pylist() for column in written), strict=True)
        # A row of bare delimiters is blank, not dropped.
        dropped = [row for row, found in zip(lacking, texts, strict=True) if grid.types or any(map(_is_filled, found))]
        chunks.dropped, chunks.first_dropped = len(dropped), lines[int(dropped[0])] if dropped else 0
        users, objects = users.filter_rows(kept), objects.filter_rows(kept)
        cells = {role: column.take(to_arrow_numbers(np.flatnonzero(kept))) for role, column in cells.items()}
        lines = np.asarray(lines)[kept]
    if not len(lines):
        return chunks
    place = grid.make_locator(lines)
    if heading.labels and users.texts is not None and objects.texts is not None:
        _refuse_repeated_header(users, objects, heading.labels, place)
    chunks.users, chunks.objects = [users], [objects]
    chunks.row_count, chunks.first_line, chunks.last_line = len(lines), lines[0], lines[-1]
    if "rating" in cells:
        chunks.ratings = [parse_rating_chunk(cells["rating"], place, options.decimal)]
    if "time" in cells:
        chunks.times = [parse_time_chunk(cells["time"], place)]
    return chunks


def _one_link_a_row(cells: Cells, lines: Lines, grid: Grid, options: ReadOptions) -> tuple[Cells, Lines]:
    """A row with a list of ids becomes a row for each. Lists of ratings and times run beside the ids."""
    separator = get_list_separator(options)
    listed = [role for role, column in cells.items() if is_list(column) or (separator and role == "object")]
    if not listed:
        return cells, lines
    if len(set(listed) & set(_SIDES)) != 1:
        raise InputError(f"{grid.name}: either the users or the objects may be lists. Check --user and --object.")
    lists = {role: flatten_lists(cells[role], separator if role == "object" else None) for role in listed}
    sizes = lists[listed[0]][1]
    for role, (_, others) in lists.items():
        if (unequal := np.flatnonzero(others != sizes)).size:
            raise InputError(
                f"{grid.place(lines[unequal[0]])}: {sizes[unequal[0]]} ids, but a list of {others[unequal[0]]} for the "
                f"{role}. Make them as long, or give --{role}=none."
            )
    # An empty list gives one row without an id, which is dropped and counted.
    rows = np.repeat(np.arange(len(sizes)), np.maximum(sizes, 1))
    empty = (sizes == 0)[rows]
    spread = with_nulls(to_arrow_numbers(np.cumsum(~empty) - 1), empty)
    cells = {
        role: lists[role][0].take(spread) if role in lists else column.take(to_arrow_numbers(rows))
        for role, column in cells.items()
    }
    return cells, np.asarray(lines)[rows]


def _is_filled(cell: object) -> bool:
    return cell is not None and bool(str(cell).strip())


def _refuse_repeated_header(users: IdChunk, objects: IdChunk, labels: list[str], place: Callable[[int], str]) -> None:
    """Files that were joined end to end bring their headers along."""
    labelled = users.rows_among(labels)
    if labelled.any() and (rows := np.flatnonzero(labelled & objects.rows_among(labels))).size:
        row = int(rows[0])
        if labels.index(users.text(row)) != labels.index(objects.text(row)):
            raise InputError(f"{place(row)}: the header {short_repr(', '.join(labels))} is repeated. Remove it.")


def _report_dropped(chunks: _Chunks, grid: Grid) -> None:
    if not chunks.row_count:
        raise InputError(f"{grid.name}: no row has both a user and an object. Check --user and --object.")
    if chunks.dropped:
        log.warning(
            f"Rows dropped for a missing user or object: {chunks.dropped:,}; "
            f"the first is {grid.place(chunks.first_dropped)}."
        )


def _encoded(chunks: _Chunks, one_mode: bool, pool: ThreadPoolExecutor) -> Events:
    if one_mode:
        ends = chunks.users + chunks.objects
        chunks.users, chunks.objects = [], []
        nodes, positions = encode_ids(ends)
        return Events(nodes, nodes, positions[: chunks.row_count], positions[chunks.row_count :])
    (users, link_users), (objects, link_objects) = pool.map(encode_ids, [chunks.users, chunks.objects])
    return Events(users, objects, link_users, link_objects)


def _check_ids(rows: Events, grid: Grid, heading: Heading, columns: dict[str, int], options: ReadOptions) -> None:
    as_text = [grid.holds_text(columns[role]) for role in _SIDES]
    rows.users.as_text, rows.objects.as_text = [any(as_text)] * 2 if options.one_mode else as_text
    if options.list_separator is None and not any(grid.holds_lists(columns[role]) for role in _SIDES):
        count, labels = len(rows.link_users), [heading.column_label(columns[role]) for role in _SIDES]
        refuse_lists(rows.objects, grid.name, len(rows.users) == count and not options.one_mode, labels[1])
        if not options.one_mode:
            turn = "--transpose=false" if options.transpose else "--transpose"
            swapped = f"--user={columns['object'] + 1} --object={columns['user'] + 1} {turn} "
            refuse_lists(rows.users, grid.name, len(rows.objects) == count, labels[0], swapped)
    note_odd_ids(rows.users, "users", options)
    if not options.one_mode:
        note_odd_ids(rows.objects, "objects", options)

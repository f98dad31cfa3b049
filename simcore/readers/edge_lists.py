"""A grid with one link a row (an edge list) as a network.

Threads convert the batches of the grid to chunks of ids, ratings and times. What depends on a whole column, such as the
order of the ids or the decimal mark, is settled when the chunks are joined into `Events`.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.data.arrow import to_arrow_numbers, with_nulls
from simcore.data.events import Events, check_count
from simcore.data.groups import assign_groups
from simcore.data.id_order import IdChunk, compact_chunks, encode_ids
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, format_flag, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions, spell_option
from simcore.readers.cells import ID_ROLES, NULL_TEXTS, ROLES, blank_out, get_missing_texts
from simcore.readers.columns import choose_columns, note_unread_ratings
from simcore.readers.grid import ColumnBatch, Grid, Locator
from simcore.readers.groups import find_group_of_users, find_grouping_column
from simcore.readers.headers import Preview, make_preview
from simcore.readers.id_columns import (
    encode_id_chunk,
    flatten_lists,
    get_list_separator,
    is_list,
    note_odd_ids,
    refuse_lists,
)
from simcore.readers.names import add_most_frequent_names
from simcore.readers.networks import build_network, has_time_window
from simcore.readers.ratings import (
    ValueChunk,
    are_zeros_and_ones,
    count_absent_rows,
    has_every_pair,
    join_ratings,
    parse_rating_chunk,
    refuse_returns,
)
from simcore.readers.tables import refuse_totals_in_list
from simcore.readers.times import are_dates, join_times, parse_time_chunk
from simcore.runtime.threads import results_in_order, thread_count

LOOSE_TEXT_BYTES = 200 * 2**20
"""The chunks of ids are compacted whenever they have gathered this much text."""
_MAX_THREADS = 8

Cells = dict[str, pa.Array]
"""The cells of a batch, by role."""
Lines = Sequence[int] | NDArray[np.int64]


@dataclass
class _Chunks:
    """The converted columns of one batch, or of all batches so far."""

    users: list[IdChunk] = field(default_factory=list)
    objects: list[IdChunk] = field(default_factory=list)
    ratings: list[ValueChunk] = field(default_factory=list)
    times: list[ValueChunk] = field(default_factory=list)
    labels: list[dict[str, tuple[NDArray[np.bool_], IdChunk]]] = field(default_factory=list)
    """For each batch, and each column of groups or names: which rows have a value, and those values."""
    row_count: int = 0
    """The rows that have both ids. They run from `first_line` to `last_line`."""
    first_line: int = 0
    last_line: int = 0
    dropped_count: int = 0
    """The rows that lack an id."""
    first_dropped_line: int = 0
    text_bytes: int = 0
    """The size of the ids that came since the last compaction."""
    compact_counts: tuple[int, int] = (0, 0)
    """How many chunks of users and of objects are compact."""

    def extend(self, other: "_Chunks") -> None:
        """Append the chunks of the next batch."""
        self.first_dropped_line = self.first_dropped_line or other.first_dropped_line
        self.dropped_count += other.dropped_count
        if other.row_count:
            self.users += other.users
            self.objects += other.objects
            self.ratings += other.ratings
            self.times += other.times
            self.labels += other.labels
            self.row_count += other.row_count
            self.first_line = self.first_line or other.first_line
            self.last_line = other.last_line
            id_chunks = other.users + other.objects
            self.text_bytes += sum(chunk.texts.nbytes for chunk in id_chunks if chunk.texts is not None)
        check_count(self.row_count, "rows")

    def compact(self, pool: ThreadPoolExecutor) -> None:
        """Join the recent chunks of ids, so that each of their texts is held once."""

        def compact_from(chunks: list[IdChunk], start: int) -> None:
            recent = chunks[start:]
            del chunks[start:]
            chunks += compact_chunks(recent)

        list(pool.map(compact_from, (self.users, self.objects), self.compact_counts))
        self.compact_counts = len(self.users), len(self.objects)
        self.text_bytes = 0


def read_edges(grid: Grid, options: ReadOptions) -> Network:
    """Read a grid with one link a row."""
    preview = make_preview(grid, options)
    choice = choose_columns(preview, grid.name, options)
    columns = choice.columns
    labels = {role: preview.column_label(column) for role, column in columns.items()}
    chunks, events = _read_chunks(grid, preview, columns, options)
    _check_ids(events, grid, columns, labels, options)
    labelled = {role: _join_labels(chunks, events, role, options) for role in options.label_columns}
    if chunks.ratings:
        from_text = grid.delimiter is not None or grid.holds_text(columns["rating"])
        events.ratings = join_ratings(chunks.ratings, options.decimal, from_text, grid.delimiter)
    refuse_totals_in_list(events, grid.make_locator([chunks.first_line, chunks.last_line]), options)
    if choice.rating_in_doubt and not _confirm_outcome(events, grid.name, labels["rating"], options):
        events.ratings = None
        del labels["rating"]
    events.absent_count = count_absent_rows(events, grid.name, options)
    time_error = _add_times(events, chunks.times, options)
    pa.default_memory_pool().release_unused()

    unmerged = None
    if options.duplicates == "auto" and events.ratings is not None and np.fmin.reduce(events.ratings) < 0:
        unmerged = replace(events)  # negative ratings may be returns
    network = build_network(events, options)
    repeat_count = int(network.source["merged_repeats"])
    if unmerged:
        refuse_returns(unmerged, repeat_count, grid.name, labels["rating"])
    if time_error:
        times_choose_ratings = repeat_count and "rating" in labels and options.merge_rule == "merge"
        if times_choose_ratings or options.time is not None:
            raise time_error
        log.warning(f"No times were read, which changes no similarity here. {time_error.message}")
        del labels["time"]

    source: dict[str, str | int] = {f"{role}_column": labels[role] for role in ROLES if role in labels}
    source["header"] = "yes" if preview.labels else "no"
    source.update(rows=chunks.row_count + chunks.dropped_count, missing_ids=chunks.dropped_count)
    if "name_column" in labelled:
        network = add_most_frequent_names(network, *labelled["name_column"], labels["name_column"])
    if "groups" in labelled:
        network = assign_groups(network, labelled["groups"][0], find_group_of_users(*labelled["groups"]))
    elif not options.one_mode:
        grouping = find_grouping_column(preview, columns["object" if options.transpose else "user"], columns.values())
        if grouping is not None:
            source["unused_id_column"] = preview.column_label(grouping)
    return replace(network, source={**source, **network.source})


def _join_labels(
    chunks: _Chunks, events: Events, role: str, options: ReadOptions
) -> tuple[Ids, NDArray[np.int32], Ids, NDArray[np.int32]]:
    """Return the users that a column of groups labels, or the objects that one of names does; and then the labels.

    Each comes as its distinct ids, and the position of every row that has a label.
    """
    is_user_column = (role == "groups") != (options.transpose and not options.one_mode)
    ids, positions = (events.users, events.link_users) if is_user_column else (events.objects, events.link_objects)
    has_label, label_chunks = zip(*(batch.pop(role) for batch in chunks.labels), strict=True)
    positions = positions[np.concatenate(has_label)]
    if not len(positions):
        raise InputError(f"The column of {format_flag(role)} is empty. Name another one.")
    return ids, positions, *encode_ids(list(label_chunks))


def _read_chunks(grid: Grid, preview: Preview, columns: dict[str, int], options: ReadOptions) -> tuple[_Chunks, Events]:
    """Convert all batches. The ids come back as events, and the ratings and times are still in the chunks."""
    chunks = _Chunks()
    threads = min(thread_count(), _MAX_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        batches = grid.batches(preview.sample[0].line, preview.width, list(columns.values()))
        convert = partial(_convert_batch, grid=grid, roles=list(columns), labels=preview.labels, options=options)
        for batch_chunks in results_in_order((pool.submit(convert, batch) for batch in batches), 2 * threads):
            chunks.extend(batch_chunks)
            if chunks.text_bytes > LOOSE_TEXT_BYTES:
                chunks.compact(pool)
        if not chunks.row_count:
            raise InputError(f"{grid.name}: no row has both a user and an object. Check --user and --object.")
        if chunks.dropped_count:
            log.warning(
                f"Rows dropped for a missing user or object: {chunks.dropped_count:,}; "
                f"the first is {grid.locate(chunks.first_dropped_line)}."
            )
        return chunks, _encode_ids(chunks, options.one_mode, pool)


def _convert_batch(
    make_batch: Callable[[], ColumnBatch], grid: Grid, roles: list[str], labels: list[str] | None, options: ReadOptions
) -> _Chunks:
    """Make a batch and convert its columns, less the rows that lack an id."""
    batch = make_batch()
    raw_cells, lines = _explode_lists(dict(zip(roles, batch.columns, strict=True)), batch.lines, grid, options)
    cells = {role: blank_out(raw_cells[role], get_missing_texts(options, role in ID_ROLES)) for role in roles}
    users, objects = (encode_id_chunk(cells[role], grid.make_locator(lines)) for role in ID_ROLES)
    chunks = _Chunks()
    if min(users.codes.min(initial=0), objects.codes.min(initial=0)) < 0:
        kept = (users.codes >= 0) & (objects.codes >= 0)
        dropped = np.flatnonzero(~kept)
        if not grid.types:  # a row of bare delimiters is blank, and does not count as dropped
            texts = [column.take(to_arrow_numbers(dropped)).to_pylist() for column in raw_cells.values()]
            dropped = dropped[[any(map(_is_filled, row)) for row in zip(*texts, strict=True)]]
        chunks.dropped_count = len(dropped)
        chunks.first_dropped_line = lines[int(dropped[0])] if len(dropped) else 0
        users, objects = users.filter_rows(kept), objects.filter_rows(kept)
        cells = {role: column.take(to_arrow_numbers(np.flatnonzero(kept))) for role, column in cells.items()}
        lines = np.asarray(lines)[kept]
    if not len(lines):
        return chunks
    locate = grid.make_locator(lines)
    if labels and users.texts is not None and objects.texts is not None:
        _refuse_repeated_header(users, objects, labels, locate)
    chunks.users, chunks.objects = [users], [objects]
    chunks.row_count = len(lines)
    chunks.first_line, chunks.last_line = lines[0], lines[-1]
    if "rating" in cells:
        chunks.ratings = [parse_rating_chunk(cells["rating"], locate, options.decimal)]
    if "time" in cells:
        chunks.times = [parse_time_chunk(cells["time"], locate)]
    chunks.labels = [{}]
    for role in options.label_columns:
        # The guests of a shop must not become one group called NA.
        values = encode_id_chunk(blank_out(cells[role], () if options.missing == "none" else NULL_TEXTS), locate)
        chunks.labels[0][role] = values.codes >= 0, values.filter_rows(values.codes >= 0)
    return chunks


def _is_filled(cell: object) -> bool:
    return cell is not None and bool(str(cell).strip())


def _explode_lists(cells: Cells, lines: Lines, grid: Grid, options: ReadOptions) -> tuple[Cells, Lines]:
    """Turn a row with a list of ids into a row for each id. Lists of ratings and times run beside the ids."""
    separator = get_list_separator(options)
    list_roles = [role for role, column in cells.items() if is_list(column) or (separator and role == "object")]
    if not list_roles:
        return cells, lines
    if len(set(list_roles) & set(ID_ROLES)) != 1:
        raise InputError(f"{grid.name}: either the users or the objects may be lists. Check --user and --object.")
    lists = {role: flatten_lists(cells[role], separator if role == "object" else None) for role in list_roles}
    sizes = lists[list_roles[0]][1]
    for role, (_, role_sizes) in lists.items():
        if (role_sizes != sizes).any():
            row = int(np.argmax(role_sizes != sizes))
            raise InputError(
                f"{grid.locate(lines[row])}: {sizes[row]} ids, but a list of {role_sizes[row]} for the "
                f"{role}. Make them as long, or give --{role}=none."
            )
    # An empty list gives one row without an id, which is dropped and counted.
    rows = np.repeat(np.arange(len(sizes)), np.maximum(sizes, 1))
    empty = (sizes == 0)[rows]
    entries = with_nulls(to_arrow_numbers(np.cumsum(~empty) - 1), empty)
    cells = {
        role: lists[role][0].take(entries) if role in lists else column.take(to_arrow_numbers(rows))
        for role, column in cells.items()
    }
    return cells, np.asarray(lines)[rows]


def _refuse_repeated_header(users: IdChunk, objects: IdChunk, labels: list[str], locate: Locator) -> None:
    """Raise InputError if a row repeats the header, as where files were joined end to end."""
    labelled = users.mark_rows_with(labels)
    if labelled.any():
        labelled &= objects.mark_rows_with(labels)
    if labelled.any():
        row = int(labelled.argmax())
        if labels.index(users.text(row)) != labels.index(objects.text(row)):
            raise InputError(f"{locate(row)}: the header {short_repr(', '.join(labels))} is repeated. Remove it.")


def _encode_ids(chunks: _Chunks, one_mode: bool, pool: ThreadPoolExecutor) -> Events:
    """Return the users and objects of the chunks as events, and empty their chunks."""
    if one_mode:
        ends = chunks.users + chunks.objects
        chunks.users, chunks.objects = [], []
        nodes, positions = encode_ids(ends)
        return Events(nodes, nodes, positions[: chunks.row_count], positions[chunks.row_count :])
    (users, link_users), (objects, link_objects) = pool.map(encode_ids, [chunks.users, chunks.objects])
    return Events(users, objects, link_users, link_objects)


def _check_ids(
    events: Events, grid: Grid, columns: dict[str, int], labels: dict[str, str], options: ReadOptions
) -> None:
    """Record whether the ids were typed as text. Stop if they look like lists, and note any that look odd."""
    as_text = [grid.holds_text(columns[role]) for role in ID_ROLES]
    if options.one_mode:
        events.users.as_text = any(as_text)  # they are the objects too
    else:
        events.users.as_text, events.objects.as_text = as_text
    if options.list_separator is None and not any(grid.holds_lists(columns[role]) for role in ID_ROLES):
        count = len(events.link_users)
        refuse_lists(events.objects, grid.name, len(events.users) == count and not options.one_mode, labels["object"])
        if not options.one_mode:
            turn = "--transpose=false" if options.transpose else "--transpose"
            swapped = f"--user={columns['object'] + 1} --object={columns['user'] + 1} {turn} "
            refuse_lists(events.users, grid.name, len(events.objects) == count, labels["user"], swapped)
    note_odd_ids(events.users, "users", options)
    if not options.one_mode:
        note_odd_ids(events.objects, "objects", options)


def _confirm_outcome(events: Events, name: str, label: str, options: ReadOptions) -> bool:
    """Return whether a column with an unfamiliar label says which rows are links. Stop where that is in doubt."""
    if events.ratings is None or not are_zeros_and_ones(events.ratings):
        note_unread_ratings(name, [label])
        return False
    # With one user or one object, any list has every pair.
    is_table = min(len(events.users), len(events.objects)) > 1 and has_every_pair(events, options.one_mode)
    if is_table or options.min_rating is not None:
        return True
    raise InputError(
        f"{name}: the column {short_repr(label)} holds only 0 and 1. If a row with 0 is no link, give "
        f"{spell_option('rating', label)}. If every row is a link, give --rating=none."
    )


def _add_times(events: Events, chunks: list[ValueChunk], options: ReadOptions) -> InputError | None:
    """Move the times from their chunks to the events. If they are unreadable, return the error: it may not matter."""
    try:
        if chunks:
            events.times = join_times(chunks, options.date_order)
            events.dated = are_dates(chunks)
    except InputError as error:
        if has_time_window(options):
            raise
        return error
    finally:
        chunks.clear()
    return None

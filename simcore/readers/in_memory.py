"""Python objects as input: data frames, NumPy arrays of links, lists of rows, and NetworkX graphs.

Frames, arrays and lists are converted to an Arrow table, and then read as a grid like any file. A graph already says
what its nodes and edges are, so it goes straight to `Events`.
"""

import numbers
from collections.abc import Collection, Hashable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from simcore.data.arrow import to_arrow_texts
from simcore.data.events import Events
from simcore.data.id_order import sort_ids
from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, short_repr, suggest_nearest
from simcore.options.read_options import TEXT_OPTIONS, ReadOptions, is_none
from simcore.readers.arrow_tables import (
    choose_keys,
    index_labels_rows,
    is_nested,
    make_dataset_grid,
    make_table_grid,
    to_arrow_column,
)
from simcore.readers.cells import has_user_and_object_labels
from simcore.readers.grid import Grid
from simcore.readers.id_columns import validate_labels
from simcore.readers.networks import build_network
from simcore.readers.ratings import count_absent_rows, join_ratings, parse_rating_chunk
from simcore.readers.times import join_times, parse_time_chunk

_EDGE_ATTRIBUTES = {"rating": ("rating", "weight"), "time": ("time", "timestamp")}


def make_grid(source: Any, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Return the grid of a frame, an array or a list, and the options with what the kind of source settles."""
    options.refuse(TEXT_OPTIONS, "a table in memory")
    if isinstance(source, np.ndarray) and source.ndim == 1 and source.dtype == object:
        source = list(source)
    if isinstance(source, np.ndarray):
        return _make_array_grid(source, options)
    if isinstance(source, list | tuple | Set):
        return _make_list_grid(list(source), options)
    options.refuse("header", "a data frame")
    if hasattr(type(source), "get_fragments"):
        return make_dataset_grid(source, options), options
    return make_frame_grid(source.to_frame() if hasattr(type(source), "to_frame") else source, options), options


def make_frame_grid(frame: Any, options: ReadOptions) -> Grid:
    """Return the grid of a pandas, Polars or Arrow table."""
    try:
        table = _convert_pandas_frame(frame, options) if hasattr(frame, "iloc") else _convert_arrow_stream(frame)
    except (pa.ArrowException, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot read the {type(frame).__name__} as a table of links ({error}).") from None
    return make_table_grid(table, options)


def _convert_arrow_stream(frame: Any) -> pa.Table:
    """Return a frame as an Arrow table. Polars would hand over Python objects, such as UUIDs, as their addresses."""
    table = pa.table(frame)
    for number, kind in enumerate(getattr(frame, "dtypes", ())):
        if str(kind) == "Object":
            table = table.set_column(number, table.column_names[number], to_arrow_column(frame[:, number].to_list()))
    return table


def _convert_pandas_frame(frame: Any, options: ReadOptions) -> pa.Table:
    """Return a frame as an Arrow table. Its index is a column if it has a name, or labels the rows of a table."""
    levels = [(name, frame.index.get_level_values(n)) for n, name in enumerate(frame.index.names)]
    columns = [(name, level) for name, level in levels if name is not None and name not in frame.columns]
    numeric = all(getattr(dtype, "kind", "O") in "biuf" for dtype in frame.dtypes)
    if not columns and index_labels_rows(options, frame.index.dtype.kind == "O", numeric):
        columns = [("", frame.index)]
    if options.format == "matrix":
        columns = []
    columns += list(frame.items())
    arrays = [_convert_series(values) for _, values in columns]
    return pa.Table.from_arrays(arrays, [str(name) for name, _ in columns])


def _convert_series(values: Any) -> pa.Array:
    if values.dtype == object and is_nested(values):
        return to_arrow_column(values)
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):  # numbers and text in one column
        return to_arrow_column([None if gap else value for value, gap in zip(values, values.isna(), strict=True)])


def _make_array_grid(array: NDArray[Any], options: ReadOptions) -> tuple[Grid, ReadOptions]:
    if array.ndim != (1 if array.dtype.names else 2):
        raise InputError(f"The array has shape {array.shape}. Give one with a row for each link.")
    if not isinstance(array, np.ma.MaskedArray):
        array = np.asarray(array)  # the columns of an np.matrix have two dimensions
    labels = array.dtype.names
    if options.header and not labels:
        return _make_list_grid(array.tolist(), options)
    return _make_column_grid([array[label] for label in labels] if labels else list(array.T), labels, options)


def _make_list_grid(rows: Sequence[Any], options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Return the grid of tuples, lists or dicts. Each is a link or, by --format, a basket or a user's list."""
    if not rows:
        raise InputError("The list is empty. Give one with a (user, object) tuple for each link.")
    if all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        chosen = set(choose_keys(list(map(str, keys)), options))
        keys = [key for key in keys if str(key) in chosen]
        return _make_column_grid([[row.get(key) for row in rows] for key in keys], keys, options)
    for number, row in enumerate(rows, 1):
        if isinstance(row, str | bytes | Mapping) or not isinstance(row, Collection):
            raise InputError(
                f"The list, row {number}: {short_repr(row)} is no tuple or list. Give a list of (user, object) "
                "tuples, of baskets, or of paths."
            )
    if any(isinstance(row, Set) for row in rows):
        if options.format not in ("auto", "baskets"):
            raise InputError("A set has no order, so it can only be a basket. Give tuples, or --format=baskets.")
        options = replace(options, format="baskets")
    if options.format in ("baskets", "adjacency"):
        return _make_basket_grid(rows, options)
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InputError(
                f"The list, row {number}: {short_repr(row)} has {len(row)} cells where the first row has "
                f"{len(rows[0])}. If each row is a list of objects, give --format=baskets, or --format=adjacency "
                "where its user comes first."
            )
    is_undecided = options.format == "auto" and options.user is None and not isinstance(rows[0], tuple)
    if is_undecided and all(isinstance(cell, numbers.Real) for cell in rows[0]):
        raise InputError(
            "Lists of numbers may be links, the rows of a matrix or baskets. "
            "Give --format=edges, --format=matrix or --format=baskets."
        )
    labels = getattr(rows[0], "_fields", None)
    named = all(isinstance(cell, str) for cell in rows[0]) and has_user_and_object_labels(list(rows[0]))
    if options.header or (options.header is None and (named or options.format == "table")):
        labels, rows = rows[0], rows[1:]
    return _make_column_grid([[row[n] for row in rows] for n in range(len(labels or rows[0]))], labels, options)


def _make_basket_grid(rows: Sequence[Any], options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Return a grid with a column of lists, after a column of users if the rows are an adjacency list."""
    lists = list(map(list, rows[1:] if options.header else rows))
    columns = {}
    if options.format == "adjacency":
        columns["user"] = [cells[0] if cells else None for cells in lists]
    first_object = len(columns) + (options.skip_cells or 0)
    columns["objects"] = [cells[first_object:] for cells in lists]
    return _make_column_grid(list(columns.values()), list(columns), replace(options, header=None, skip_cells=0))


def _make_column_grid(columns: list[Any], labels: Any, options: ReadOptions) -> tuple[Grid, ReadOptions]:
    """Return the grid of these columns. Rows in memory have no titles or comments, and no header unless it is given."""
    table = pa.Table.from_arrays(list(map(to_arrow_column, columns)), list(map(str, labels or range(len(columns)))))
    grid = make_table_grid(table, options, labelled=labels is not None)
    return grid, options if labels is not None else replace(options, header=bool(options.header), skip_lines=0)


def read_graph(graph: Any, options: ReadOptions) -> Network:
    """Read a NetworkX graph. Nodes without edges are kept."""
    options.refuse(f"{TEXT_OPTIONS} user object header skip_cells list_separator missing", "a graph")
    if options.format != "edges":
        options.refuse("format", "a graph")
    edges = list(graph.edges(data=True))
    if not edges:
        raise InputError("The graph has no edges. Give one with an edge for each link.")
    user_nodes, object_nodes = _split_sides(graph, options.one_mode)
    users, user_positions = _number_nodes(user_nodes)
    objects, object_positions = (users, user_positions) if options.one_mode else _number_nodes(object_nodes)
    ends = np.empty((2, len(edges)), np.int32)
    for link, (one, other, _) in enumerate(edges):
        user, target = (one, other) if one in user_positions else (other, one)
        if user not in user_positions or target not in object_positions:
            raise InputError(f"The edge {one!r}, {other!r} joins two nodes of one side. Give --one-mode.")
        ends[:, link] = user_positions[user], object_positions[target]
    events = Events(users, objects, ends[0], ends[1])

    def locate(link: int) -> str:
        return f"The edge {edges[link][0]!r}, {edges[link][1]!r}"

    source = {"layout": "graph"}
    for role in _EDGE_ATTRIBUTES:
        key = _choose_attribute(edges, role, getattr(options, role))
        if key is None:
            continue
        source[f"{role}_column"] = str(key)
        texts = to_arrow_texts("" if data.get(key) is None else str(data[key]) for _, _, data in edges)
        if role == "rating":
            chunk = parse_rating_chunk(texts, locate, options.decimal)
            events.ratings = join_ratings([chunk], options.decimal, from_text=False)
        else:
            events.times = join_times([parse_time_chunk(texts, locate)], options.date_order)
    events.absent_count = count_absent_rows(events, "The graph", options)
    network = build_network(events, options)
    return replace(network, source={**source, **network.source})


def _split_sides(graph: Any, one_mode: bool) -> tuple[list[Hashable], list[Hashable]]:
    """Return the nodes that are users, and those that are objects."""
    if one_mode:
        return list(graph), list(graph)
    sides = dict(graph.nodes(data="bipartite"))
    unmarked = [node for node, side in sides.items() if side not in (0, 1)]
    if not unmarked:
        return [node for node in graph if not sides[node]], [node for node in graph if sides[node]]
    if graph.is_directed() and len(unmarked) == len(sides):
        users = [node for node, degree in graph.out_degree if degree]
        return users, [node for node, degree in graph.in_degree if degree]
    raise InputError(
        f"The node {unmarked[0]!r} has no side. Set the node attribute 'bipartite' to 0 for users and "
        "1 for objects, or give --one-mode."
    )


def _number_nodes(nodes: list[Hashable]) -> tuple[Ids, dict[Hashable, int]]:
    """Return the ids of the nodes in order, and each node's position among them."""
    texts = validate_labels((str(node).strip() for node in nodes), lambda n: f"The node {nodes[n]!r}")
    ids = Ids.of(sort_ids(texts), as_text=any(isinstance(node, str) for node in nodes))
    return ids, {node: ids.positions[text] for node, text in zip(nodes, texts, strict=True)}


def _choose_attribute(edges: list[Any], role: str, typed: str | int | None) -> str | int | None:
    """Return the edge attribute that holds the rating or the time, or None if there is none."""
    present = {key for _, _, data in edges for key in data}
    if typed is None:
        return next((key for key in _EDGE_ATTRIBUTES[role] if key in present), None)
    if is_none(typed):
        return None
    if typed not in present:
        hint = suggest_nearest(str(typed), map(str, present))
        raise InputError(f"No edge has the attribute {typed!r} for --{role}.{hint}")
    return typed

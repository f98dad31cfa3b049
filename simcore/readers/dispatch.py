"""The way in: choosing the reader for a source.

The choice goes by the type of the source, then by the kind of file, and for a grid by --format. Each reader is imported
only when it is needed, because pyarrow, SciPy and h5py are slow to import.
"""

import re
import sys
from collections.abc import Set
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import numpy as np

from simcore.data.filters import filter_network, report_filters
from simcore.data.groups import assign_groups
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import GRID_OPTIONS, TEXT_OPTIONS, ReadOptions
from simcore.readers.file_sets import find_file_set, format_names, get_paths
from simcore.readers.networks import apply_orientation_and_window, drop_unused_values, record_counts, report_input

if TYPE_CHECKING:
    from simcore.readers.grid import Grid

_FOREIGN_OPENINGS = {
    "a Pajek": r"\*(vertices \d|network\b)",
    "a GML": r"graph \[",
    "a Graphviz": r"(strict )?(di)?graph (\S+ )?\{",
    "a UCINET": r"dl,? n[rc]? ?=",
    "an ARFF": r"@relation ",
    "a Markdown": r"```",
}
_UNDIRECTED = re.compile(r"% ?sym\b|# ?undirected\b", re.IGNORECASE)  # as KONECT and SNAP begin


def read_network(source: Any, options: ReadOptions, *, filtered: bool = True) -> Network:
    """Read, filter, name and announce a source. Unless `filtered`, the caller applies `filter_network` later."""
    if isinstance(source, Network) and options == ReadOptions() and options.names is None:
        return source
    if all(isinstance(path, str) and path == "-" for path in (source, options.names)):
        raise InputError("Standard input cannot hold both the links and the --names. Give a file for one.")
    network = drop_unused_values(_read_source(source, options), options)
    if network.times is None and (options.since is not None or options.until is not None):
        raise InputError("The input has no times for --since or --until. Name their column with --time.")
    if filtered:
        users, groups = network.users, network.user_groups
        network = filter_network(network, options)
        network = network if groups is None else assign_groups(network, users, groups)
        report_filters(network, with_size=False)
    network = record_counts(network, options)
    if options.names is not None:
        from simcore.readers.names import add_names

        network = add_names(network, options.names, options.encoding, options.name_column)
    elif isinstance(source, Network) or "object_column" not in network.source:
        options.refuse("name_column", "an input that is no list of links, unless you give --names")
    report_input(network, options)
    return network


def _read_source(source: Any, options: ReadOptions) -> Network:
    """Read a source with the reader for its type."""
    if paths := get_paths(source):
        return _read_files(paths, options)
    if _is_instance(source, "anndata", "AnnData"):
        from simcore.readers.matrix_files import read_anndata

        return read_anndata(source, options)
    options.refuse("member", "anything but a zip archive or AnnData")
    if isinstance(source, Network):
        options.refuse(f"{TEXT_OPTIONS} {GRID_OPTIONS} duplicates", "a Network")
        if options.format != "edges":
            options.refuse("format", "a Network")
        return apply_orientation_and_window(source, options)
    if _is_instance(source, "networkx", "Graph"):
        from simcore.readers.in_memory import read_graph

        return read_graph(source, options)
    if _is_instance(source, "polars", "LazyFrame"):
        source = source.collect()
    if _is_table(source, options):
        from simcore.readers.in_memory import make_grid

        return _read_grid(*make_grid(source, options))
    if hasattr(source, "shape"):
        from simcore.readers.matrices import read_matrix, refuse_grid_options

        kind = "a matrix"
        if isinstance(source, np.ndarray):
            kind += ", which an array is without --format=edges"
        refuse_grid_options(options, kind)
        return apply_orientation_and_window(read_matrix(source), options)
    raise InputError(
        f"Cannot read a network from a value of type {type(source).__name__}. Give a path, a pandas, Polars or "
        "Arrow table, a list of (user, object) tuples, a SciPy or NumPy matrix, AnnData, or a NetworkX graph."
    )


def _is_table(source: Any, options: ReadOptions) -> bool:
    if isinstance(source, np.ndarray):
        return options.format not in ("auto", "matrix") or source.dtype.names is not None
    return (
        isinstance(source, list | tuple | Set)
        or hasattr(source, "__arrow_c_stream__")
        or _is_instance(source, "pandas", "DataFrame")
        or _is_instance(source, "pandas", "Series")
        or _is_instance(source, "pyarrow.dataset", "Dataset")
    )


def _is_instance(source: Any, package: str, kind: str) -> bool:
    """Test for a class without importing its package. If that is not loaded, none of its objects exists."""
    return isinstance(source, getattr(sys.modules.get(package), kind, ()))


def _read_files(typed: list[str], options: ReadOptions) -> Network:
    """Read the files that these paths, folders and patterns stand for."""
    from simcore.readers.files import FileKind, make_file_grid, open_file
    from simcore.readers.parts import MultiFileGrid
    from simcore.readers.streams import display_name

    files = find_file_set(typed)
    if files.left_out:
        left_out = format_names([files.relative_name(path) for path in files.left_out])
        log.warning(f"{files.name}: left out {left_out}. To read such a file, give its own path.")
    path = files.paths[0]
    if len(files.paths) > 1 or files.partition(path):
        grid = MultiFileGrid(files, options)
        log.info(f"Reading {len(files.paths):,} files as one table.")
        network = _read_grid(grid, options)
        return replace(network, source={"file": files.name, "files": len(files.paths), **network.source})
    with open_file(path, display_name(path), options.member) as file:
        if file.kind in (FileKind.HDF5, FileKind.NPZ, FileKind.MATRIX_MARKET):
            from simcore.readers.matrix_files import read_matrix_file

            network = read_matrix_file(file, path, options)
        else:
            network = _read_grid(make_file_grid(file, options), options)
    return replace(network, source={"file": file.name if typed == [path] else files.name, **network.source})


def _read_grid(grid: "Grid", options: ReadOptions) -> Network:
    """Read a grid with the reader for its layout, which --format names."""
    from simcore.readers.baskets import read_baskets
    from simcore.readers.edge_lists import read_edges
    from simcore.readers.tables import read_table

    if grid.delimiter is not None:
        _check_opening(grid, options)
    if options.format == "auto":
        options = replace(options, format="baskets" if len(grid.types) == 1 and grid.holds_lists(0) else "edges")
    layout = f"--format={options.format}"
    if options.format != "edges":
        options.refuse("user object rating time groups date_order", layout)
    if options.format in ("baskets", "adjacency"):
        network = read_baskets(grid, options)
    elif options.format == "edges":
        options.refuse("skip_cells", "a list of links")
        network = read_edges(grid, options)
    else:
        options.refuse("skip_cells list_separator", layout)
        network = read_table(grid, options)
    return replace(network, source={**network.source, "layout": options.format, **grid.describe_source()})


def _check_opening(grid: "Grid", options: ReadOptions) -> None:
    """Stop, or warn, if the first lines of a text show that it is not what the options take it for."""
    from simcore.readers.baskets import refuse_leading_cells

    texts = [" ".join(row.cells) for row in grid.head]
    comments = list(takewhile(lambda text: text.startswith(("#", "%")), texts))
    if not options.one_mode and any(map(_UNDIRECTED.match, comments)):
        log.warning(
            f"{grid.name} says that it is one undirected network, but is read as users and objects. "
            "Give --one-mode to count each link from both of its ends."
        )
    rows, texts = grid.head[len(comments) :], texts[len(comments) :]
    for kind, opening in _FOREIGN_OPENINGS.items():
        if re.match(opening, " ".join(texts[:2]), re.IGNORECASE):
            raise InputError(f"{grid.name} is {kind} file. Save its links as a file with one link a line.")
    if options.format in ("auto", "edges") and options.user is None:
        refuse_leading_cells(grid, rows, options)

"""The way in: any source as a network. Each reader is imported only when its kind of source appears."""

import sys
from collections.abc import Set
from typing import Any

import numpy as np

from simcore.data.network import Network
from simcore.errors import InputError
from simcore.options.read_options import GRID_OPTIONS, TEXT_OPTIONS, ReadOptions
from simcore.readers.file_sets import paths_in
from simcore.readers.layouts.orientation import reoriented
from simcore.readers.link_filters import filter_network, report_filters
from simcore.readers.summary import announce, counted, with_usable_ratings


def network_from(source: Any, options: ReadOptions, *, filtered: bool = True) -> Network:
    """Read, filter, name and announce a source. Unless `filtered`, the caller applies `filter_network` later."""
    if isinstance(source, Network) and options == ReadOptions() and options.names is None:
        return source
    if all(isinstance(each, str) and each == "-" for each in (source, options.names)):
        raise InputError("Standard input cannot hold both the links and the --names. Give a file for one.")
    network = with_usable_ratings(_as_stored(source, options), options)
    if network.times is None and (options.since is not None or options.until is not None):
        raise InputError("The input has no times for --since or --until. Name their column with --time.")
    if filtered:
        network = filter_network(network, options)
        report_filters(network, with_size=False)
    network = counted(network, options)
    if options.names is not None:
        from simcore.readers.names import with_names

        network = with_names(network, options.names, options.encoding, options.name_column)
    else:
        options.refuse("name_column", "an input without --names")
    announce(network, options)
    return network


def _as_stored(source: Any, options: ReadOptions) -> Network:
    if paths := paths_in(source):
        from simcore.readers.files import read_files

        return read_files(paths, options)
    if _is_a(source, "anndata", "AnnData"):
        from simcore.readers.layouts.annotated import read_anndata

        return read_anndata(source, options)
    options.refuse("member", "anything but a zip archive or AnnData")
    if isinstance(source, Network):
        options.refuse(
            f"{TEXT_OPTIONS} {GRID_OPTIONS} duplicates{' format' * (options.format != 'edges')}", "a Network"
        )
        return reoriented(source, options)
    if _is_a(source, "networkx", "Graph"):
        from simcore.readers.layouts.graph import read_graph

        return read_graph(source, options)
    if _is_a(source, "polars", "LazyFrame"):
        source = source.collect()
    if _is_table(source, options):
        from simcore.readers.layouts.by_format import read_grid
        from simcore.readers.sources.frames import grid_in_memory

        return read_grid(*grid_in_memory(source, options))
    if hasattr(source, "shape"):
        from simcore.readers.layouts.matrix import network_from_matrix, refuse_grid_options

        is_array = isinstance(source, np.ndarray)
        refuse_grid_options(options, "a matrix" + ", which an array is without --format=edges" * is_array)
        return reoriented(network_from_matrix(source), options)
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
        or _is_a(source, "pandas", "DataFrame")
        or _is_a(source, "pandas", "Series")
        or _is_a(source, "pyarrow.dataset", "Dataset")
    )


def _is_a(source: Any, package: str, kind: str) -> bool:
    """Without importing the package: if it is not loaded, none of its objects exists."""
    return isinstance(source, getattr(sys.modules.get(package), kind, ()))

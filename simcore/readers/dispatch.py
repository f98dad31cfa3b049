"""The way in: any source as a network. Each reader is imported only when its kind of source appears."""

import os
import sys
from typing import Any

from simcore.data.network import Network
from simcore.errors import InputError
from simcore.options.read_options import GRID_OPTIONS, TEXT_OPTIONS, ReadOptions
from simcore.readers.layouts.orientation import reoriented
from simcore.readers.link_filters import pruned
from simcore.readers.summary import announce, counted, with_usable_ratings


def read(source: Any, **options: Any) -> Network:
    """Read a network. The options are the fields of `ReadOptions`; docs/input.md has the layout rules.

    `source` is a path, "-" for standard input, a SciPy or NumPy matrix (users x objects), a pandas,
    Polars or Arrow table, a NetworkX graph, or a Network.
    """
    chosen = ReadOptions.of(options)
    if isinstance(source, Network) and chosen == ReadOptions() and chosen.names is None:
        return source
    if all(isinstance(each, str) and each == "-" for each in (source, chosen.names)):
        raise InputError("Standard input cannot hold both the links and the --names. Give a file for one.")
    network = counted(pruned(with_usable_ratings(_network_from(source, chosen), chosen), chosen), chosen)
    if chosen.names is not None:
        from simcore.readers.names import with_names

        network = with_names(network, chosen.names, chosen.encoding, chosen.name_column)
    else:
        chosen.refuse("name_column", "an input without --names")
    announce(network)
    return network


def _network_from(source: Any, options: ReadOptions) -> Network:
    if isinstance(source, str | os.PathLike):
        from simcore.readers.files import read_file

        return read_file(os.fsdecode(source), options)
    if isinstance(source, Network):
        options.refuse(f"{TEXT_OPTIONS} {GRID_OPTIONS} format duplicates", "a Network")
        return reoriented(source, options)
    if _is_a(source, "networkx", "Graph"):
        from simcore.readers.layouts.graph import read_graph

        return read_graph(source, options)
    if _is_a(source, "pandas", "DataFrame") or hasattr(source, "__arrow_c_stream__"):
        from simcore.readers.layouts.by_format import read_grid
        from simcore.readers.sources.arrow_table import grid_of_frame

        options.refuse(f"{TEXT_OPTIONS} header", "a data frame")
        return read_grid(grid_of_frame(source, options), options)
    if hasattr(source, "shape"):
        from simcore.readers.layouts.matrix import network_from_matrix

        options.refuse(f"{TEXT_OPTIONS} {GRID_OPTIONS} duplicates", "a matrix")
        if options.format != "matrix":
            options.refuse("format", "a matrix")
        return reoriented(network_from_matrix(source), options)
    raise InputError(
        f"Cannot read a network from a value of type {type(source).__name__}. Give a path, a SciPy or "
        "NumPy matrix, a pandas, Polars or Arrow table, or a NetworkX graph."
    )


def _is_a(source: Any, package: str, kind: str) -> bool:
    """Without importing the package: if it is not loaded, none of its objects exists."""
    return isinstance(source, getattr(sys.modules.get(package), kind, ()))

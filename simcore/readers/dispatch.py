"""The way in: any source as a network. Each reader is imported only when its kind of source appears.

What a run records and says about its input.
"""

import sys
from collections.abc import Set
from dataclasses import replace
from typing import Any

import numpy as np

from simcore.data.filters import describe_size, filter_network, report_filters
from simcore.data.network import Network
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import GRID_OPTIONS, TEXT_OPTIONS, ReadOptions, is_none
from simcore.readers.file_sets import get_paths
from simcore.readers.links import apply_orientation_and_window


def read_network(source: Any, options: ReadOptions, *, filtered: bool = True) -> Network:
    """Read, filter, name and announce a source. Unless `filtered`, the caller applies `filter_network` later."""
    if isinstance(source, Network) and options == ReadOptions() and options.names is None:
        return source
    if all(isinstance(each, str) and each == "-" for each in (source, options.names)):
        raise InputError("Standard input cannot hold both the links and the --names. Give a file for one.")
    network = drop_unused_values(_as_stored(source, options), options)
    if network.times is None and (options.since is not None or options.until is not None):
        raise InputError("The input has no times for --since or --until. Name their column with --time.")
    if filtered:
        network = filter_network(network, options)
        report_filters(network, with_size=False)
    network = record_counts(network, options)
    if options.names is not None:
        from simcore.readers.names import add_names

        network = add_names(network, options.names, options.encoding, options.name_column)
    else:
        options.refuse("name_column", "an input without --names")
    report_input(network, options)
    return network


def _as_stored(source: Any, options: ReadOptions) -> Network:
    if paths := get_paths(source):
        from simcore.readers.files import read_files

        return read_files(paths, options)
    if _is_a(source, "anndata", "AnnData"):
        from simcore.readers.matrix_files import read_anndata

        return read_anndata(source, options)
    options.refuse("member", "anything but a zip archive or AnnData")
    if isinstance(source, Network):
        options.refuse(
            f"{TEXT_OPTIONS} {GRID_OPTIONS} duplicates{' format' * (options.format != 'edges')}", "a Network"
        )
        return apply_orientation_and_window(source, options)
    if _is_a(source, "networkx", "Graph"):
        from simcore.readers.graphs import read_graph

        return read_graph(source, options)
    if _is_a(source, "polars", "LazyFrame"):
        source = source.collect()
    if _is_table(source, options):
        from simcore.readers.formats import read_grid
        from simcore.readers.frames import make_grid

        return read_grid(*make_grid(source, options))
    if hasattr(source, "shape"):
        from simcore.readers.matrices import read_matrix, refuse_grid_options

        is_array = isinstance(source, np.ndarray)
        refuse_grid_options(options, "a matrix" + ", which an array is without --format=edges" * is_array)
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
        or _is_a(source, "pandas", "DataFrame")
        or _is_a(source, "pandas", "Series")
        or _is_a(source, "pyarrow.dataset", "Dataset")
    )


def _is_a(source: Any, package: str, kind: str) -> bool:
    """Without importing the package: if it is not loaded, none of its objects exists."""
    return isinstance(source, getattr(sys.modules.get(package), kind, ()))


_FEW_USERS = 10
_LEAST_HEAVY_DEGREE = 50


def drop_unused_values(network: Network, options: ReadOptions) -> Network:
    if is_none(options.time):
        network = replace(network, times=None, repeats=None)
    if is_none(options.rating) and options.duplicates != "sum":
        return _without_ratings(network)
    if network.ratings is None or "rating_column" not in network.source:
        return network
    unrated = int(np.count_nonzero(np.isnan(network.ratings)))
    if unrated == network.link_count:
        source = {key: value for key, value in network.source.items() if key != "rating_column"}
        return replace(network, ratings=None, source=source)
    if unrated:
        unrated //= 2 if network.one_mode else 1
        log.warning(
            f"Links without a rating: {unrated:,}. cos, pc and the other rating measures leave them out; "
            "all other measures count them."
        )
        return replace(network, source={**network.source, "unrated_links": unrated})
    return network


def _without_ratings(network: Network) -> Network:
    if repeats := network.repeats:
        if repeats.min_rating is not None:  # nothing would tell any more which pairs fell short
            links = network.link_users().astype(np.int64) << 32 | network.link_objects
            repeats = repeats.filter_rows(np.isin(repeats.keys(), links))
        repeats = replace(repeats, ratings=None, min_rating=None)
    return replace(network, ratings=None, repeats=repeats)


def record_counts(network: Network, options: ReadOptions) -> Network:
    source = {
        **network.source,
        "users": len(network.users),
        "objects": len(network.objects),
        "links": network.link_count // (2 if network.one_mode else 1),
    }
    if options.transpose and not network.one_mode:
        source["transposed"] = "no" if source.get("transposed") == "yes" else "yes"
    if options.merge_rule != "merge":
        source["duplicates"] = options.duplicates
    return replace(network, source=source)


def report_input(network: Network, options: ReadOptions) -> None:
    source = network.source
    how = [str(source.get("layout", "network"))]
    how += [f"{key} {source[key]}" for key in ("sheet", "delimiter") if key in source]
    if "header" in source:
        how.append("header" if source["header"] == "yes" else "no header")
    if source.get("transposed") == "yes":
        how.append("transposed")
    roles = [role for role in ("user", "object", "rating", "time") if f"{role}_column" in source]
    columns = ", ".join(f"{role} = {source[f'{role}_column']}" for role in roles)
    log.info(f"Read {source.get('file', 'the input')} ({', '.join(how)}){': ' * bool(columns)}{columns}")
    summary = f"{describe_size(network)}, {source.get('merged_repeats', 0):,} repeats merged"
    if network.ratings is None:
        summary += ", no ratings"
    log.info(summary)
    if options.max_user_degree is None and "max_user_degree" not in source:
        _note_heavy_users(network)


def _note_heavy_users(network: Network) -> None:
    """A user with k links makes k * k pairs, so one robot can outweigh everybody else, in time and in scores."""
    degrees = network.user_degrees
    largest, most = int(degrees.max(initial=0)), min(_FEW_USERS, len(degrees) // 10)
    if largest < _LEAST_HEAVY_DEGREE or not most:
        return
    work = float(np.square(degrees, dtype=np.float64).sum())
    if 2 * most * largest**2 <= work:
        return
    top = np.argpartition(degrees, -most - 1)[-most - 1 :]
    top = top[np.lexsort((top, -degrees[top]))]
    sizes = degrees[top].astype(np.float64)
    shares, steps = np.cumsum(sizes[:-1] ** 2) / work, sizes[:-1] / np.maximum(sizes[1:], 1)
    # They end at the steepest step down, among the groups that hold over half.
    count = int(np.argmax(np.where(shares > 0.5, steps, 0))) + 1
    if shares[count - 1] <= 0.5 or steps[count - 1] < 1.5 or sizes[count - 1] < 5 * np.median(degrees[degrees > 0]):
        return
    who = ", ".join(f"{short_repr(network.users[user])} ({degrees[user]:,} links)" for user in top[:count].tolist())
    kind = "node" if network.one_mode else "user"
    log.warning(
        f"{shares[count - 1]:.0%} of the work comes from {count} {kind}{'s' * (count > 1)}: {who}. Such {kind}s slow "
        f"the run and can sway the scores. --max-user-degree={max(int(sizes[count]), 1)} leaves them out."
    )

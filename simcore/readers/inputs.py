"""What every command does with its input.

These functions take a command's keyword options as they are. They read the input, list the files that no output may
replace, and read the ids that options such as --users name. The readers themselves are imported only when called.
"""

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from simcore.data.filters import filter_network, report_filters
from simcore.data.groups import count_groups
from simcore.data.id_entries import IdList, id_text
from simcore.data.id_index import By, IdIndex, missing_id_error
from simcore.data.network import Network
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import GroupedReadOptions, ReadOptions
from simcore.options.records import plain_value
from simcore.readers.file_sets import find_file_set, find_label_files, get_paths
from simcore.runtime.threads import thread_limit

# Every argument, of any command, that may name something to read.
_INPUT_ARGUMENTS = (
    *("input", "a", "b", "test", "names", "file", "result"),
    *("users_file", "only_file", "rows_file", "columns_file", "pairs", "groups"),
)


def read_input(source: Any, options: dict[str, Any]) -> Network:
    """Read an input as a network, by the input options among `options`."""
    from simcore.readers.dispatch import read_network

    with thread_limit(options.get("threads")):
        return read_network(source, ReadOptions.of(get_read_options(options)))


def read_grouped_input(source: Any, options: dict[str, Any]) -> Network:
    """Do as `read_input`, and give the users the groups of --groups, if that is among the options."""
    groups = plain_value(options.get("groups"))
    if groups is None:
        return read_input(source, options)
    from simcore.readers.dispatch import read_network
    from simcore.readers.groups import add_listed_groups

    if options.get("one_mode") or getattr(source, "one_mode", False) is True:
        raise InputError("A one-mode network is sampled by its links, so it has no groups. Leave out --groups.")
    if is_group_column(groups):
        with thread_limit(options.get("threads")):
            network = read_network(source, GroupedReadOptions.of(get_read_options(options) | {"groups": groups}))
    else:
        network = add_listed_groups(read_input(source, options), groups, options.get("encoding"))
    assert network.user_groups is not None
    alone = np.count_nonzero(np.bincount(network.user_groups[network.user_degrees > 0]) == 1)
    log.info(f"The users are in {count_groups(network):,} groups, of which {alone:,} have one user.")
    return network


def is_group_column(groups: Any) -> bool:
    """Return whether --groups names a column of the input: it does, unless there is a file of that name."""
    return isinstance(groups, int) or (
        isinstance(groups, str) and (os.path.isdir(groups) or not os.path.exists(groups))
    )


def read_unfiltered(source: Any, options: dict[str, Any]) -> Network:
    """Read an input without --min-rating and the limits on degrees, which `filter_network` can apply later."""
    from simcore.readers.dispatch import read_network

    with thread_limit(options.get("threads")):
        return read_network(source, ReadOptions.of(get_read_options(options)), filtered=False)


def read_filtered_and_unfiltered(source: Any, options: dict[str, Any]) -> tuple[Network, Network]:
    """Return the network after the filters, and before. A link that a filter drops must still not be recommended."""
    unfiltered = read_unfiltered(source, options)
    network = filter_network(unfiltered, ReadOptions.of(get_read_options(options)))
    report_filters(network)
    return network, unfiltered


def get_read_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the input options among these that differ from their defaults."""
    defaults = {field.name: field.default for field in fields(ReadOptions)}
    given = {name: plain_value(value) for name, value in options.items() if name in defaults}
    return {
        name: value
        for name, value in given.items()
        if (value is not None if defaults[name] is None else value != defaults[name])
    }


def get_recorded_options(options: dict[str, Any], groups: Any = None) -> dict[str, Any]:
    """Return the input options for a result to keep. The folders of the files of names and of groups are private."""
    kept = {name: value for name, value in get_read_options(options).items() if name not in ("names", "name_column")}
    if groups is not None:
        kept["groups"] = groups if is_group_column(groups) else "GROUPS"
    return kept


def list_input_files(*sources: Any) -> list[str]:
    """Return every file that reading these sources would open."""
    files = []
    for source in sources:
        if paths := get_paths(source):
            parts = find_file_set(paths).paths
            files += [*parts, *find_label_files(parts[0])]
        elif hasattr(type(source), "get_fragments"):
            files += getattr(source, "files", [])
        elif getattr(type(source), "isbacked", False) and source.isbacked:
            files.append(os.fspath(source.filename))
    return files


def list_protected_paths(arguments: Mapping[str, Any]) -> list[str]:
    """Return what no output of a command may touch: its input folders and patterns, and every file that it reads.

    `arguments` are the `locals()` of the command's function, so that no command keeps a list of its own.
    """
    given = {**arguments, **arguments.get("options", {})}
    if is_group_column(given.get("groups")):
        del given["groups"]
    sources = [given[name] for name in _INPUT_ARGUMENTS if name in given]
    sources = [source.path if hasattr(type(source), "path") else source for source in sources]  # as a Result has
    if given.get("selection"):
        sources += [spec.file for spec in given["selection"].specs]
    return [*(path for source in sources for path in get_paths(source)), *list_input_files(*sources)]


def is_result(source: Any) -> bool:
    """Return whether a source is the path of a result. Any other h5ad file with a matrix X is an input."""
    if not (isinstance(source, str | os.PathLike) and os.fsdecode(source).lower().endswith((".h5", ".hdf5", ".h5ad"))):
        return False
    from simcore.runtime.hdf5 import open_hdf5

    try:
        with open_hdf5(source) as file:
            return "X" not in file or "simcore-format" in file.attrs
    except Exception:  # opening it as a result will say what is wrong
        return True


def read_id_option(index: IdIndex, option: str, given: IdList | None, path: Any, by: By = None) -> list[Any] | None:
    """Return the ids of an option and then those of its file, which has one a line. None if neither is given."""
    if given is None and path is None:
        return None
    ids = [] if given is None else index.parse_list(given, option, by)
    return ids if path is None else [*ids, *(row[0] for row in read_id_file(path, 1))]


def read_required_ids(index: IdIndex, option: str, given: IdList | None, path: Any) -> list[str] | None:
    """Return the ids of `read_id_option` as texts, for an option that may be left out but may not be empty."""
    ids = read_id_option(index, option, given, path)
    if ids is None:
        return None
    if not ids:
        raise InputError(f"{option} names no id. Give some, as in {option}=ID,ID, or leave it out.")
    texts = list(map(id_text, ids))
    if not all(texts):
        raise missing_id_error(option)
    return texts


def read_id_file(path: Any, width: int) -> list[tuple[str, ...]]:
    """Return the rows of a small file with `width` ids a line."""
    from simcore.readers.files import read_id_rows

    return read_id_rows(path, width)

"""What every job does with its input: reads it with the options given, and finds the ids that were named."""

import csv
import os
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, suggestion
from simcore.options.read_options import ReadOptions
from simcore.options.records import plain_value
from simcore.readers.file_sets import file_set, label_files, paths_in
from simcore.runtime.threads import at_most

IdList = str | Iterable[Any]
_MOST_IDS_TO_SEARCH = 50_000


def reading_options(options: dict[str, Any]) -> dict[str, Any]:
    """The input options among these that differ from their defaults."""
    defaults = {field.name: field.default for field in fields(ReadOptions)}
    given = {name: plain_value(value) for name, value in options.items() if name in defaults}
    return {
        name: value
        for name, value in given.items()
        if (value is not None if defaults[name] is None else value != defaults[name])
    }


def recorded_reading(options: dict[str, Any]) -> dict[str, Any]:
    """Those for a result to keep. The file of names shapes no score, and its folder is private."""
    return {name: value for name, value in reading_options(options).items() if name not in ("names", "name_column")}


def read_input(source: Any, options: dict[str, Any]) -> Network:
    from simcore.readers.dispatch import network_from

    with at_most(options.get("threads")):
        return network_from(source, ReadOptions.of(reading_options(options)))


def read_had_and_seen(source: Any, options: dict[str, Any]) -> tuple[Network, Network]:
    """The links that count, and those with the ones that --min-rating drops: a disliked object was seen too."""
    if options.get("min_rating") is None:
        return (network := read_input(source, options)), network
    pruning = options.keys() & {"min_rating", "min_user_degree", "min_object_degree", "max_user_degree"}
    seen = read_input(source, {name: value for name, value in options.items() if name not in pruning})
    return read_input(seen, {name: options[name] for name in pruning}), seen


def input_files(*sources: Any) -> list[str]:
    """Every file that reading these would open, so that no output replaces one."""
    files = []
    for source in sources:
        if paths := paths_in(source):
            found = file_set(paths).paths
            files += [*found, *label_files(found[0])]
        elif hasattr(type(source), "get_fragments"):
            files += getattr(source, "files", [])
        elif getattr(type(source), "isbacked", False) and source.isbacked:
            files.append(os.fspath(source.filename))
    return files


def guarded(*sources: Any) -> list[str]:
    """What no output may touch: the folders and patterns as they were given, and every file to be read."""
    return [*(path for source in sources for path in paths_in(source)), *input_files(*sources)]


def is_result(source: Any) -> bool:
    """Whether it is the path of a result. Any other h5ad file with a matrix X is an input."""
    if not (paths_among(source) and os.fsdecode(source).lower().endswith((".h5", ".hdf5", ".h5ad"))):
        return False
    import h5py

    try:
        with h5py.File(source) as file:
            return "X" not in file or "simcore-format" in file.attrs
    except Exception:  # opening it as a result will say what is wrong
        return True


def paths_among(*values: Any) -> list[Any]:
    return [value for value in values if isinstance(value, str | os.PathLike)]


def named_ids(flag: str, listed: IdList | None, path: Any = None) -> list[str] | None:
    """Ids from text with commas, quoted as in CSV, or from any sequence, then from a file with one a line."""
    if listed is None and path is None:
        return None
    texts = _parted(listed) if isinstance(listed, str) else listed if isinstance(listed, Iterable) else [listed]
    found = [str(text).strip() for text in texts if text is not None]
    if path is not None:
        found += [row[0] for row in id_rows(path, 1)]
    if not any(found):
        raise InputError(f"{flag} names no id. Give some, as in {flag}=ID,ID, or leave it out.")
    return [text for text in found if text]


def _parted(text: str) -> list[str]:
    return [cell for row in csv.reader(text.splitlines(), skipinitialspace=True) for cell in row]


def id_rows(path: Any, width: int) -> list[tuple[str, ...]]:
    from simcore.readers.id_rows import read_id_rows

    return read_id_rows(path, width)


def positions_of(texts: Iterable[str], ids: Ids, kind: str, flag: str) -> NDArray[np.int64]:
    try:
        return np.array([ids.positions[text] for text in texts], np.int64)
    except KeyError as error:
        unknown = error.args[0]
        near = suggestion(unknown, ids[:_MOST_IDS_TO_SEARCH])
        raise InputError(f"{flag} names {unknown!r}, which is no {kind} of the input.{near}") from None

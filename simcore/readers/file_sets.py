"""Which files an input stands for: one path, or a folder, a pattern or a list of them."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import unquote

from simcore.errors import InputError, shortened
from simcore.readers.side_files import (
    SAMPLE_BYTES,
    TABLE_LOGS,
    Verdict,
    classify_file,
    is_side_folder,
    logged_table_error,
)

_MATRIX = re.compile(r"(.*)matrix\.mtx(\.gz)?")
_MOST_LISTED = 12


@dataclass(frozen=True)
class FileSet:
    name: str
    root: str | None
    """The folder that holds them all. Files on several drives have none."""
    paths: list[str]
    left_out: list[str]
    """Files that could be data, and are not read."""

    def called(self, path: str) -> str:
        return os.path.abspath(path) if self.root is None else os.path.relpath(path, self.root)

    def partition(self, path: str) -> dict[str, str]:
        """The columns that folders such as `day=2024-01-31` stand for."""
        folders = (folder.partition("=") for folder in self.called(path).split(os.sep)[:-1])
        return {
            unquote(key): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, equals, value in folders
            if key and equals
        }


def paths_in(source: object) -> list[str]:
    """As they were typed. Empty for anything but a path or a list of paths."""
    given: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    return list(map(os.fsdecode, given)) if all(isinstance(each, str | os.PathLike) for each in given) else []


def file_set(typed: list[str]) -> FileSet:
    """Find the files that these paths, folders and patterns stand for. A file that is reached twice is read once."""
    roots, verdicts = zip(*map(_find_files, typed), strict=True)

    def select(wanted: Verdict) -> dict[str, str]:
        paths = (path for found in verdicts for path, verdict in found.items() if verdict is wanted)
        return {os.path.realpath(path): path for path in paths}

    data = select(Verdict.DATA)
    _refuse_logged_tables(data)
    try:
        root = os.path.commonpath([os.path.abspath(each) for each in roots])
    except ValueError:  # they are on several drives
        root = None
    name = os.path.basename(os.path.abspath(typed[0]))
    if len(typed) > 1:
        name += f" and {len(typed) - 1:,} more"
    left_out = [path for real, path in select(Verdict.LEFT_OUT).items() if real not in data]
    files = FileSet(name, root, list(data.values()), left_out)
    if doubtful := [files.called(path) for real, path in select(Verdict.DOUBTFUL).items() if real not in data]:
        raise InputError(
            f"{name}: it is unclear whether to read {list_names(doubtful)}. Such a name usually marks a file that is "
            "not data, but the content looks like a table. To read it, rename it, as in 'part-2.csv'. "
            "To leave it out, move it away, or choose the other files with a pattern."
        )
    return files


def list_names(names: Sequence[str]) -> str:
    """Return the first few names, for a message."""
    listed = ", ".join(map(shortened, names[:_MOST_LISTED]))
    if len(names) > _MOST_LISTED:
        listed += f" and {len(names) - _MOST_LISTED:,} more"
    return listed


def label_files(path: str) -> tuple[str, ...]:
    """Beside the `matrix.mtx` of 10x Genomics, the files that name its rows and its columns; or nothing."""
    folder, name = os.path.split(path)
    if not (match := _MATRIX.fullmatch(name)):
        return ()

    def existing(*stems: str) -> str:
        paths = (os.path.join(folder, f"{match[1]}{stem}.tsv{ending}") for stem in stems for ending in ("", ".gz"))
        return next(filter(os.path.isfile, paths), "")

    found = existing("features", "genes"), existing("barcodes")
    return found if all(found) else ()


def _find_files(path: str) -> tuple[str, dict[str, Verdict]]:
    """Return the folder that a path or a pattern starts from, and each of its files with whether it is data."""
    if not path or "\0" in path:
        raise InputError(f"{shortened(path)} is no path. Give the path of a file or a folder.")
    drive, rest = os.path.splitdrive(path)  # the drive of a long Windows path has a question mark
    wildcard = re.search(r"[*?[]", rest)
    if os.path.isdir(path):
        root, matches, spelled_out = path, [path], []
    elif wildcard and not os.path.lexists(path):
        root = os.path.dirname(drive + rest[: wildcard.start()]) or os.curdir
        matches = sorted(glob.glob(path, recursive=True))
        spelled_out = _split_below(root, path)
    else:
        return os.path.dirname(path), {path: Verdict.DATA}
    verdicts = {}
    for match in matches:
        files = list(_walk_files(match)) if os.path.isdir(match) else [match]
        found = {file: _classify(file, root, spelled_out) for file in files}
        verdicts.update(_prefer_matrices(match, found))
    doubtful = [file for file, verdict in verdicts.items() if verdict is Verdict.DOUBTFUL]
    is_only_table = len(doubtful) == 1 and Verdict.DATA not in verdicts.values()
    if is_only_table or any(name.startswith((".", "_")) for name in spelled_out):  # as in "_*.csv"
        verdicts.update(dict.fromkeys(doubtful, Verdict.DATA))
    if not doubtful and Verdict.DATA not in verdicts.values():
        fault = f"The folder {path} holds no file to read" if root == path else f"No file matches {path}"
        if verdicts:
            fault += f", apart from {list_names([os.path.relpath(file, root) for file in verdicts])}"
        raise InputError(f"{fault}. Check the path, or give the file of links itself.")
    return root, verdicts


def _split_below(root: str, path: str) -> list[str]:
    """Return the names that lead from the root to the path, whichever separators either was typed with."""
    return [name for name in os.path.relpath(path, root).split(os.sep) if name != os.pardir]


def _classify(path: str, root: str, spelled_out: list[str]) -> Verdict:
    """Return whether a file is data. A name that the pattern spells out casts no doubt on that."""
    names = ["part" if name in spelled_out else name for name in _split_below(root, path)]
    return classify_file(names, partial(_read_sample, path))


def _read_sample(path: str) -> bytes:
    """Return the first bytes of a file. A pipe, or a file that cannot be read, gives none."""
    if not os.path.isfile(path):
        return b""
    try:
        with open(path, "rb") as file:
            return file.read(SAMPLE_BYTES)
    except OSError:
        return b""


def _prefer_matrices(folder: str, verdicts: dict[str, Verdict]) -> dict[str, Verdict]:
    """In a folder of 10x Genomics, only the matrix is data. Its labels are read with it."""
    paths = [path for path, verdict in verdicts.items() if verdict is not Verdict.NOT_DATA]
    matrices = [path for path in paths if label_files(path) or os.path.basename(path).startswith("matrix.mtx")]
    matrices = [path for path in matrices if len(_split_below(folder, path)) == 1]
    if not matrices:
        return verdicts
    labels = {label for path in matrices for label in label_files(path)}
    packed_copies = {f"{path}.gz" for path in matrices}
    others = dict.fromkeys((path for path in paths if path not in labels), Verdict.LEFT_OUT)
    return others | {path: Verdict.DATA for path in matrices if path not in packed_copies}


def _walk_files(top: str) -> Iterator[str]:
    """Yield every file below a folder, in the order of their names."""

    def refuse_unreadable(error: OSError) -> None:
        if error.filename == top or not any(map(is_side_folder, _split_below(top, error.filename))):
            raise InputError(f"Cannot read {error.filename}: {error.strerror}. Give a readable folder.")

    seen = {os.path.realpath(os.path.join(top, ".git"))}  # many files, and none is data
    for folder, folders, names in os.walk(top, onerror=refuse_unreadable, followlinks=True):
        for marker in TABLE_LOGS.keys() & folders:
            raise logged_table_error(folder, marker)
        seen.add(os.path.realpath(folder))
        folders[:] = sorted(name for name in folders if os.path.realpath(os.path.join(folder, name)) not in seen)
        yield from (os.path.join(folder, name) for name in sorted(names))


def _refuse_logged_tables(paths: dict[str, str]) -> None:
    """Refuse a Parquet file with a table's log in any folder above it. The keys are the paths with links resolved."""
    checked = set()
    for real_path, path in paths.items():
        for folder in (os.path.dirname(os.path.abspath(path)), os.path.dirname(real_path)):
            if folder in checked or not _read_sample(path).startswith(b"PAR1"):
                continue
            while folder not in checked:
                checked.add(folder)
                for marker in TABLE_LOGS:
                    if glob.glob(marker, root_dir=folder):
                        raise logged_table_error(folder, marker)
                folder = os.path.dirname(folder)

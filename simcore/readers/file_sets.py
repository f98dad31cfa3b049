"""Which files an input stands for: one path, or a folder, a pattern or a list of them."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn
from urllib.parse import unquote

from simcore.errors import InputError, shortened

_MATRIX = re.compile(r"(.*)matrix\.mtx(\.gz)?")
_PROSE = re.compile(r"(read_?me|licen[cs]e|copying|citation)(\.txt|\.rst)?|.*\.(md|pdf|html?)", re.IGNORECASE)
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


@dataclass(frozen=True)
class FileSet:
    name: str
    root: str
    paths: list[str]

    def called(self, path: str) -> str:
        return os.path.relpath(path, self.root)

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
    """A file that is reached twice is read once."""
    roots, paths = zip(*map(_root_and_files, typed), strict=True)
    distinct = {os.path.realpath(path): path for found in paths for path in found}
    root = os.path.commonpath([os.path.abspath(each) for each in roots])
    name = os.path.basename(os.path.abspath(typed[0])) + f" and {len(typed) - 1:,} more" * (len(typed) > 1)
    return FileSet(name, root, list(distinct.values()))


def is_aside(name: str) -> bool:
    """Hidden files, the likes of Spark's `_SUCCESS`, and what is there for people to read."""
    hidden = name.startswith((".", "_", "~$")) and "=" not in name and name not in (".", "..")
    marker = name.endswith((".crc", "_$folder$")) or name in ("Thumbs.db", "desktop.ini")
    return hidden or marker or bool(_PROSE.fullmatch(name))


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


def _root_and_files(path: str) -> tuple[str, list[str]]:
    if not path or "\0" in path:
        raise InputError(f"{shortened(path)} is no path. Give the path of a file or a folder.")
    wildcard = re.search(r"[*?[]", path)
    if os.path.isdir(path):
        root, files = path, list(_files_below(path))
    elif wildcard and not os.path.lexists(path):
        root = os.path.dirname(path[: wildcard.start()])
        matches = [
            match
            for match in sorted(glob.glob(path, recursive=True))
            if not any(is_aside(name) for name in match[len(root) :].split(os.sep) if name not in path)
        ]
        files = [file for match in matches for file in (_files_below(match) if os.path.isdir(match) else [match])]
    else:
        return os.path.dirname(path), [path]
    if not files:
        fault = f"The folder {path} holds no file to read" if root == path else f"No file matches {path}"
        raise InputError(f"{fault}. Check the path. Names that start with a dot or an underscore are passed over.")
    return root, files


def _files_below(top: str) -> Iterator[str]:
    seen = set()
    for folder, folders, names in os.walk(top, onerror=_unreadable, followlinks=True):
        for log in _TABLE_LOGS.keys() & folders:
            raise InputError(
                f"{folder} is a {_TABLE_LOGS[log]} table, whose files also hold deleted rows. "
                "Load it with its own library, and pass the table or save it as Parquet."
            )
        seen.add(os.path.realpath(folder))
        folders[:] = sorted(
            name for name in folders if not is_aside(name) and os.path.realpath(os.path.join(folder, name)) not in seen
        )
        paths = [os.path.join(folder, name) for name in sorted(names) if not is_aside(name)]
        matrices = [path for path in paths if label_files(path) or os.path.basename(path).startswith("matrix.mtx")]
        if matrices and folder == top:
            yield from (path for path in matrices if path.removesuffix(".gz") not in set(matrices) - {path})
            return
        yield from paths


def _unreadable(error: OSError) -> NoReturn:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}. Give a readable folder.")

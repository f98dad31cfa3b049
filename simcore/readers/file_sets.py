"""Tell the data in a folder or a zip archive from the files that lie beside it.

A name such as `README` or `_SUCCESS` suggests that a file is not data, but `citation.txt` and `_2024.csv` may well
hold links. So a file with such a name is passed over only if it does not read as a table.

Which files an input stands for: one path, or a folder, a pattern or a list of them.
"""

import glob
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import Any
from urllib.parse import unquote

from simcore.errors import InputError, short_repr

SAMPLE_BYTES = 2**14
# What marks a table whose log, and not its files, says which rows it holds. Each is a glob pattern.
TABLE_LOGS = {"_delta_log": "a Delta Lake", ".hoodie": "a Hudi", "metadata/*.metadata.json": "an Iceberg"}

# Some of these would pass for tables: Spark's `_metadata` is a Parquet file, and LibreOffice's lock is a line of CSV.
_BOOKKEEPING = re.compile(r"(\._|\.~|~\$).*|\.[^.]*|_(common_)?metadata|.*(\.crc|_\$folder\$)|Thumbs\.db|desktop\.ini")
_WORKING_FOLDERS = {"_temporary", "_spark_metadata", ".ipynb_checkpoints"}
_DOCUMENT = re.compile(r"(read_?me|licen[cs]e|copying|citation)(\.txt|\.rst)?", re.IGNORECASE)
_DOCUMENT_ENDINGS = (".md", ".pdf", ".html", ".htm", ".cff")
_DATA_ENDING = re.compile(r"\.(csv|tsv|jsonl|ndjson|parquet|xlsx|mtx|npz|h5ad)(\.\w+)?$", re.IGNORECASE)
_BINARY_DATA = re.compile(rb"PAR1|PK\x03\x04|\x89HDF|\x1f\x8b|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|[P-_]\x2a\x4d\x18")
# A tab, or a short first cell and a delimiter. In prose, a space follows a comma, unless it is that of "1,000 users".
_ROW_START = re.compile(r".*\t|(\S++ ){0,2}\S+([,;|]|::)(?!\d{3} )\S")
_PROSE_LINE = re.compile(r"[^\t,;]*[A-Za-z]: .*|.*[:。]")  # such as "Licence: MIT"


class FileRole(Enum):
    DATA = auto()
    DOUBTFUL = auto()
    """Its name says that it is not data, but it reads as a table."""
    LEFT_OUT = auto()
    """A table that is known to be no part of the data, such as the output of an unfinished task."""
    NOT_DATA = auto()


def classify_file(names: Sequence[str], read_sample: Callable[[], bytes]) -> FileRole:
    """Return whether a file is data. `names` are its folders below the input, and then its own name."""
    *folders, name = names
    if _BOOKKEEPING.fullmatch(name) or ".git" in folders:
        return FileRole.NOT_DATA
    is_document = _DOCUMENT.fullmatch(name) or name.lower().endswith(_DOCUMENT_ENDINGS)
    if not (is_document or name.startswith((".", "_")) or any(map(is_side_folder, folders))):
        return FileRole.DATA
    sample = read_sample()
    if not sample.strip() or not (_DATA_ENDING.search(name) or _reads_as_table(sample)):
        return FileRole.NOT_DATA
    return FileRole.LEFT_OUT if _WORKING_FOLDERS.intersection(folders) else FileRole.DOUBTFUL


def is_side_folder(name: str) -> bool:
    """Return whether a folder's name suggests that it holds no data. A partition, `key=value`, always does."""
    return "=" not in name and (name.startswith((".", "_")) or bool(_DOCUMENT.fullmatch(name)))


def logged_table_error(place: str, marker: str) -> InputError:
    """Return the refusal of a table that has this one of the TABLE_LOGS."""
    return InputError(
        f"{place} is {TABLE_LOGS[marker]} table, whose files also hold deleted rows. "
        "Load it with its own library, and pass the table or save it as Parquet in another folder."
    )


def _reads_as_table(sample: bytes) -> bool:
    """Return whether the first bytes of a file look like rows of data, and not like prose or markup."""
    if _BINARY_DATA.match(sample):
        return True
    encoding = "utf-16" if sample.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    text = sample.decode(encoding, "replace").strip()
    if "\0" in text or re.match(r"%PDF|<(!|\?xml|html|head|body|div|h1|p\b)", text, re.IGNORECASE):
        return False
    lines = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith(("#", "%", "!"))]
    if re.match(r'\{\s*"', text):  # JSON Lines, unless it is a single document such as a manifest
        return len(lines) > 1 and lines[0].endswith("}")
    candidates = [line for line in lines if not _PROSE_LINE.fullmatch(line)]
    if 2 * sum(map(_is_row, candidates)) > len(lines):
        return True
    # Other lines are a table only if nearly all have the same number of cells.
    widths = Counter(_count_cells(line) for line in candidates if not line.endswith((".", ",", "|")))
    return any(width > 1 and count > max(1, 0.8 * len(lines)) for width, count in widths.items())


def _is_row(line: str) -> bool:
    """Return whether a line has a delimiter between cells, or is a list of numbers or codes."""
    words = line.split()
    return bool(_ROW_START.match(line)) or (len(words) > 1 and all(re.search(r"\d", word) for word in words))


def _count_cells(line: str) -> int:
    cells = re.split(r"[,;|]", line)
    return len(cells) if len(cells) > 1 else len(line.split())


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

    def relative_name(self, path: str) -> str:
        return os.path.abspath(path) if self.root is None else os.path.relpath(path, self.root)

    def partition(self, path: str) -> dict[str, str]:
        """The columns that folders such as `day=2024-01-31` stand for."""
        folders = (folder.partition("=") for folder in self.relative_name(path).split(os.sep)[:-1])
        return {
            unquote(key): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, equals, value in folders
            if key and equals
        }


def get_paths(source: object) -> list[str]:
    """As they were typed. Empty for anything but a path or a list of paths."""
    given: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    return list(map(os.fsdecode, given)) if all(isinstance(each, str | os.PathLike) for each in given) else []


def find_file_set(typed: list[str]) -> FileSet:
    """Find the files that these paths, folders and patterns stand for. A file that is reached twice is read once."""
    roots, verdicts = zip(*map(_find_files, typed), strict=True)

    def select(wanted: FileRole) -> dict[str, str]:
        paths = (path for found in verdicts for path, verdict in found.items() if verdict is wanted)
        return {os.path.realpath(path): path for path in paths}

    data = select(FileRole.DATA)
    _refuse_logged_tables(data)
    try:
        root = os.path.commonpath([os.path.abspath(each) for each in roots])
    except ValueError:  # they are on several drives
        root = None
    name = os.path.basename(os.path.abspath(typed[0]))
    if len(typed) > 1:
        name += f" and {len(typed) - 1:,} more"
    left_out = [path for real, path in select(FileRole.LEFT_OUT).items() if real not in data]
    files = FileSet(name, root, list(data.values()), left_out)
    if doubtful := [files.relative_name(path) for real, path in select(FileRole.DOUBTFUL).items() if real not in data]:
        raise InputError(
            f"{name}: it is unclear whether to read {format_names(doubtful)}. Such a name usually marks a file that is "
            "not data, but the content looks like a table. To read it, rename it, as in 'part-2.csv'. "
            "To leave it out, move it away, or choose the other files with a pattern."
        )
    return files


def format_names(names: Sequence[str]) -> str:
    """Return the first few names, for a message."""
    listed = ", ".join(map(short_repr, names[:_MOST_LISTED]))
    if len(names) > _MOST_LISTED:
        listed += f" and {len(names) - _MOST_LISTED:,} more"
    return listed


def find_label_files(path: str) -> tuple[str, ...]:
    """Beside the `matrix.mtx` of 10x Genomics, the files that name its rows and its columns; or nothing."""
    folder, name = os.path.split(path)
    if not (match := _MATRIX.fullmatch(name)):
        return ()

    def existing(*stems: str) -> str:
        paths = (os.path.join(folder, f"{match[1]}{stem}.tsv{ending}") for stem in stems for ending in ("", ".gz"))
        return next(filter(os.path.isfile, paths), "")

    found = existing("features", "genes"), existing("barcodes")
    return found if all(found) else ()


def _find_files(path: str) -> tuple[str, dict[str, FileRole]]:
    """Return the folder that a path or a pattern starts from, and each of its files with whether it is data."""
    if not path or "\0" in path:
        raise InputError(f"{short_repr(path)} is no path. Give the path of a file or a folder.")
    drive, rest = os.path.splitdrive(path)  # the drive of a long Windows path has a question mark
    wildcard = re.search(r"[*?[]", rest)
    if os.path.isdir(path):
        root, matches, spelled_out = path, [path], []
    elif wildcard and not os.path.lexists(path):
        root = os.path.dirname(drive + rest[: wildcard.start()]) or os.curdir
        matches = sorted(glob.glob(path, recursive=True))
        spelled_out = _split_below(root, path)
    else:
        return os.path.dirname(path), {path: FileRole.DATA}
    verdicts = {}
    for match in matches:
        files = list(_walk_files(match)) if os.path.isdir(match) else [match]
        found = {file: _classify(file, root, spelled_out) for file in files}
        verdicts.update(_prefer_matrices(match, found))
    doubtful = [file for file, verdict in verdicts.items() if verdict is FileRole.DOUBTFUL]
    is_only_table = len(doubtful) == 1 and FileRole.DATA not in verdicts.values()
    if is_only_table or any(name.startswith((".", "_")) for name in spelled_out):  # as in "_*.csv"
        verdicts.update(dict.fromkeys(doubtful, FileRole.DATA))
    if not doubtful and FileRole.DATA not in verdicts.values():
        fault = f"The folder {path} holds no file to read" if root == path else f"No file matches {path}"
        if verdicts:
            fault += f", apart from {format_names([os.path.relpath(file, root) for file in verdicts])}"
        raise InputError(f"{fault}. Check the path, or give the file of links itself.")
    return root, verdicts


def _split_below(root: str, path: str) -> list[str]:
    """Return the names that lead from the root to the path, whichever separators either was typed with."""
    return [name for name in os.path.relpath(path, root).split(os.sep) if name != os.pardir]


def _classify(path: str, root: str, spelled_out: list[str]) -> FileRole:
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


def _prefer_matrices(folder: str, verdicts: dict[str, FileRole]) -> dict[str, FileRole]:
    """In a folder of 10x Genomics, only the matrix is data. Its labels are read with it."""
    paths = [path for path, verdict in verdicts.items() if verdict is not FileRole.NOT_DATA]
    matrices = [path for path in paths if find_label_files(path) or os.path.basename(path).startswith("matrix.mtx")]
    matrices = [path for path in matrices if len(_split_below(folder, path)) == 1]
    if not matrices:
        return verdicts
    labels = {label for path in matrices for label in find_label_files(path)}
    packed_copies = {f"{path}.gz" for path in matrices}
    others = dict.fromkeys((path for path in paths if path not in labels), FileRole.LEFT_OUT)
    return others | {path: FileRole.DATA for path in matrices if path not in packed_copies}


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

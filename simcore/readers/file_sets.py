"""Which files an input stands for: one path, or a folder, a pattern or a list of them.

Folders also hold side files, which are not data. A name such as `README` or `_SUCCESS` suggests one, but `citation.txt`
and `_2024.csv` may well hold links. So a file with such a name is passed over only if it does not read as a table.
The members of a zip archive are judged by the same rule.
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
_MIN_EVEN_SHARE = 0.8  # without a clear delimiter, this share of a table's lines must have the same number of cells
_10X_MATRIX = re.compile(r"(.*)matrix\.mtx(\.gz)?")
_MAX_LISTED_NAMES = 12


class FileRole(Enum):
    """Whether a file in a folder or an archive is to be read."""

    DATA = auto()
    DOUBTFUL = auto()
    """Its name says that it is not data, but it reads as a table."""
    LEFT_OUT = auto()
    """A table that is known to be no part of the data, such as the output of an unfinished task."""
    NOT_DATA = auto()


@dataclass(frozen=True)
class FileSet:
    """The files of one input."""

    name: str
    """What messages call the input."""
    root: str | None
    """The folder that holds them all. Files on several drives have none."""
    paths: list[str]
    """The files to read."""
    left_out: list[str]
    """Files that could be data, and are not read."""

    def relative_name(self, path: str) -> str:
        """Return a file's path below the root."""
        return os.path.abspath(path) if self.root is None else os.path.relpath(path, self.root)

    def partition(self, path: str) -> dict[str, str]:
        """Return the columns and values that a file's folders stand for, as in `day=2024-01-31` (Hive partitions)."""
        folders = (folder.partition("=") for folder in self.relative_name(path).split(os.sep)[:-1])
        return {
            unquote(key): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, equals, value in folders
            if key and equals
        }


def get_paths(source: object) -> list[str]:
    """Return the paths of a source as they were typed, or none if it is not a path or a list of paths."""
    given: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    return list(map(os.fsdecode, given)) if all(isinstance(path, str | os.PathLike) for path in given) else []


def find_file_set(typed: list[str]) -> FileSet:
    """Find the files that these paths, folders and patterns stand for. A file that is reached twice is read once."""
    roots = []
    paths: dict[FileRole, dict[str, str]] = {role: {} for role in FileRole}  # keyed by the path with links resolved
    for root, roles in map(_find_files, typed):
        roots.append(os.path.abspath(root))
        for path, role in roles.items():
            paths[role][os.path.realpath(path)] = path
    data = paths[FileRole.DATA]
    _refuse_logged_tables(data)
    try:
        common_root = os.path.commonpath(roots)
    except ValueError:  # they are on several drives
        common_root = None
    name = os.path.basename(os.path.abspath(typed[0]))
    if len(typed) > 1:
        name += f" and {len(typed) - 1:,} more"
    left_out = [path for real, path in paths[FileRole.LEFT_OUT].items() if real not in data]
    files = FileSet(name, common_root, list(data.values()), left_out)
    doubtful = [files.relative_name(path) for real, path in paths[FileRole.DOUBTFUL].items() if real not in data]
    if doubtful:
        raise InputError(
            f"{name}: it is unclear whether to read {format_names(doubtful)}. Such a name usually marks a file that is "
            "not data, but the content looks like a table. To read it, rename it, as in 'part-2.csv'. "
            "To leave it out, move it away, or choose the other files with a pattern."
        )
    return files


def _find_files(path: str) -> tuple[str, dict[str, FileRole]]:
    """Return the folder that a path or a pattern starts from, and the role of each of its files."""
    if not path or "\0" in path:
        raise InputError(f"{short_repr(path)} is no path. Give the path of a file or a folder.")
    drive, rest = os.path.splitdrive(path)  # the drive of a long Windows path has a question mark
    wildcard = re.search(r"[*?[]", rest)
    if os.path.isdir(path):
        root = path
        matches = [path]
        spelled_out = []
    elif wildcard and not os.path.lexists(path):
        root = os.path.dirname(drive + rest[: wildcard.start()]) or os.curdir
        matches = sorted(glob.glob(path, recursive=True))
        spelled_out = _split_below(root, path)
    else:
        return os.path.dirname(path), {path: FileRole.DATA}
    roles: dict[str, FileRole] = {}
    for match in matches:
        files = list(_walk_files(match)) if os.path.isdir(match) else [match]
        roles |= _prefer_matrices(match, {file: _classify_path(file, root, spelled_out) for file in files})
    doubtful = [file for file, role in roles.items() if role is FileRole.DOUBTFUL]
    is_only_table = len(doubtful) == 1 and FileRole.DATA not in roles.values()
    if is_only_table or any(name.startswith((".", "_")) for name in spelled_out):  # as in "_*.csv"
        roles.update(dict.fromkeys(doubtful, FileRole.DATA))
    if not doubtful and FileRole.DATA not in roles.values():
        fault = f"The folder {path} holds no file to read" if root == path else f"No file matches {path}"
        if roles:
            fault += f", apart from {format_names([os.path.relpath(file, root) for file in roles])}"
        raise InputError(f"{fault}. Check the path, or give the file of links itself.")
    return root, roles


def _walk_files(top: str) -> Iterator[str]:
    """Yield every file below a folder, in the order of their names."""

    def refuse_unreadable(error: OSError) -> None:
        if error.filename == top or not any(map(_is_side_folder, _split_below(top, error.filename))):
            raise InputError(f"Cannot read {error.filename}: {error.strerror}. Give a readable folder.")

    seen = {os.path.realpath(os.path.join(top, ".git"))}  # many files, and none is data
    for folder, folders, names in os.walk(top, onerror=refuse_unreadable, followlinks=True):
        for marker in TABLE_LOGS.keys() & folders:
            raise logged_table_error(folder, marker)
        seen.add(os.path.realpath(folder))
        folders[:] = sorted(name for name in folders if os.path.realpath(os.path.join(folder, name)) not in seen)
        yield from (os.path.join(folder, name) for name in sorted(names))


def _split_below(root: str, path: str) -> list[str]:
    """Return the names that lead from the root to the path, whichever separators either was typed with."""
    return [name for name in os.path.relpath(path, root).split(os.sep) if name != os.pardir]


def _classify_path(path: str, root: str, spelled_out: list[str]) -> FileRole:
    """Return the role of a file on disk. A name that the pattern spells out casts no doubt on it."""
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


def classify_file(names: Sequence[str], read_sample: Callable[[], bytes]) -> FileRole:
    """Return the role of a file. `names` are its folders below the input, and then its own name."""
    *folders, name = names
    if _BOOKKEEPING.fullmatch(name) or ".git" in folders:
        return FileRole.NOT_DATA
    is_document = _DOCUMENT.fullmatch(name) or name.lower().endswith(_DOCUMENT_ENDINGS)
    if not (is_document or name.startswith((".", "_")) or any(map(_is_side_folder, folders))):
        return FileRole.DATA
    sample = read_sample()
    if not sample.strip() or not (_DATA_ENDING.search(name) or _reads_as_table(sample)):
        return FileRole.NOT_DATA
    return FileRole.LEFT_OUT if _WORKING_FOLDERS.intersection(folders) else FileRole.DOUBTFUL


def _is_side_folder(name: str) -> bool:
    """Return whether a folder's name suggests that it holds no data. A partition, `key=value`, always does."""
    return "=" not in name and (name.startswith((".", "_")) or bool(_DOCUMENT.fullmatch(name)))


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
    return any(width > 1 and count > max(1, _MIN_EVEN_SHARE * len(lines)) for width, count in widths.items())


def _is_row(line: str) -> bool:
    """Return whether a line has a delimiter between cells, or is a list of numbers or codes."""
    words = line.split()
    return bool(_ROW_START.match(line)) or (len(words) > 1 and all(re.search(r"\d", word) for word in words))


def _count_cells(line: str) -> int:
    cells = re.split(r"[,;|]", line)
    return len(cells) if len(cells) > 1 else len(line.split())


def _prefer_matrices(folder: str, roles: dict[str, FileRole]) -> dict[str, FileRole]:
    """Return the roles, changed for a folder of 10x Genomics: only the matrix is data, and it brings its labels."""
    paths = [path for path, role in roles.items() if role is not FileRole.NOT_DATA]
    matrices = [path for path in paths if find_label_files(path) or os.path.basename(path).startswith("matrix.mtx")]
    matrices = [path for path in matrices if len(_split_below(folder, path)) == 1]
    if not matrices:
        return roles
    labels = {label for path in matrices for label in find_label_files(path)}
    packed_copies = {f"{path}.gz" for path in matrices}
    others = dict.fromkeys((path for path in paths if path not in labels), FileRole.LEFT_OUT)
    return others | {path: FileRole.DATA for path in matrices if path not in packed_copies}


def find_label_files(path: str) -> tuple[str, ...]:
    """Return the files that name the rows and the columns of a 10x Genomics `matrix.mtx`, or none."""
    folder, name = os.path.split(path)
    match = _10X_MATRIX.fullmatch(name)
    if not match:
        return ()

    def find_file(*stems: str) -> str:
        paths = (os.path.join(folder, f"{match[1]}{stem}.tsv{ending}") for stem in stems for ending in ("", ".gz"))
        return next(filter(os.path.isfile, paths), "")

    files = find_file("features", "genes"), find_file("barcodes")
    return files if all(files) else ()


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


def logged_table_error(name: str, marker: str) -> InputError:
    """Return the refusal of a table that has this one of the TABLE_LOGS."""
    return InputError(
        f"{name} is {TABLE_LOGS[marker]} table, whose files also hold deleted rows. "
        "Load it with its own library, and pass the table or save it as Parquet in another folder."
    )


def format_names(names: Sequence[str]) -> str:
    """Return the first few names, for a message."""
    listed = ", ".join(map(short_repr, names[:_MAX_LISTED_NAMES]))
    if len(names) > _MAX_LISTED_NAMES:
        listed += f" and {len(names) - _MAX_LISTED_NAMES:,} more"
    return listed

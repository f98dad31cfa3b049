"""Recognizing a file by its first bytes, and opening it as a grid.

The extension plays no part. A zip archive is a workbook, a SciPy matrix, or a set of files of which one is read.
"""

import io
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase
from typing import IO

from simcore.errors import InputError, short_repr, suggest_nearest
from simcore.log import log
from simcore.options.read_options import TEXT_OPTIONS, ReadOptions
from simcore.readers.delimited import DelimitedText
from simcore.readers.file_sets import (
    SAMPLE_BYTES,
    TABLE_LOGS,
    FileRole,
    classify_file,
    format_names,
    logged_table_error,
)
from simcore.readers.grid import Grid
from simcore.readers.streams import (
    check_unpacked,
    decompress,
    display_name,
    make_forward_only,
    make_seekable,
    open_input,
)


class FileKind(Enum):
    """The kinds of file that are read. Each value is what messages call the kind."""

    TEXT = "a text file"
    JSON_LINES = "a JSON Lines file"
    PARQUET = "a Parquet file"
    WORKBOOK = "a workbook"
    MATRIX_MARKET = "a Matrix Market file"
    NPZ = "an npz file"
    HDF5 = "an HDF5 file"
    ZIP = "a zip archive"


_SIGNATURES = {
    rb"PK(\x03\x04|\x05\x06)": FileKind.ZIP,
    rb"PAR1\x15": FileKind.PARQUET,
    rb"\x89HDF": FileKind.HDF5,
    rb"(?i)(\xef\xbb\xbf)?%%matrixmarket": FileKind.MATRIX_MARKET,
    # Comments are no part of JSON Lines, but its reader is the one to say so.
    rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?([\s\0]*+((?s:/\0?\*.*?\*\0?/)|([#%]|/\0?/|-\0?-)[^\n]*))*+"
    rb'[\s\0]*\{[\s\0]*"(\\.|[^"\\])*"[\s\0]*:': FileKind.JSON_LINES,
}
# Formats that are refused by name. Any other binary file is refused for its NUL bytes.
_FOREIGN_SIGNATURES = {
    rb"SQLite format 3\0": "an SQLite database. Export the table of links as CSV, or pass it as a data frame",
    rb".{8}DUCK[^ -~]": "a DuckDB database. Export the table of links as Parquet, or pass it as a data frame",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file. Save the matrix as Matrix Market, or pass it to simcore.read",
    rb"RD[AX]\d\n|X\n\0\0\0": "a file of R data. Save the links with write.csv, or the matrix with writeMM",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as xlsx or CSV",
    rb"\x93NUMPY": "a NumPy array. Save it with scipy.sparse.save_npz, or pass the array to simcore.read",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive. Unpack it, and give the file of links",
    rb"\x80[\x04\x05]\x95": "a Python pickle. Load it, and pass what it holds to simcore.read",
    rb"ARROW1\0|Obj\x01|ORC[^ -~]": "a Feather, Avro or ORC file. Save it as Parquet, or pass it as a data frame",
    rb".{257}ustar(\0| +\0)": "a tar archive. Unpack it, and give the file of links or the folder of its parts",
    rb"\{u?'\w+': ?[^\n]*\}\r?\n": "a file of Python dicts, which is not JSON. Save it with json.dumps, or as CSV",
    rb"\x04\x22\x4d\x18|\xff\x06\0\0sNaPpY|\x1f\x9d|\x5d\0\0|LZIP\x01|\x89LZO": (
        "packed with LZ4, Snappy, compress, LZMA, lzip or lzop. Unpack it first"
    ),
}
# A JSON array, or else every line in brackets and one with a comma. The last line may be cut short.
_BRACKETED = re.compile(
    rb"""(\xef\xbb\xbf)?(\[\s*(\[\s*[-\d"'][^][]*,|\{\s*["'])"""
    rb"""|(?=.*,)((\[[^][\n]*\]|\([^()\n]*\)),?[ \t\r]*(\n\s*|\Z))++(\[[^]\n]*|\([^)\n]*)?\Z)""",
    re.DOTALL,
)
_BRACKETED_BYTES = 512  # how much of a text is tested for brackets
_MAX_BLANK_BYTES = 16  # a shorter file of only white space is empty


@dataclass(frozen=True)
class InputFile:
    """An open file or member of an archive, unpacked, with its name for messages."""

    kind: FileKind
    stream: io.BufferedReader
    name: str


@contextmanager
def open_file(path: str, name: str, member: str | None) -> Iterator[InputFile]:
    """Open and recognize a file. Of a zip archive, open the `member`, or else the only table."""
    with open_input(path) as stream:
        file = _recognize(stream, name)
        if file.kind is FileKind.ZIP:
            inner = _open_chosen_member(_open_archive(file.stream, name), name, member)
            name = f"{name}/{inner.name}"
            file = _recognize(decompress(make_forward_only(inner), name), name)
        elif member is not None and file.kind is not FileKind.HDF5:
            raise InputError(f"--member does not apply to {name}, which is {file.kind.value}. Leave it out.")
        yield file


@contextmanager
def open_grid(path: str, options: ReadOptions, delimiter: str | None = None) -> Iterator[Grid]:
    """Open a file that holds a table. `delimiter` spares detecting one, if the file is text."""
    with open_file(path, display_name(path), options.member) as file:
        yield make_file_grid(file, options, delimiter)


@contextmanager
def open_part(path: str, name: str, options: ReadOptions, delimiter: str | None) -> Iterator[Grid | None]:
    """Open one of several files as a grid. Give None for an empty one, as jobs leave for partitions without rows."""
    with open_input(path) as stream:
        start = stream.read(_MAX_BLANK_BYTES)
    empty = len(start) < _MAX_BLANK_BYTES and not start.strip(b"\xef\xbb\xbf \r\n")
    with open_file(path, name, options.member) as file:
        yield None if empty else make_file_grid(file, options, delimiter)


def _recognize(stream: io.BufferedReader, name: str) -> InputFile:
    start = stream.peek(io.DEFAULT_BUFFER_SIZE)
    for magic, what in _FOREIGN_SIGNATURES.items():
        if re.match(magic, start, re.DOTALL):
            raise InputError(f"{name} is {what}.")
    kind = next((kind for magic, kind in _SIGNATURES.items() if re.match(magic, start)), FileKind.TEXT)
    if kind in (FileKind.ZIP, FileKind.PARQUET, FileKind.HDF5):
        stream = make_seekable(stream)
    if kind is FileKind.ZIP:
        members = _open_archive(stream, name).namelist()
        if "xl/workbook.xml" in members:
            kind = FileKind.WORKBOOK
        elif members and all(member.endswith(".npy") for member in members):
            kind = FileKind.NPZ
    return InputFile(kind, stream, name)


def make_file_grid(file: InputFile, options: ReadOptions, delimiter: str | None = None) -> Grid:
    """Return the grid of an open file. Raise InputError if it holds no table."""
    if file.kind is FileKind.TEXT:
        options.refuse("sheet", file.kind.value)
        if options.delimiter is None and _BRACKETED.match(file.stream.peek(_BRACKETED_BYTES)[:_BRACKETED_BYTES]):
            raise InputError(
                f"{file.name} seems to hold lists in brackets. Save it as CSV, or as JSON Lines with keys; or load it, "
                "and pass the lists to simcore.read. If the brackets belong to the ids, name the --delimiter."
            )
        return DelimitedText(file.stream, file.name, options, delimiter)
    if file.kind is FileKind.WORKBOOK:
        from simcore.readers.workbooks import Worksheet

        options.refuse("delimiter", file.kind.value)
        return Worksheet(file.stream, file.name, options)
    if file.kind is FileKind.PARQUET:
        from simcore.readers.arrow_tables import ParquetTable

        options.refuse(f"{TEXT_OPTIONS} header", file.kind.value)
        return ParquetTable(file.stream, file.name, options)
    if file.kind is FileKind.JSON_LINES:
        from simcore.readers.json_lines import JsonLines

        options.refuse(f"{TEXT_OPTIONS} header", file.kind.value)
        return JsonLines(file.stream, file.name, options)
    raise InputError(
        f"{file.name} is {file.kind.value}, where a table is needed. Give text, JSON Lines, Parquet or xlsx; "
        "in a folder, choose the files with a pattern such as '*.csv'."
    )


def read_id_rows(path: str | os.PathLike[str], width: int) -> list[tuple[str, ...]]:
    """Return the rows of a small file with `width` ids a line, less comments. A header is returned as a row."""
    id_rows = []
    with open_grid(os.fspath(path), ReadOptions(), "\t" if width == 1 else None) as grid:
        rows = grid.head[:1] if grid.labelled else []
        for row in [*rows, *grid.rows(1)]:
            if row.cells[0] in ("#", "%") or row.cells[0].startswith(("# ", "% ")):
                continue
            cells = row.cells[:width]
            if len(cells) < width or not all(cells) or any(row.cells[width:]):
                wanted = "one id" if width == 1 else f"{width} ids"
                text = short_repr(", ".join(row.cells))
                raise InputError(f"{grid.locate(row.line)}: {text} is not {wanted}. Give {wanted} a line.")
            id_rows.append(tuple(cells))
    return id_rows


def _open_archive(stream: io.BufferedReader, name: str) -> zipfile.ZipFile:
    """Open a zip archive. Raise InputError if it is damaged or unpacks to too much."""
    try:
        archive = zipfile.ZipFile(stream)
    except (NotImplementedError, ValueError) as error:
        raise zipfile.BadZipFile(error) from None
    members = archive.infolist()
    if min((member.header_offset for member in members), default=0) > 0:
        raise InputError(f"{name} is damaged, or several zip archives joined end to end. Get a new copy of each.")
    for member in members:
        if not member.filename.endswith(".npy"):  # a matrix's values may well be all 1
            check_unpacked(name, member.compress_size, member.file_size, member.filename.endswith((".xml", ".rels")))
    check_unpacked(name, stream.seek(0, io.SEEK_END), sum(member.file_size for member in members))
    stream.seek(0)
    return archive


def _open_chosen_member(archive: zipfile.ZipFile, name: str, typed: str | None) -> IO[bytes]:
    """Open the member that is named, with or without its folder; or else the only one that may hold links."""
    files = [member for member in archive.infolist() if not member.filename.endswith("/")]
    named = [member for member in files if member.filename == typed]
    if typed is not None and not named:
        named = [member for member in files if member.filename.endswith(f"/{typed}")]
    chosen = named or _find_tables(archive, files, name)
    _refuse_logged_table(archive, chosen, name)
    names = [member.filename for member in chosen or files]
    if typed is not None and not named:
        raise InputError(
            f"{name} has no --member {short_repr(typed)}, only {format_names(names)}.{suggest_nearest(typed, names)}"
        )
    if len(chosen) != 1:
        raise InputError(
            f"{name} holds {format_names(names) or 'nothing'}. Choose one file with --member. "
            "If they are parts of one table, unpack them and give the folder."
        )
    return _open_member(archive, chosen[0], name)


def _find_tables(archive: zipfile.ZipFile, files: list[zipfile.ZipInfo], name: str) -> list[zipfile.ZipInfo]:
    """Return the members that may hold links."""

    def classify(member: zipfile.ZipInfo) -> FileRole:
        names = [part for part in member.filename.split("/") if part not in (".", "..")]
        return classify_file(names or [""], lambda: _open_member(archive, member, name).read(SAMPLE_BYTES))

    roles = {member: classify(member) for member in files}
    if left_out := [member.filename for member, role in roles.items() if role is FileRole.LEFT_OUT]:
        log.warning(f"{name}: left out {format_names(left_out)}. --member names one.")
    return [member for member, role in roles.items() if role in (FileRole.DATA, FileRole.DOUBTFUL)]


def _refuse_logged_table(archive: zipfile.ZipFile, chosen: list[zipfile.ZipInfo], name: str) -> None:
    """Raise InputError if a chosen Parquet file belongs to a table with one of the TABLE_LOGS."""
    if any(member.filename.endswith(".parquet") for member in chosen):
        for marker in TABLE_LOGS:
            if any(fnmatchcase(f"/{path}/", f"*/{marker}/*") for path in archive.namelist()):
                raise logged_table_error(name, marker)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> IO[bytes]:
    try:
        return archive.open(member)
    except (RuntimeError, ValueError) as error:  # a password, or a method that Python lacks
        raise InputError(f"Cannot unpack {name} ({error}). Unpack it first.") from None

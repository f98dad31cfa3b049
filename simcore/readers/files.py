"""Which reader a file goes to. Its first bytes decide, not its extension.

What a zip archive holds: a workbook, a SciPy matrix, or files of which one is to be read.

A small file of ids, or of pairs of ids.
"""

import io
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum
from fnmatch import fnmatchcase
from typing import IO

from simcore.data.network import Network
from simcore.errors import InputError, short_repr, suggest_nearest
from simcore.log import log
from simcore.options.read_options import TEXT_OPTIONS, ReadOptions
from simcore.readers.delimited import DelimitedText
from simcore.readers.file_sets import (
    SAMPLE_BYTES,
    TABLE_LOGS,
    FileRole,
    classify_file,
    find_file_set,
    format_names,
    logged_table_error,
)
from simcore.readers.formats import read_grid
from simcore.readers.grid import Grid
from simcore.readers.parts import MultiFileGrid
from simcore.readers.streams import (
    check_unpacked,
    decompress,
    display_name,
    make_forward_only,
    make_seekable,
    open_input,
)


class FileKind(Enum):
    TEXT = "a text file"
    JSON_LINES = "a JSON Lines file"
    PARQUET = "a Parquet file"
    WORKBOOK = "a workbook"
    MATRIX_MARKET = "a Matrix Market file"
    NPZ = "an npz file"
    HDF5 = "an HDF5 file"
    ZIP = "a zip archive"


_STARTS = {
    rb"PK(\x03\x04|\x05\x06)": FileKind.ZIP,
    rb"PAR1\x15": FileKind.PARQUET,
    rb"\x89HDF": FileKind.HDF5,
    rb"(?i)(\xef\xbb\xbf)?%%matrixmarket": FileKind.MATRIX_MARKET,
    # Comments are no part of JSON Lines, but its reader is the one to say so.
    rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?([\s\0]*+((?s:/\0?\*.*?\*\0?/)|([#%]|/\0?/|-\0?-)[^\n]*))*+"
    rb'[\s\0]*\{[\s\0]*"(\\.|[^"\\])*"[\s\0]*:': FileKind.JSON_LINES,
}
_FOREIGN = {
    rb"SQLite format 3\0": "an SQLite database. Export the table of links as CSV, or pass it as a data frame",
    rb".{8}DUCK[^ -~]": "a DuckDB database. Export the table of links as Parquet, or pass it as a data frame",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file. Save the matrix as Matrix Market, or pass it to simcore.read",
    rb"RD[AX]\d\n|X\n\0\0\0": "a file of R data. Save the links with write.csv, or the matrix with writeMM",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as xlsx or CSV",
    rb"\x93NUMPY": "a NumPy array. Save it with scipy.sparse.save_npz, or pass the array to simcore.read",
    rb"\x80[\x04\x05]\x95": "a Python pickle. Load it, and pass what it holds to simcore.read",
    rb"ARROW1\0|Obj\x01|ORC[^ -~]": "a Feather, Avro or ORC file. Save it as Parquet, or pass it as a data frame",
    rb".{257}ustar(\0| +\0)": "a tar archive. Unpack it, and give the file of links or the folder of its parts",
    rb"\{u?'\w+': ?[^\n]*\}\r?\n": "a file of Python dicts, which is not JSON. Save it with json.dumps, or as CSV",
    rb"\x04\x22\x4d\x18|\xff\x06\0\0sNaPpY|\x1f\x9d|\x5d\0\0|LZIP\x01|\x89LZO": (
        "packed with LZ4, Snappy, compress, LZMA, lzip or lzop. Unpack it first"
    ),
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive. Unpack it, and give the file of links",
}
# A JSON array, or else every line in brackets and one with a comma. The last line may be cut short.
_BRACKETED = re.compile(
    rb"""(\xef\xbb\xbf)?(\[\s*(\[\s*[-\d"'][^][]*,|\{\s*["'])"""
    rb"""|(?=.*,)((\[[^][\n]*\]|\([^()\n]*\)),?[ \t\r]*(\n\s*|\Z))++(\[[^]\n]*|\([^)\n]*)?\Z)""",
    re.DOTALL,
)


@dataclass(frozen=True)
class _File:
    kind: FileKind
    stream: io.BufferedReader
    name: str


def read_files(typed: list[str], options: ReadOptions) -> Network:
    files = find_file_set(typed)
    if files.left_out:
        left_out = format_names([files.relative_name(path) for path in files.left_out])
        log.warning(f"{files.name}: left out {left_out}. To read such a file, give its own path.")
    path = files.paths[0]
    if len(files.paths) > 1 or files.partition(path):
        parts = MultiFileGrid(
            files, options, lambda path, delimiter: _opened_part(path, files.relative_name(path), options, delimiter)
        )
        log.info(f"Reading {len(files.paths):,} files as one table.")
        network = read_grid(parts, options)
        return replace(network, source={"file": files.name, "files": len(files.paths), **network.source})
    with _recognised(path, display_name(path), options.member) as file:
        network = _network(file, path, options)
    return replace(network, source={"file": file.name if typed == [path] else files.name, **network.source})


@contextmanager
def open_grid(path: str, options: ReadOptions, delimiter: str | None = None) -> Iterator[Grid]:
    with _recognised(path, display_name(path), options.member) as file:
        yield _grid(file, options, delimiter)


@contextmanager
def _opened_part(path: str, name: str, options: ReadOptions, delimiter: str | None) -> Iterator[Grid | None]:
    """None for an empty file, which a job leaves for a partition without rows."""
    with open_input(path) as stream:
        empty = len(start := stream.read(16)) < 16 and not start.strip(b"\xef\xbb\xbf \r\n")
    with _recognised(path, name, options.member) as file:
        yield None if empty else _grid(file, options, delimiter)


@contextmanager
def _recognised(path: str, name: str, member: str | None) -> Iterator[_File]:
    with open_input(path) as stream:
        file = _identified(stream, name)
        if file.kind is FileKind.ZIP:
            inner = open_chosen_member(open_archive(file.stream, name), name, member)
            name = f"{name}/{inner.name}"
            file = _identified(decompress(make_forward_only(inner), name), name)
        elif member is not None and file.kind is not FileKind.HDF5:
            raise InputError(f"--member does not apply to {name}, which is {file.kind.value}. Leave it out.")
        yield file


def _identified(stream: io.BufferedReader, name: str) -> _File:
    start = stream.peek(io.DEFAULT_BUFFER_SIZE)
    for magic, what in _FOREIGN.items():
        if re.match(magic, start, re.DOTALL):
            raise InputError(f"{name} is {what}.")
    kind = next((kind for magic, kind in _STARTS.items() if re.match(magic, start)), FileKind.TEXT)
    if kind in (FileKind.ZIP, FileKind.PARQUET, FileKind.HDF5):
        stream = make_seekable(stream)
    if kind is FileKind.ZIP:
        members = open_archive(stream, name).namelist()
        if "xl/workbook.xml" in members:
            kind = FileKind.WORKBOOK
        elif members and all(member.endswith(".npy") for member in members):
            kind = FileKind.NPZ
        elif {"mimetype", "xl/workbook.bin", "Index/Document.iwa"}.intersection(members):
            raise InputError(f"{name} is a spreadsheet or document other than xlsx. Save it as xlsx or CSV.")
    return _File(kind, stream, name)


def _network(file: _File, path: str, options: ReadOptions) -> Network:
    if file.kind is FileKind.HDF5:
        from simcore.readers.matrix_files import read_h5ad

        return read_h5ad(file.stream, file.name, options)
    if file.kind in (FileKind.MATRIX_MARKET, FileKind.NPZ):
        from simcore.readers.matrix_files import read_matrix_market, read_npz

        if file.kind is FileKind.NPZ:
            return read_npz(file.stream, file.name, options)
        return read_matrix_market(file.stream, file.name, path, options)
    return read_grid(_grid(file, options, None), options)


def _grid(file: _File, options: ReadOptions, delimiter: str | None) -> Grid:
    if file.kind is FileKind.TEXT:
        options.refuse("sheet", file.kind.value)
        if options.delimiter is None and _BRACKETED.match(file.stream.peek(512)[:512]):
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


def open_archive(stream: io.BufferedReader, name: str) -> zipfile.ZipFile:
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


def open_chosen_member(archive: zipfile.ZipFile, name: str, typed: str | None) -> IO[bytes]:
    """Open the member that is named, with or without its folder; or else the only one that may hold links."""
    files = [member for member in archive.infolist() if not member.filename.endswith("/")]
    found = [member for member in files if member.filename == typed]
    if typed is not None and not found:
        found = [member for member in files if member.filename.endswith(f"/{typed}")]
    chosen = found or _find_tables(archive, files, name)
    _refuse_logged_table(archive, chosen, name)
    names = [member.filename for member in chosen or files]
    if typed is not None and not found:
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
        names = [each for each in member.filename.split("/") if each not in (".", "..")]
        return classify_file(names or [""], lambda: _open_member(archive, member, name).read(SAMPLE_BYTES))

    verdicts = {member: classify(member) for member in files}
    if left_out := [member.filename for member, verdict in verdicts.items() if verdict is FileRole.LEFT_OUT]:
        log.warning(f"{name}: left out {format_names(left_out)}. --member names one.")
    return [member for member, verdict in verdicts.items() if verdict in (FileRole.DATA, FileRole.DOUBTFUL)]


def _refuse_logged_table(archive: zipfile.ZipFile, chosen: list[zipfile.ZipInfo], name: str) -> None:
    if any(member.filename.endswith(".parquet") for member in chosen):
        for marker in TABLE_LOGS:
            if any(fnmatchcase(f"/{path}/", f"*/{marker}/*") for path in archive.namelist()):
                raise logged_table_error(name, marker)


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> IO[bytes]:
    try:
        return archive.open(member)
    except (RuntimeError, ValueError) as error:  # a password, or a method that Python lacks
        raise InputError(f"Cannot unpack {name} ({error}). Unpack it first.") from None


def read_id_rows(path: str | os.PathLike[str], width: int) -> list[tuple[str, ...]]:
    """Every row but blank ones and `# ` comments, a header included. With width 1, a line is one id."""
    found = []
    with open_grid(os.fspath(path), ReadOptions(), "\t" if width == 1 else None) as grid:
        rows = grid.head[:1] if grid.labelled else []
        for row in [*rows, *grid.rows(1)]:
            if row.cells[0] in ("#", "%") or row.cells[0].startswith(("# ", "% ")):
                continue
            cells = row.cells[:width]
            if len(cells) < width or not all(cells) or any(row.cells[width:]):
                wanted = "one id" if width == 1 else f"{width} ids"
                raise InputError(
                    f"{grid.place(row.line)}: {short_repr(', '.join(row.cells))} is not {wanted}. Give {wanted} a line."
                )
            found.append(tuple(cells))
    return found

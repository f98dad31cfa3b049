"""Which reader a file goes to. Its first bytes decide, not its extension."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import Enum

from simcore.data.network import Network
from simcore.errors import InputError
from simcore.log import log
from simcore.options.read_options import TEXT_OPTIONS, ReadOptions
from simcore.readers.file_sets import file_set, list_names
from simcore.readers.layouts.by_format import read_grid
from simcore.readers.parts import Parts
from simcore.readers.sources.archives import opened_archive, opened_member
from simcore.readers.sources.delimited import DelimitedText
from simcore.readers.sources.grid import Grid
from simcore.readers.sources.streams import forward_only, name_of, opened, seekable, unpacked


class Kind(Enum):
    TEXT = "a text file"
    JSON_LINES = "a JSON Lines file"
    PARQUET = "a Parquet file"
    WORKBOOK = "a workbook"
    MATRIX_MARKET = "a Matrix Market file"
    NPZ = "an npz file"
    HDF5 = "an HDF5 file"
    ZIP = "a zip archive"


_STARTS = {
    rb"PK(\x03\x04|\x05\x06)": Kind.ZIP,
    rb"PAR1\x15": Kind.PARQUET,
    rb"\x89HDF": Kind.HDF5,
    rb"(?i)(\xef\xbb\xbf)?%%matrixmarket": Kind.MATRIX_MARKET,
    # Comments are no part of JSON Lines, but its reader is the one to say so.
    rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?([\s\0]*+((?s:/\0?\*.*?\*\0?/)|([#%]|/\0?/|-\0?-)[^\n]*))*+"
    rb'[\s\0]*\{[\s\0]*"(\\.|[^"\\])*"[\s\0]*:': Kind.JSON_LINES,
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
    kind: Kind
    stream: io.BufferedReader
    name: str


def read_files(typed: list[str], options: ReadOptions) -> Network:
    files = file_set(typed)
    if files.left_out:
        left_out = list_names([files.called(path) for path in files.left_out])
        log.warning(f"{files.name}: left out {left_out}. To read such a file, give its own path.")
    path = files.paths[0]
    if len(files.paths) > 1 or files.partition(path):
        parts = Parts(
            files, options, lambda path, delimiter: _opened_part(path, files.called(path), options, delimiter)
        )
        log.info(f"Reading {len(files.paths):,} files as one table.")
        network = read_grid(parts, options)
        return replace(network, source={"file": files.name, "files": len(files.paths), **network.source})
    with _recognised(path, name_of(path), options.member) as file:
        network = _network(file, path, options)
    return replace(network, source={"file": file.name if typed == [path] else files.name, **network.source})


@contextmanager
def opened_grid(path: str, options: ReadOptions, delimiter: str | None = None) -> Iterator[Grid]:
    with _recognised(path, name_of(path), options.member) as file:
        yield _grid(file, options, delimiter)


@contextmanager
def _opened_part(path: str, name: str, options: ReadOptions, delimiter: str | None) -> Iterator[Grid | None]:
    """None for an empty file, which a job leaves for a partition without rows."""
    with opened(path) as stream:
        empty = len(start := stream.read(16)) < 16 and not start.strip(b"\xef\xbb\xbf \r\n")
    with _recognised(path, name, options.member) as file:
        yield None if empty else _grid(file, options, delimiter)


@contextmanager
def _recognised(path: str, name: str, member: str | None) -> Iterator[_File]:
    with opened(path) as stream:
        file = _identified(stream, name)
        if file.kind is Kind.ZIP:
            inner = opened_member(opened_archive(file.stream, name), name, member)
            name = f"{name}/{inner.name}"
            file = _identified(unpacked(forward_only(inner), name), name)
        elif member is not None and file.kind is not Kind.HDF5:
            raise InputError(f"--member does not apply to {name}, which is {file.kind.value}. Leave it out.")
        yield file


def _identified(stream: io.BufferedReader, name: str) -> _File:
    start = stream.peek(io.DEFAULT_BUFFER_SIZE)
    for magic, what in _FOREIGN.items():
        if re.match(magic, start, re.DOTALL):
            raise InputError(f"{name} is {what}.")
    kind = next((kind for magic, kind in _STARTS.items() if re.match(magic, start)), Kind.TEXT)
    if kind in (Kind.ZIP, Kind.PARQUET, Kind.HDF5):
        stream = seekable(stream)
    if kind is Kind.ZIP:
        members = opened_archive(stream, name).namelist()
        if "xl/workbook.xml" in members:
            kind = Kind.WORKBOOK
        elif members and all(member.endswith(".npy") for member in members):
            kind = Kind.NPZ
        elif {"mimetype", "xl/workbook.bin", "Index/Document.iwa"}.intersection(members):
            raise InputError(f"{name} is a spreadsheet or document other than xlsx. Save it as xlsx or CSV.")
    return _File(kind, stream, name)


def _network(file: _File, path: str, options: ReadOptions) -> Network:
    if file.kind is Kind.HDF5:
        from simcore.readers.layouts.annotated import read_h5ad

        return read_h5ad(file.stream, file.name, options)
    if file.kind in (Kind.MATRIX_MARKET, Kind.NPZ):
        from simcore.readers.layouts.matrix_files import read_matrix_market, read_npz

        if file.kind is Kind.NPZ:
            return read_npz(file.stream, file.name, options)
        return read_matrix_market(file.stream, file.name, path, options)
    return read_grid(_grid(file, options, None), options)


def _grid(file: _File, options: ReadOptions, delimiter: str | None) -> Grid:
    if file.kind is Kind.TEXT:
        options.refuse("sheet", file.kind.value)
        if options.delimiter is None and _BRACKETED.match(file.stream.peek(512)[:512]):
            raise InputError(
                f"{file.name} seems to hold lists in brackets. Save it as CSV, or as JSON Lines with keys; or load it, "
                "and pass the lists to simcore.read. If the brackets belong to the ids, name the --delimiter."
            )
        return DelimitedText(file.stream, file.name, options, delimiter)
    if file.kind is Kind.WORKBOOK:
        from simcore.readers.sources.workbook import Worksheet

        options.refuse("delimiter", file.kind.value)
        return Worksheet(file.stream, file.name, options)
    if file.kind is Kind.PARQUET:
        from simcore.readers.sources.arrow_table import ParquetTable

        options.refuse(f"{TEXT_OPTIONS} header", file.kind.value)
        return ParquetTable(file.stream, file.name, options)
    if file.kind is Kind.JSON_LINES:
        from simcore.readers.sources.json_lines import JsonLines

        options.refuse(f"{TEXT_OPTIONS} header", file.kind.value)
        return JsonLines(file.stream, file.name, options)
    raise InputError(
        f"{file.name} is {file.kind.value}, where a table is needed. Give text, JSON Lines, Parquet or xlsx; "
        "in a folder, choose the files with a pattern such as '*.csv'."
    )

"""Which reader a file goes to. Its first bytes decide, not its extension."""

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from simcore.data.network import Network
from simcore.errors import InputError
from simcore.options.read_options import TEXT_OPTIONS, ReadOptions
from simcore.readers.layouts.by_format import read_grid
from simcore.readers.sources.delimited import DelimitedText
from simcore.readers.sources.grid import Grid
from simcore.readers.sources.streams import name_of, opened, seekable

_FOREIGN = {
    b"\x89HDF": "an HDF5 file, perhaps a result. Give the file of links instead",
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as xlsx or CSV",
    b"\x93NUMPY": "a NumPy array. Save it with scipy.sparse.save_npz, or pass the array to simcore.read",
}


def read_file(path: str, options: ReadOptions) -> Network:
    name = name_of(path)
    if os.path.isdir(path):
        from simcore.readers.layouts.matrix_files import matrix_in_folder

        path = matrix_in_folder(path)
    with _recognised(path) as (kind, stream):
        if kind in ("matrix market", "npz"):
            from simcore.readers.layouts.matrix_files import read_matrix_file

            network = read_matrix_file(stream, kind, path, options)
        else:
            network = read_grid(_grid(stream, kind, name, options), options)
    return replace(network, source={"file": name, **network.source})


@contextmanager
def opened_grid(path: str, options: ReadOptions, delimiter: str | None = None) -> Iterator[Grid]:
    with _recognised(path) as (kind, stream):
        yield _grid(stream, kind, name_of(path), options, delimiter)


@contextmanager
def _recognised(path: str) -> Iterator[tuple[str, io.BufferedReader]]:
    with opened(path) as stream:
        start = stream.peek(32)[:32]
        for magic, what in _FOREIGN.items():
            if start.startswith(magic):
                raise InputError(f"{name_of(path)} is {what}.")
        if start.startswith(b"PK\x03\x04"):
            stream = seekable(stream)
            yield _kind_of_archive(stream, name_of(path)), stream
        elif start.startswith(b"PAR1\x15"):
            yield "parquet", seekable(stream)
        elif start.removeprefix(b"\xef\xbb\xbf").lower().startswith(b"%%matrixmarket"):
            yield "matrix market", stream
        else:
            yield "text", stream


def _kind_of_archive(stream: io.BufferedReader, name: str) -> str:
    try:
        with zipfile.ZipFile(stream) as archive:
            members = archive.namelist()
    except zipfile.BadZipFile:
        raise InputError(f"{name} is damaged or cut short. Get a new copy.") from None
    stream.seek(0)
    if "xl/workbook.xml" in members:
        return "xlsx"
    if all(member.endswith(".npy") for member in members):
        return "npz"
    raise InputError(f"{name} is a zip archive, but not xlsx or .npz. Unpack it, or save the links as CSV.")


def _grid(stream: io.BufferedReader, kind: str, name: str, options: ReadOptions, delimiter: str | None = None) -> Grid:
    if kind == "parquet":
        from simcore.readers.sources.arrow_table import ParquetTable

        options.refuse(f"{TEXT_OPTIONS} header", "a Parquet file")
        return ParquetTable(stream, name)
    if kind == "xlsx":
        from simcore.readers.sources.workbook import Worksheet

        options.refuse("delimiter", "a workbook")
        return Worksheet(stream, name, options)
    options.refuse("sheet", "a text file")
    return DelimitedText(stream, name, options, delimiter)

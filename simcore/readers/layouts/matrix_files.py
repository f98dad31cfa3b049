"""Matrix Market and SciPy .npz files, and the folders of 10x Genomics."""

import io
import os
import zipfile
from dataclasses import replace
from typing import Any

import scipy.io
import scipy.sparse

from simcore.data.ids import Ids
from simcore.data.network import LARGEST_COUNT, Network
from simcore.errors import InputError
from simcore.options.read_options import GRID_OPTIONS, TEXT_OPTIONS, ReadOptions
from simcore.readers.layouts.incidence import checked_labels
from simcore.readers.layouts.matrix import network_from_matrix
from simcore.readers.layouts.orientation import reoriented
from simcore.readers.limits import LONGEST_SIDE
from simcore.readers.sources.delimited import DelimitedText
from simcore.readers.sources.streams import name_of, opened


def matrix_in_folder(folder: str) -> str:
    path = _existing(folder, "matrix.mtx")
    if path is None:
        raise InputError(f"{folder} is a folder, and holds no matrix.mtx. Give the file of links in it.")
    return path


def read_matrix_file(stream: io.BufferedReader, kind: str, path: str, options: ReadOptions) -> Network:
    options.refuse(f"{TEXT_OPTIONS} {GRID_OPTIONS} duplicates", "a matrix file")
    if options.format != "matrix":
        options.refuse("format", "a matrix file")
    try:
        matrix = _npz(stream) if kind == "npz" else _matrix_market(stream)
        network = network_from_matrix(matrix)
    except InputError as error:
        raise InputError(f"{name_of(path)}: {error.message}") from None
    except (ValueError, KeyError, OverflowError, RuntimeError, zipfile.BadZipFile) as error:
        writer = "scipy.sparse.save_npz" if kind == "npz" else "scipy.io.mmwrite"
        raise InputError(f"{name_of(path)} is not a valid {kind} file ({error}). {writer} writes one.") from None
    network, gene_names = _with_10x_ids(network, path)
    network = reoriented(network, options)
    return replace(network, names=gene_names) if options.transpose else network


def _npz(stream: io.BufferedReader) -> Any:
    matrix = scipy.sparse.load_npz(stream)
    _check_size(max(matrix.shape), matrix.nnz)
    if matrix.format in ("csr", "csc", "bsr"):
        matrix.check_format(full_check=True)
    return matrix


def _matrix_market(stream: io.BufferedReader) -> Any:
    data = stream.read().removeprefix(b"\xef\xbb\xbf")
    data += b"" if data.endswith(b"\n") else b"\n"
    rows, columns, entries, _, field, symmetry = scipy.io.mminfo(io.BytesIO(data))
    _check_size(max(rows, columns), entries)
    if entries > len(data) * (1 if symmetry == "general" else 2):
        raise ValueError(f"it is too short for the {entries:,} entries that it announces")
    matrix = scipy.io.mmread(io.BytesIO(data))
    return matrix.astype(bool) if field == "pattern" else matrix


def _check_size(side: int, entries: int) -> None:
    if side > LONGEST_SIDE or entries > LARGEST_COUNT:
        raise InputError(
            f"The matrix has a side of {side:,} and {entries:,} entries. The limits are {LONGEST_SIDE:,} "
            f"and {LARGEST_COUNT:,}. Give its links as an edge list, or take a sample."
        )


def _existing(folder: str, *names: str) -> str | None:
    paths = (os.path.join(folder, name + ending) for name in names for ending in ("", ".gz"))
    return next(filter(os.path.isfile, paths), None)


def _with_10x_ids(network: Network, path: str) -> tuple[Network, Ids | None]:
    """Beside `matrix.mtx`, `features.tsv` names the rows and `barcodes.tsv` the columns."""
    folder, name = os.path.split(path)
    prefix, found, _ = name.partition("matrix.mtx")
    features = _existing(folder, f"{prefix}features.tsv", f"{prefix}genes.tsv")
    barcodes = _existing(folder, f"{prefix}barcodes.tsv")
    if not (found and features and barcodes):
        return network, None
    genes, gene_names = _labels(features, len(network.users))
    return replace(network, users=genes, objects=_labels(barcodes, len(network.objects))[0]), gene_names


def _labels(path: str, count: int) -> tuple[Ids, Ids]:
    with opened(path) as stream:
        grid = DelimitedText(stream, name_of(path), ReadOptions(delimiter="tab"))
        rows = list(grid.rows(1))
    if len(rows) != count:
        raise InputError(f"{grid.name} has {len(rows):,} lines where the matrix needs {count:,}. Replace it.")
    ids = checked_labels((row.cells[0] for row in rows), lambda row: grid.place(rows[row].line))
    return ids, Ids.of(row.cells[:2][-1] for row in rows)

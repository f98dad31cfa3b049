"""Stored matrices as networks: Matrix Market, SciPy's npz, and the single-cell formats 10x Genomics and AnnData.

SciPy and h5py parse the files, and `read_matrix` makes the network. The checks around them keep a damaged file from
crashing a parser, being misread, or taking all of the memory. In AnnData, observations are users and variables objects.
"""

import codecs
import inspect
import io
import os
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.io
import scipy.sparse

from simcore.data.arrow import to_arrow_binary, to_numpy_flags
from simcore.data.ids import Ids
from simcore.data.network import LARGEST_COUNT, Network
from simcore.errors import InputError, short_repr
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.delimited import DelimitedText
from simcore.readers.file_sets import find_label_files
from simcore.readers.files import FileKind, InputFile
from simcore.readers.grid import GridRow
from simcore.readers.id_columns import validate_labels
from simcore.readers.json_lines import biom_error
from simcore.readers.matrices import read_matrix, refuse_grid_options
from simcore.readers.networks import apply_orientation_and_window
from simcore.readers.streams import check_unpacked, display_name, open_input
from simcore.runtime.hdf5 import TextHeaps
from simcore.runtime.threads import map_in_threads

# A side may be this long in any case, or this long for each entry, but never longer than the last.
_FREE_SIDE, _SIDE_PER_ENTRY, _MAX_SIDE = 2**20, 64, 2**28
_CHECKED_BYTES = 2**22
_CELLS_AT_ONCE = 2**23
_NPY_HEADER_BYTES = 128
_MAX_LISTED_TYPES = 6
_BANNER = re.compile(
    rb"%%MatrixMarket[ \t]+matrix[ \t]+(coordinate|array)[ \t]+(real|double|(?:unsigned-)?integer|pattern)"
    rb"[ \t]+(general|symmetric|skew-symmetric|hermitian)[ \t\r]*\n(?:[ \t\r]*+(?:%[^\n]*+)?\n)*+"
    rb"[ \t]*(\d{1,18})[ \t]+(\d{1,18})(?:[ \t]+(\d{1,18}))?[ \t\r]*\n",
    re.IGNORECASE,
)
# An exponent of three digits is out of range, and SciPy would round the smallest to 0, which is no link.
_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?0*[0-9][0-9]?)?"


def read_matrix_file(file: InputFile, path: str, options: ReadOptions) -> Network:
    """Read an h5ad, npz or Matrix Market file. The labels of a 10x Genomics matrix are sought beside its `path`."""
    if file.kind is FileKind.HDF5:
        return _read_h5ad(file.stream, file.name, options)
    refuse_grid_options(options, "a matrix file")
    if file.kind is FileKind.NPZ:
        return apply_orientation_and_window(read_matrix(_load_npz(file.stream, file.name), file.name), options)
    network = read_matrix(_parse_matrix_market(file.stream.read().removeprefix(codecs.BOM_UTF8), file.name), file.name)
    if label_files := find_label_files(path):
        return _add_10x_labels(network, label_files, options)
    return apply_orientation_and_window(network, options)


def _check_matrix_size(name: str, shape: tuple[int, ...], entries: int) -> None:
    """Raise InputError if a small file announces a vast matrix. Empty rows and columns cost memory too."""
    longest = min(max(_FREE_SIDE, _SIDE_PER_ENTRY * entries), _MAX_SIDE)
    if max(shape) > longest or entries > LARGEST_COUNT:
        raise InputError(
            f"{name} has a side of {max(shape):,} and {entries:,} entries. The limits are {LARGEST_COUNT:,} entries, "
            f"and for these a side of {longest:,}. Give its links as an edge list, or take a sample."
        )


def _load_npz(stream: io.BufferedReader, name: str) -> Any:
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            matrix = scipy.sparse.load_npz(stream)
        archive = zipfile.ZipFile(stream)
        for member in {f"{key}.npy" for key in ("indices", "indptr", "row", "col", "offsets")} & {*archive.namelist()}:
            header = archive.open(member).read(_NPY_HEADER_BYTES)
            if not re.search(rb"'descr': '.[iu]", header):  # SciPy would cut off fractions
                raise ValueError("its indices are not whole numbers")
        if matrix.format == "dia" and not np.array_equal(matrix.offsets, np.load(archive.open("offsets.npy"))):
            raise ValueError("a diagonal lies far outside the matrix")
    except Exception as error:  # NumPy and SciPy pass on whatever zipfile and their parsers raise
        raise InputError(f"{name} is not a valid npz file ({error}). scipy.sparse.save_npz writes one.") from None
    _check_matrix_size(name, matrix.shape, matrix.data.size)
    return matrix


def _parse_matrix_market(data: bytes, name: str) -> Any:
    """Parse a Matrix Market file. SciPy's parser misreads bad numbers or crashes, so it only sees checked text."""
    banner = _BANNER.match(data)
    if not banner or (banner[1].lower() == b"array") != (banner[6] is None):
        raise _matrix_market_error(
            name, "it must start with a banner for a matrix of real numbers, and then a line of sizes"
        )
    layout, field, symmetry = (word.decode().lower() for word in banner.groups()[:3])
    rows, columns = int(banner[4]), int(banner[5])
    if symmetry != "general" and rows != columns:
        raise _matrix_market_error(name, f"a {symmetry} matrix must be square, and this one is {rows:,} x {columns:,}")
    triangle = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    entries = int(banner[6] or (rows * columns if symmetry == "general" else triangle))
    _check_matrix_size(name, (rows, columns), entries)
    if not entries:
        raise _matrix_market_error(name, "it announces 0 entries")
    if 2 * entries - 1 > len(data) - banner.end():
        raise _matrix_market_error(name, f"it announces {entries:,} entries, and is too short for them")
    cells = {"row": r"\+?[0-9]+", "column": r"\+?[0-9]+"} if layout == "coordinate" else {}
    if field != "pattern" or layout == "array":
        cells["value"] = _NUMBER
    _check_lines(data, banner.end(), cells, name)
    if layout == "array":
        count = sum(1 for _ in re.compile(rb"\S+").finditer(data, banner.end()))
        if count != entries:
            raise _matrix_market_error(name, f"it has {count:,} values where its size needs {entries:,}")
    # R writes 1e+05 under `integer`.
    words = f"%%MatrixMarket matrix {layout} {'pattern' if field == 'pattern' else 'real'} {symmetry}\n".encode()
    comments = b"%\n" * (data.count(b"\n", 0, banner.end()) - 2)  # so that SciPy's errors name the right line
    sizes = b" ".join(filter(None, banner.groups()[3:])) + b"\n"
    data = b"".join([words, comments, sizes, memoryview(data)[banner.end() :], b"\n"])
    data = data.replace(b"+", b"")  # SciPy takes no plus sign before a number, and needs none in an exponent
    # From SciPy 1.18 on, mmread warns unless it is told which class to return. Before 1.15 it cannot be told.
    keywords = {"spmatrix": False} if "spmatrix" in inspect.signature(scipy.io.mmread).parameters else {}
    try:
        matrix = scipy.io.mmread(io.BytesIO(data), **keywords)
    except (ValueError, OverflowError, RuntimeError) as error:
        raise _matrix_market_error(name, str(error).rstrip(".")) from None
    return matrix.astype(bool) if field == "pattern" else matrix


def _check_lines(data: bytes, start: int, cells: dict[str, str], name: str) -> None:
    """Raise InputError unless each line from `start` on is blank or has these cells, given as names and patterns."""
    line = r"[ \t]*(?:" + r"[ \t]+".join(cells.values()) + r"[ \t]*)?\r?"
    cuts = [start]
    while cuts[-1] < len(data):
        cuts.append(data.find(b"\n", cuts[-1] + _CHECKED_BYTES) + 1 or len(data))
    blocks = to_arrow_binary(data, cuts)

    def mark_valid(texts: pa.Array) -> Any:
        return to_numpy_flags(pc.match_substring_regex(texts, rf"\A(?:{line}\n)*{line}\z"))

    fits = map_in_threads(lambda block: mark_valid(blocks[block : block + 1])[0], range(len(blocks)))
    if not all(fits):
        block = fits.index(False)
        lines = pc.split_pattern(blocks[block : block + 1], "\n").flatten()
        bad = int(mark_valid(lines).argmin())
        number = data.count(b"\n", 0, cuts[block]) + bad + 1
        raise InputError(
            f"{name}, line {number}: {short_repr(lines[bad].as_py().decode(errors='replace'))} is not a "
            f"{' and a '.join(cells)}, as the banner says. Give only those, written as 3, 0.5 or 1.5e+02."
        )


def _matrix_market_error(name: str, reason: str) -> InputError:
    return InputError(f"{name} is not a valid Matrix Market file: {reason}. scipy.io.mmwrite writes one.")


def _add_10x_labels(network: Network, label_files: tuple[str, ...], options: ReadOptions) -> Network:
    """Return the network on the ids of its features and barcodes. If genes are compared, their symbols are names."""
    features_path, barcodes_path = label_files
    genes, features = _read_label_file(features_path, len(network.users))
    cells, _ = _read_label_file(barcodes_path, len(network.objects))
    _note_feature_types(display_name(features_path), [row.cells[2] for row in features if len(row.cells) > 2])
    network = apply_orientation_and_window(network.changed(users=genes, objects=cells), options)
    return replace(network, names=Ids.of(row.cells[:2][-1] for row in features)) if options.transpose else network


def _read_label_file(path: str, count: int) -> tuple[Ids, list[GridRow]]:
    """Return the ids in the first column of a file that must have `count` lines, and its rows."""
    with open_input(path) as stream:
        grid = DelimitedText(stream, display_name(path), ReadOptions(delimiter="tab"))
        rows = list(grid.rows(1))
    if len(rows) != count:
        raise InputError(f"{grid.name} has {len(rows):,} lines where the matrix needs {count:,}. Replace it.")
    return validate_labels((row.cells[0] for row in rows), lambda row: grid.locate(rows[row].line)), rows


def _note_feature_types(name: str, types: list[str]) -> None:
    counts = Counter(types)
    if len(counts) > 1:
        listed = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common(_MAX_LISTED_TYPES))
        log.warning(f"{name} has features of several types, and all were read as one kind: {listed}.")


def read_anndata(data: Any, options: ReadOptions) -> Network:
    """Read an AnnData object, from X or from the layer that --member names."""
    name = "The AnnData object"
    refuse_grid_options(options, "an AnnData object")
    _check_layer(name, options.member, [key for key in data.layers if key], data.X is not None)
    matrix = data.X if options.member is None else data.layers[options.member]
    if isinstance(matrix, h5py.Dataset):
        matrix = _read_hdf5_matrix(matrix, name)
    elif hasattr(matrix, "to_memory"):
        matrix = matrix.to_memory()
    types = data.var.get("feature_types", ())
    return _make_anndata_network(matrix, data.obs_names, data.var_names, types, name, options)


def _read_h5ad(stream: io.BufferedReader, name: str, options: ReadOptions) -> Network:
    path = getattr(stream, "name", None)
    on_disk = isinstance(path, str) and os.path.isfile(path)
    try:
        with TextHeaps(str(path)) if on_disk else stream as source, h5py.File(source) as file:
            if "simcore-format" in file.attrs:
                raise InputError(f"{name} is a simcore result, which holds no users. Give the file of links instead.")
            if "observation" in file and "sample" in file:
                raise biom_error(name)
            if not all(isinstance(file.get(key), h5py.Group) for key in ("obs", "var")):
                raise InputError(
                    f"{name} is an HDF5 file, but no h5ad file of AnnData 0.7 or later. "
                    "Save it as h5ad, or pass its matrix to simcore.read."
                )
            refuse_grid_options(options, "an h5ad file")
            _check_layer(name, options.member, list(file.get("layers", ())), "X" in file)
            matrix = _read_hdf5_matrix(file["X"] if options.member is None else file["layers"][options.member], name)
            users, objects = (_read_hdf5_column(file[key][file[key].attrs["_index"]], name) for key in ("obs", "var"))
            types = _read_hdf5_column(file["var/feature_types"], name) if "feature_types" in file["var"] else []
    except InputError:
        raise
    except Exception as error:  # h5py has an error of another class for each kind of damage
        raise InputError(f"{name} is a damaged HDF5 file ({error}). Get a new copy.") from None
    return _make_anndata_network(matrix, users, objects, types, name, options)


def _check_layer(name: str, typed: str | None, layers: list[str], has_x: bool) -> None:
    if typed in layers or (typed is None and has_x):
        return
    remedy = f"Choose one of its layers with --member: {short_repr(layers)}" if layers else "Give one with links in X"
    wanted = "matrix X" if typed is None else f"layer {short_repr(typed)}"
    raise InputError(f"{name} has no {wanted}. {remedy}.")


def _read_hdf5_matrix(node: Any, name: str) -> Any:
    """Return the dense or sparse matrix in a node of an h5ad file as a sparse one."""
    if isinstance(node, h5py.Dataset):
        check_unpacked(name, node.file.id.get_filesize(), node.size // 4)  # zeros pack well, and are not kept
        step = max(_CELLS_AT_ONCE // node.shape[1], 1)
        dtype = np.float32 if node.dtype == np.float16 else node.dtype
        rows = (slice(first, first + step) for first in range(0, len(node), step))
        strips = (_read_dataset(node, part, name).astype(dtype, copy=False) for part in rows)
        return scipy.sparse.vstack([scipy.sparse.csr_array(strip) for strip in strips], "csr")
    shape = tuple(node.attrs["shape"])
    _check_matrix_size(name, shape, len(node["data"]))
    build = {"csr_matrix": scipy.sparse.csr_array, "csc_matrix": scipy.sparse.csc_array}[node.attrs["encoding-type"]]
    return build(tuple(_read_whole_dataset(node[key], name) for key in ("data", "indices", "indptr")), shape)


def _read_hdf5_column(node: Any, name: str) -> list[str]:
    """Return a plain, nullable or categorical column of `obs` or `var` as texts."""
    if isinstance(node, h5py.Dataset):
        values = _read_whole_dataset(node, name).tolist()
        return [value.decode() if isinstance(value, bytes) else str(value) for value in values]
    if "codes" not in node:
        return _read_hdf5_column(node["values"], name)
    categories = [*_read_hdf5_column(node["categories"], name), ""]
    return [categories[code] for code in _read_whole_dataset(node["codes"], name).tolist()]


def _read_whole_dataset(dataset: h5py.Dataset, name: str) -> Any:
    check_unpacked(name, dataset.file.id.get_filesize(), dataset.size)
    return _read_dataset(dataset, (), name)


def _read_dataset(dataset: h5py.Dataset, selection: Any, name: str) -> Any:
    """Return the selected values. If they need a compression filter that h5py lacks, the error names it."""
    try:
        return dataset[selection]
    except OSError:
        properties = dataset.id.get_create_plist()
        for code, _, _, label in map(properties.get_filter, range(properties.get_nfilters())):
            if not h5py.h5z.filter_avail(code):
                raise InputError(
                    f"{name} is compressed with the HDF5 filter {code}, {short_repr(label.decode(errors='replace'))}, "
                    "which h5py lacks. In Python, import hdf5plugin before you read it. For the command line, "
                    "load it in that way and save it with write_h5ad(compression='gzip')."
                ) from None
        raise


def _make_anndata_network(
    matrix: Any, users: Sequence[Any], objects: Sequence[Any], types: Sequence[Any], name: str, options: ReadOptions
) -> Network:
    """Return the network of a matrix with these labels. `types` are those of its features, if it has any."""
    network = read_matrix(matrix, name)
    if (len(users), len(objects)) != matrix.shape:
        raise InputError(f"{name} is damaged: its obs and var do not fit the shape of its matrix. Get a new copy.")

    def make_ids(labels: Sequence[Any], side: str) -> Ids:
        texts = validate_labels((str(label).strip() for label in labels), lambda n: f"{name}, {side}[{n}]")
        return Ids(len(texts), texts.packed, as_text=True)

    _note_feature_types(name, list(map(str, types)))
    network = network.changed(users=make_ids(users, "obs_names"), objects=make_ids(objects, "var_names"))
    return apply_orientation_and_window(network, options)

"""Matrix Market and SciPy .npz files, and the folders of 10x Genomics."""

import inspect
import io
import re
import warnings
import zipfile
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.io
import scipy.sparse

from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, shortened
from simcore.log import log
from simcore.options.read_options import ReadOptions
from simcore.readers.file_sets import label_files
from simcore.readers.layouts.incidence import checked_labels
from simcore.readers.layouts.matrix import network_from_matrix, refuse_grid_options
from simcore.readers.layouts.orientation import reoriented
from simcore.readers.limits import check_matrix_size
from simcore.readers.sources.delimited import DelimitedText
from simcore.readers.sources.grid import Row
from simcore.readers.sources.streams import name_of, opened
from simcore.readers.values.buffers import arrow_numbers, flags_of
from simcore.runtime.threads import in_threads

_BANNER = re.compile(
    rb"%%MatrixMarket[ \t]+matrix[ \t]+(coordinate|array)[ \t]+(real|double|(?:unsigned-)?integer|pattern)"
    rb"[ \t]+(general|symmetric|skew-symmetric|hermitian)[ \t\r]*\n(?:[ \t\r]*+(?:%[^\n]*+)?\n)*+"
    rb"[ \t]*(\d{1,18})[ \t]+(\d{1,18})(?:[ \t]+(\d{1,18}))?[ \t\r]*\n",
    re.IGNORECASE,
)
# An exponent of three digits is out of range, and SciPy would round the smallest to 0, which is no link.
_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?0*[0-9][0-9]?)?"
_CHECKED_BYTES = 2**22


def read_npz(stream: io.BufferedReader, name: str, options: ReadOptions) -> Network:
    refuse_grid_options(options, "a matrix file")
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            matrix = scipy.sparse.load_npz(stream)
        archive = zipfile.ZipFile(stream)
        for member in {f"{key}.npy" for key in ("indices", "indptr", "row", "col", "offsets")} & {*archive.namelist()}:
            if not re.search(rb"'descr': '.[iu]", archive.open(member).read(128)):  # SciPy would cut off fractions
                raise ValueError("its indices are not whole numbers")
        if matrix.format == "dia" and not np.array_equal(matrix.offsets, np.load(archive.open("offsets.npy"))):
            raise ValueError("a diagonal lies far outside the matrix")
    except Exception as error:  # NumPy and SciPy pass on whatever zipfile and their parsers raise
        raise InputError(f"{name} is not a valid npz file ({error}). scipy.sparse.save_npz writes one.") from None
    check_matrix_size(name, matrix.shape, matrix.data.size)
    return reoriented(network_from_matrix(matrix, name), options)


def read_matrix_market(stream: io.BufferedReader, name: str, path: str, options: ReadOptions) -> Network:
    refuse_grid_options(options, "a matrix file")
    network = network_from_matrix(_matrix_market(stream.read().removeprefix(b"\xef\xbb\xbf"), name), name)
    if not (files := label_files(path)):
        return reoriented(network, options)
    (genes, features), (cells, _) = _labels(files[0], len(network.users)), _labels(files[1], len(network.objects))
    note_feature_types(name_of(files[0]), [row.cells[2] for row in features if len(row.cells) > 2])
    network = reoriented(network.changed(users=genes, objects=cells), options)
    return replace(network, names=Ids.of(row.cells[:2][-1] for row in features)) if options.transpose else network


def note_feature_types(name: str, types: list[str]) -> None:
    if len(counts := Counter(types)) > 1:
        listed = ", ".join(f"{count:,} {kind}" for kind, count in counts.most_common(6))
        log.warning(f"{name} has features of several types, and all were read as one kind: {listed}.")


def _matrix_market(data: bytes, name: str) -> Any:
    """SciPy's parser keeps the start of a bad number and crashes on worse, so it only sees text that was checked."""
    banner = _BANNER.match(data)
    if not banner or (banner[1].lower() == b"array") != (banner[6] is None):
        raise _invalid(name, "it must start with a banner for a matrix of real numbers, and then a line of sizes")
    layout, field, symmetry = (word.decode().lower() for word in banner.groups()[:3])
    rows, columns = int(banner[4]), int(banner[5])
    if symmetry != "general" and rows != columns:
        raise _invalid(name, f"a {symmetry} matrix must be square, and this one is {rows:,} x {columns:,}")
    triangle = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    entries = int(banner[6] or (rows * columns if symmetry == "general" else triangle))
    check_matrix_size(name, (rows, columns), entries)
    if not entries or 2 * entries - 1 > len(data) - banner.end():
        raise _invalid(name, f"it announces {entries:,} entries" + ", and is too short for them" * bool(entries))
    cells = {"row": r"\+?[0-9]+", "column": r"\+?[0-9]+"} if layout == "coordinate" else {}
    cells |= {"value": _NUMBER} if field != "pattern" or not cells else {}
    _check_lines(data, banner.end(), cells, name)
    if layout == "array" and (found := sum(1 for _ in re.compile(rb"\S+").finditer(data, banner.end()))) != entries:
        raise _invalid(name, f"it has {found:,} values where its size needs {entries:,}")
    # R writes 1e+05 under `integer`.
    words = f"%%MatrixMarket matrix {layout} {'pattern' if field == 'pattern' else 'real'} {symmetry}\n".encode()
    comments = b"%\n" * (data.count(b"\n", 0, banner.end()) - 2)
    sizes = b" ".join(filter(None, banner.groups()[3:])) + b"\n"
    data = b"".join([words, comments, sizes, memoryview(data)[banner.end() :], b"\n"])
    data = data.replace(b"+", b"")  # SciPy takes no plus sign before a number, and needs none in an exponent
    # From SciPy 1.18 on, mmread warns unless it is told which class to return. Before 1.15 it cannot be told.
    keywords = {"spmatrix": False} if "spmatrix" in inspect.signature(scipy.io.mmread).parameters else {}
    try:
        matrix = scipy.io.mmread(io.BytesIO(data), **keywords)
    except (ValueError, OverflowError, RuntimeError) as error:
        raise _invalid(name, str(error).rstrip(".")) from None
    return matrix.astype(bool) if field == "pattern" else matrix


def _check_lines(data: bytes, start: int, cells: dict[str, str], name: str) -> None:
    line = r"[ \t]*(?:" + r"[ \t]+".join(cells.values()) + r"[ \t]*)?\r?"
    cuts = [start]
    while cuts[-1] < len(data):
        cuts.append(data.find(b"\n", cuts[-1] + _CHECKED_BYTES) + 1 or len(data))
    buffers = [None, arrow_numbers(np.array(cuts)).buffers()[1], pa.py_buffer(data)]
    blocks = pa.Array.from_buffers(pa.large_binary(), len(cuts) - 1, buffers)

    def fitting(texts: pa.Array) -> Any:
        return flags_of(pc.match_substring_regex(texts, rf"\A(?:{line}\n)*{line}\z"))

    fits = in_threads(lambda block: fitting(blocks[block : block + 1])[0], range(len(blocks)))
    if not all(fits):
        block = fits.index(False)
        lines = pc.split_pattern(blocks[block : block + 1], "\n").flatten()
        bad = int(fitting(lines).argmin())
        number = data.count(b"\n", 0, cuts[block]) + bad + 1
        raise InputError(
            f"{name}, line {number}: {shortened(lines[bad].as_py().decode(errors='replace'))} is not a "
            f"{' and a '.join(cells)}, as the banner says. Give only those, written as 3, 0.5 or 1.5e+02."
        )


def _invalid(name: str, reason: str) -> InputError:
    return InputError(f"{name} is not a valid Matrix Market file: {reason}. scipy.io.mmwrite writes one.")


def _labels(path: str, count: int) -> tuple[Ids, list[Row]]:
    with opened(path) as stream:
        grid = DelimitedText(stream, name_of(path), ReadOptions(delimiter="tab"))
        rows = list(grid.rows(1))
    if len(rows) != count:
        raise InputError(f"{grid.name} has {len(rows):,} lines where the matrix needs {count:,}. Replace it.")
    return checked_labels((row.cells[0] for row in rows), lambda row: grid.place(rows[row].line)), rows

"""A CSR array as `scipy.sparse.load_npz` reads it, with the ids beside it."""

import zipfile
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simcore.data.ids import Ids
from simcore.exports.selected_pairs import ExportJob
from simcore.store.header import index_dtype

TEXT_BYTES_AT_ONCE = 8 << 20


def write_npz(file: BinaryIO, job: ExportJob) -> int:
    """A zip file takes one member at a time, so the pairs are walked once for each of the three arrays."""
    selection, result = job.selection, job.selection.result
    ((key, dtype),) = selection.dtypes.items()
    size = len(result.objects)
    lengths = np.zeros(size + 1, np.int64)
    for pairs in selection:
        np.add.at(lengths, pairs.sources + 1, 1)
    count = int(lengths.sum())
    offsets = index_dtype(count)
    whole: dict[str, ArrayLike | None] = {
        "format": b"csr",
        "_is_array": True,
        "shape": (size, size),
        "indptr": np.cumsum(lengths, dtype=offsets),
        "computed": result.computed,
        "candidate": result.candidates,
    }
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in whole.items():
            if values is not None:
                array = np.asarray(values)
                _add(archive, name, array.dtype, array.shape, [array])
        _add(archive, "indices", offsets, (count,), (pairs.targets for pairs in selection))
        _add(archive, "data", dtype, (count,), (pairs.columns[key].values for pairs in selection))
        _add_texts(archive, "ids", result.objects)
        if job.with_names and result.names:
            _add_texts(archive, "names", result.names)
    return count


def _add_texts(archive: zipfile.ZipFile, name: str, texts: Ids) -> None:
    dtype = np.dtype(f"U{max(map(len, texts), default=0) or 1}")
    step = max(1, TEXT_BYTES_AT_ONCE // dtype.itemsize)
    pieces = (np.array(texts[start : start + step], dtype) for start in range(0, len(texts), step))
    _add(archive, name, dtype, (len(texts),), pieces)


def _add(
    archive: zipfile.ZipFile,
    name: str,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    pieces: Iterable[NDArray[Any]],
) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array_header_1_0(member, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        for piece in pieces:
            member.write(piece.astype(dtype, copy=False).tobytes())

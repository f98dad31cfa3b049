"""A header into the file: its marks, /obs and /uns."""

from itertools import islice
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from simcore.data.ids import Ids
from simcore.errors import InputError
from simcore.store import checksums, schema
from simcore.store.growing_array import Storage
from simcore.store.header import Header, storable
from simcore.store.schema import CHECKSUM_ATTRIBUTE, mark


def check_storable(header: Header) -> None:
    for name, texts in (("id", header.objects), ("name", header.names)):
        if texts is not None and not texts.packed[1].all():
            text = next(text for text in texts if "\0" in text)
            raise InputError(f"The object {name} {text!r} holds a zero byte, which HDF5 cannot store. Mend the input.")


def write_header(storage: Storage, header: Header) -> None:
    file = storage.file
    mark(file, "anndata")
    file.attrs[schema.NAME_ATTRIBUTE] = schema.FORMAT_NAME
    file.attrs[schema.VERSION_ATTRIBUTE] = schema.FORMAT_VERSION
    for path in ("obsp", "uns", "uns/simcore"):
        mark(file.create_group(path), "dict")

    columns = {
        "degree": np.asarray(header.degrees, np.int64),
        "name": header.names,
        "computed": header.computed,
        "candidate": header.candidates,
    }
    present = {name: column for name, column in columns.items() if column is not None}
    obs = _frame(file, "obs", list(present))
    _write_empty_parts(file, len(header.objects))
    for name, column in {"id": header.objects, **present}.items():
        if isinstance(column, Ids):
            _write_texts(storage, name, column)
        else:
            _write_numbers(obs, name, column, "array")
    if header.objects.as_text:
        obs["id"].attrs[schema.TEXT_ATTRIBUTE] = 1

    provenance = {**header.provenance, "measures": ",".join(header.measures)}
    for name, value in provenance.items():
        _write_scalar(file["uns/simcore"], name, storable(value))

    paths = [f"obs/{name}" for name in ("id", *present)] + [f"uns/simcore/{name}" for name in provenance]
    for spec in header.matrices:
        parts = [""] if spec.dense else ["/data", "/indices", "/indptr"]
        paths += [f"obsp/{spec.key}{part}" for part in parts]
    file.attrs[schema.CONTENTS_ATTRIBUTE] = "\n".join(paths)


def _write_empty_parts(file: h5py.File, size: int) -> None:
    """A result has no variables. AnnData's specification requires /var all the same, and `concat_on_disk` the rest."""
    mark(_frame(file, "var", []).create_dataset("id", (0,), h5py.string_dtype()), "string-array")
    for path in ("layers", "obsm", "varm", "varp"):
        mark(file.create_group(path), "dict")
    matrix = file.create_group("X")
    mark(matrix, "csr_matrix")
    matrix.attrs["shape"] = np.array([size, 0], np.int64)
    for name, length, dtype in (("data", 0, np.float32), ("indices", 0, np.int32), ("indptr", size + 1, np.int32)):
        matrix.create_dataset(name, (length,), dtype, fillvalue=0)  # never written, so it takes no room


def _frame(file: h5py.File, name: str, columns: list[str]) -> h5py.Group:
    frame = file.create_group(name)
    mark(frame, "dataframe")
    frame.attrs["_index"] = "id"
    frame.attrs["column-order"] = np.array(columns, h5py.string_dtype())
    return frame


def _write_texts(storage: Storage, name: str, texts: Ids) -> None:
    dataset = storage.file["obs"].create_dataset(name, (len(texts),), h5py.string_dtype())
    checksum = checksums.EMPTY
    encoded = texts.encoded()
    for start in range(0, len(texts), checksums.PIECE_TEXTS):
        piece = list(islice(encoded, checksums.PIECE_TEXTS))
        dataset[start : start + len(piece)] = np.array(piece, dataset.dtype)
        checksum = checksums.of_texts(piece, checksum)
        storage.check()
    mark(dataset, "string-array")
    dataset.attrs[CHECKSUM_ATTRIBUTE] = np.uint32(checksum)


def _write_numbers(group: h5py.Group, name: str, values: NDArray[Any], encoding: str) -> None:
    dataset = group.create_dataset(name, data=values)
    mark(dataset, encoding)
    running = checksums.Running()
    running.extend(values)
    running.record(dataset)


def _write_scalar(group: h5py.Group, name: str, value: str | int | float) -> None:
    if not isinstance(value, str):
        _write_numbers(group, name, np.asarray(value), "numeric-scalar")
        return
    text = value.encode()
    dataset = group.create_dataset(name, data=text, dtype=h5py.string_dtype())
    mark(dataset, "string")
    dataset.attrs[CHECKSUM_ATTRIBUTE] = np.uint32(checksums.of_texts([text]))

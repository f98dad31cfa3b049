"""An AnnData object or h5ad file as a network: observations are users, and variables are objects."""

import io
import os
from collections.abc import Sequence
from typing import Any

import h5py
import numpy as np
import scipy.sparse

from simcore.data.ids import Ids
from simcore.data.network import Network
from simcore.errors import InputError, shortened
from simcore.options.read_options import ReadOptions
from simcore.readers.layouts.incidence import checked_labels
from simcore.readers.layouts.matrix import network_from_matrix, refuse_grid_options
from simcore.readers.layouts.matrix_files import note_feature_types
from simcore.readers.layouts.orientation import reoriented
from simcore.readers.limits import check_matrix_size, check_unpacked
from simcore.readers.sources.json_lines import biom_error
from simcore.store.text_heaps import TextHeaps

_CELLS_AT_ONCE = 2**23


def read_anndata(data: Any, options: ReadOptions) -> Network:
    name = "The AnnData object"
    refuse_grid_options(options, "an AnnData object")
    _check_layer(name, options.member, [key for key in data.layers if key], data.X is not None)
    matrix = data.X if options.member is None else data.layers[options.member]
    if isinstance(matrix, h5py.Dataset):
        matrix = _matrix(matrix, name)
    elif hasattr(matrix, "to_memory"):
        matrix = matrix.to_memory()
    return _labelled(matrix, data.obs_names, data.var_names, data.var.get("feature_types", ()), name, options)


def read_h5ad(stream: io.BufferedReader, name: str, options: ReadOptions) -> Network:
    on_disk = isinstance(path := getattr(stream, "name", None), str) and os.path.isfile(path)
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
            matrix = _matrix(file["X"] if options.member is None else file["layers"][options.member], name)
            users, objects = (_column(file[key][file[key].attrs["_index"]], name) for key in ("obs", "var"))
            types = _column(file["var/feature_types"], name) if "feature_types" in file["var"] else []
    except InputError:
        raise
    except Exception as error:  # h5py has an error of another class for each kind of damage
        raise InputError(f"{name} is a damaged HDF5 file ({error}). Get a new copy.") from None
    return _labelled(matrix, users, objects, types, name, options)


def _check_layer(name: str, typed: str | None, layers: list[str], has_x: bool) -> None:
    if typed in layers or (typed is None and has_x):
        return
    remedy = f"Choose one of its layers with --member: {shortened(layers)}" if layers else "Give one with links in X"
    raise InputError(f"{name} has no {'matrix X' if typed is None else f'layer {shortened(typed)}'}. {remedy}.")


def _matrix(node: Any, name: str) -> Any:
    if isinstance(node, h5py.Dataset):
        check_unpacked(name, node.file.id.get_filesize(), node.size // 4)  # zeros pack well, and are not kept
        step, kind = max(_CELLS_AT_ONCE // node.shape[1], 1), np.float32 if node.dtype == np.float16 else node.dtype
        rows = (slice(first, first + step) for first in range(0, len(node), step))
        strips = (_read_dataset(node, each, name).astype(kind, copy=False) for each in rows)
        return scipy.sparse.vstack([scipy.sparse.csr_array(strip) for strip in strips], "csr")
    shape = tuple(node.attrs["shape"])
    check_matrix_size(name, shape, len(node["data"]))
    build = {"csr_matrix": scipy.sparse.csr_array, "csc_matrix": scipy.sparse.csc_array}[node.attrs["encoding-type"]]
    return build(tuple(_values(node[key], name) for key in ("data", "indices", "indptr")), shape)


def _values(dataset: h5py.Dataset, name: str) -> Any:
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
                    f"{name} is compressed with the HDF5 filter {code}, {shortened(label.decode(errors='replace'))}, "
                    "which h5py lacks. In Python, import hdf5plugin before you read it. For the command line, "
                    "load it in that way and save it with write_h5ad(compression='gzip')."
                ) from None
        raise


def _column(node: Any, name: str) -> list[str]:
    if isinstance(node, h5py.Dataset):
        return [each.decode() if isinstance(each, bytes) else str(each) for each in _values(node, name).tolist()]
    if "codes" not in node:
        return _column(node["values"], name)
    categories = [*_column(node["categories"], name), ""]
    return [categories[code] for code in _values(node["codes"], name).tolist()]


def _labelled(
    matrix: Any, users: Sequence[Any], objects: Sequence[Any], types: Sequence[Any], name: str, options: ReadOptions
) -> Network:
    network = network_from_matrix(matrix, name)
    if (len(users), len(objects)) != matrix.shape:
        raise InputError(f"{name} is damaged: its obs and var do not fit the shape of its matrix. Get a new copy.")

    def ids(labels: Sequence[Any], side: str) -> Ids:
        texts = checked_labels((str(each).strip() for each in labels), lambda n: f"{name}, {side}[{n}]")
        return Ids(len(texts), texts.packed, as_text=True)

    note_feature_types(name, list(map(str, types)))
    return reoriented(network.changed(users=ids(users, "obs_names"), objects=ids(objects, "var_names")), options)

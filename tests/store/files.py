"""Result files built straight from dense arrays."""

import hashlib
from pathlib import Path

import h5py
import numpy as np

from simcore.data.csr import Csr, Strip
from simcore.data.ids import Ids
from simcore.store.schema import Header, MatrixSpec
from simcore.store.writer import write_result


def sparse_rows(values, listed):
    starts = np.concatenate([[0], np.cumsum(listed.sum(axis=1))]).astype(np.int64)
    return Csr(starts, np.nonzero(listed)[1].astype(np.int32), values[listed])


def header_of(matrices, *, ids=None, names=None, degrees=None, computed=None, candidates=None, dense=(),
              measures=None, most_entries=None, as_text=False, trend=None, **provenance):  # fmt: skip
    first = next(iter(matrices.values()))
    size = len(first)
    return Header(
        objects=Ids(size, as_text=as_text) if ids is None else Ids.of(ids, as_text=as_text),
        degrees=np.arange(1, size + 1) if degrees is None else np.asarray(degrees),
        names=None if names is None else Ids.of(names),
        computed=None if computed is None else np.array(computed, bool),
        matrices=[
            MatrixSpec(key, key in dense, values.dtype, most_entries or values.size) for key, values in matrices.items()
        ],
        measures=measures or [key for key in matrices if "@" not in key],
        provenance={"version": "0.1.0", "dtype": first.dtype.name, "layout": "dense" if dense else "sparse"}
        | {"top_k": 0, "one_mode": 0, "network_sha256": "0" * 64, **provenance},
        candidates=None if candidates is None else np.array(candidates, bool),
        trend=trend,
    )


def strips_of(header, matrices, strip_rows):
    due = np.arange(len(header.objects)) if header.computed is None else np.flatnonzero(header.computed)
    for start in range(0, len(due), strip_rows):
        rows = due[start : start + strip_rows]
        blocks = {}
        for spec in header.matrices:
            values, scores = matrices[spec.key][rows], matrices[spec.key.partition("@")[0] or spec.key][rows]
            blocks[spec.key] = values if spec.dense else sparse_rows(values, scores != 0)
        yield Strip(rows, blocks)


def write(path, matrices, *, strip_rows=1000, gzip=False, threads=1, **options):
    header = header_of(matrices, **options)
    write_result(path, header, strips_of(header, matrices, strip_rows), gzip=gzip, threads=threads)
    return path


def scores(size, density=0.5, seed=0, dtype=np.float32):
    """An asymmetric matrix with a zero diagonal."""
    random = np.random.default_rng(seed)
    values = (random.random((size, size)) + 0.01) * (random.random((size, size)) < density)
    np.fill_diagonal(values, 0)
    return values.astype(dtype)


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def stored_values(path: Path) -> dict[str, str]:
    """A hash of every matrix array in a result file."""
    hashes = {}

    def add(name, item):
        if isinstance(item, h5py.Dataset):
            hashes[name] = hashlib.sha256(item[()].tobytes()).hexdigest()

    with h5py.File(path) as file:
        for key, matrix in file["obsp"].items():
            for name, item in matrix.items() if isinstance(matrix, h5py.Group) else [("", matrix)]:
                add(f"{key}/{name}", item)
    return hashes

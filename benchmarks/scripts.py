"""What a careful user would write with NumPy, SciPy, pandas and h5py. simcore is timed against these."""

import os
from collections.abc import Iterator

import numpy as np
import scipy.sparse


def _like(matrix, data):
    return scipy.sparse.csr_matrix((data, matrix.indices, matrix.indptr), matrix.shape)


def fifteen(ratings, dtype=np.float64) -> Iterator[tuple[str, scipy.sparse.csr_matrix]]:
    """Every measure but `pa`, on one shared pattern. Complex numbers let one sparse product carry two sums."""
    ku, k = np.diff(ratings.indptr), np.bincount(ratings.indices, minlength=ratings.shape[1]).astype(float)
    r, ones = ratings.data.astype(float), np.ones(ratings.nnz)
    z = r - (np.bincount(ratings.indices, r, len(k)) / np.maximum(k, 1))[ratings.indices]
    z[np.abs(z) < 1e-12 * r.max()] = 0
    weights, logs = np.repeat(1 / np.maximum(ku, 1), ku), np.repeat(1 / np.log(np.maximum(ku, 2)), ku)

    def product(left, right):
        return (_like(ratings, left).T.tocsr() @ _like(ratings, right)).tocsc().T  # sorted, by one transposition

    counted = product(ones, ones + 1j * weights)
    rows = np.repeat(np.arange(len(k), dtype=np.int32), np.diff(counted.indptr))
    kept = rows != counted.indices
    rows, columns = rows[kept], counted.indices[kept]
    starts = np.searchsorted(rows, np.arange(len(k) + 1)).astype(np.int32)
    c, ra = counted.data.real[kept].astype(dtype), counted.data.imag[kept].astype(dtype)
    ka, kb = k.astype(dtype)[rows], k.astype(dtype)[columns]

    def matrix(data):
        return scipy.sparse.csr_matrix((data.astype(dtype, copy=False), columns, starts), counted.shape)

    yield from ((key, matrix(formula())) for key, formula in {
        "cn": lambda: c, "sal": lambda: c / np.sqrt(ka * kb), "jac": lambda: c / (ka + kb - c),
        "sor": lambda: 2 * c / (ka + kb), "hpi": lambda: c / np.minimum(ka, kb), "hdi": lambda: c / np.maximum(ka, kb),
        "lhn": lambda: c / (ka * kb), "ra": lambda: ra, "md": lambda: ra / ka, "hc": lambda: ra / kb,
        "ihc": lambda: ra / (kb * kb),
    }.items())  # fmt: skip
    # A positive part keeps SciPy from dropping sums that are 0, so the pattern stays the same.
    squares = product(ones, logs + 1j * z * z)
    yield "aa", matrix(squares.data.real[kept])
    norms = np.sqrt(np.bincount(ratings.indices, r * r, len(k)))
    yield "cos", matrix(product(r, r).data[kept] / (norms[rows] * norms[columns]))
    scale = np.sqrt(squares.data.imag * squares.T.tocsr().data.imag)[kept]
    centred = (product(z, z) + 1j * counted.real).data.real[kept]
    pearson = np.divide(centred, scale, out=np.zeros(len(scale)), where=scale > 0)
    yield "pc", matrix(np.where(np.abs(pearson) < 1e-12, 0, pearson.clip(-1, 1)))


def fifteen_to_file(ratings, path) -> None:
    import h5py

    with h5py.File(path, "w") as file:
        file["obs/degree"] = np.bincount(ratings.indices, minlength=ratings.shape[1])
        for key, matrix in fifteen(ratings, np.float32):
            file[f"obsp/{key}/data"] = matrix.data
            for name in ("indices", "indptr"):
                file[f"obsp/{key}/{name}"] = getattr(matrix, name) if key == "cn" else file[f"obsp/cn/{name}"]
    with open(path, "r+b") as file:  # as simcore does, so that both files are on the disk
        os.fsync(file.fileno())


def csv_to_top_k(source, path, threads) -> None:
    import h5py
    import pandas
    import similaripy

    links = pandas.read_csv(source, engine="pyarrow")
    (users, _), (objects, ids) = pandas.factorize(links["user"]), pandas.factorize(links["item"], sort=True)
    matrix = scipy.sparse.csr_matrix((np.ones(len(links), np.float32), (objects, users)))
    found = similaripy.cosine(matrix, k=101, verbose=False, num_threads=threads, format_output="csr")
    with h5py.File(path, "w") as file:
        file["ids"], file["data"], file["indices"], file["indptr"] = (
            ids.to_numpy(),
            found.data,
            found.indices,
            found.indptr,
        )


def _with_attachment(sample):
    yield from fifteen(sample)
    yield "pa", np.bincount(sample.indices, minlength=sample.shape[1]).astype(float)


def stability(samples) -> dict[str, list[float]]:
    """μ, σ and ρ over the objects that both samples have, on dense arrays, which suit a dense network."""
    shared = np.flatnonzero((samples[0].getnnz(axis=0) > 0) & (samples[1].getnnz(axis=0) > 0))
    pairs, figures = len(shared) * (len(shared) - 1), {}
    for (key, first), (_, second) in zip(*map(_with_attachment, samples), strict=True):
        both = []
        for matrix in (first, second):
            if key == "pa":
                dense = np.outer(matrix[shared], matrix[shared])
            else:
                dense = (matrix if len(shared) == matrix.shape[0] else matrix[shared][:, shared]).toarray()
            dense += key == "pc"
            np.fill_diagonal(dense, 0)
            dense *= pairs / dense.sum()
            both.append(dense.ravel())
        x, y = both
        rho = (x @ y / pairs - 1) / np.sqrt((x @ x / pairs - 1) * (y @ y / pairs - 1))
        x -= y
        mu = np.abs(x, out=x).sum() / pairs
        figures[key] = [mu, np.sqrt(x @ x / pairs - mu * mu), rho]
    return figures


def mean_ranks(samples, length=50) -> dict[str, float]:
    users = np.flatnonzero((samples[0].getnnz(axis=1) > 0) & (samples[1].getnnz(axis=1) > 0))
    links = [_like(sample, np.ones(sample.nnz))[users] for sample in samples]
    figures = {}
    for (key, first), (_, second) in zip(*map(_with_attachment, samples), strict=True):
        scores = []
        for had, matrix in zip(links, (first, second), strict=True):
            dense = (
                np.outer(had @ matrix, matrix).astype(np.float32)
                if key == "pa"
                else (had @ matrix).astype(np.float32).toarray()
            )
            dense[had.nonzero()] = -np.inf
            scores.append(dense)
        ordered, directions = [np.sort(each, axis=1) for each in scores], []
        for one, other in ((0, 1), (1, 0)):
            last = np.maximum(ordered[one][:, -length], np.finfo(np.float32).tiny)
            means = []
            for user in range(len(users)):
                listed = np.flatnonzero(scores[one][user] >= last[user])
                listed = listed[np.argsort(-scores[one][user, listed], kind="stable")[:length]]
                there = scores[other][user, listed]
                there, row = there[there > -np.inf], ordered[other][user]
                if len(there):
                    means.append(
                        np.mean(len(row) - (row.searchsorted(there) + row.searchsorted(there, "right") - 1) / 2)
                    )
            directions.append(np.mean(means) / samples[0].shape[1])
        figures[key] = float(np.mean(directions))
    return figures

"""Top-k similarity by other libraries, each given the form of the matrix that it likes best, free of charge."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse

K = 100


def peer_runs(ratings: scipy.sparse.csr_matrix, measure: str, threads: int) -> dict[str, list[Callable]]:
    """For each peer that has the measure, its settings to try. Peers list an object as its own neighbor."""
    import similaripy
    import sp_matmul_rs
    import sparse_dot_topn
    from implicit.nearest_neighbours import all_pairs_knn

    if measure == "bm25":  # weighing is part of the job, for simcore too
        weighed = peer_runs(_bm25(ratings), "cos", threads)
        return {peer: [lambda run=run: (_bm25(ratings), run())[1] for run in runs] for peer, runs in weighed.items()}
    by_user = ratings.copy()
    if measure != "cos":
        by_user.data[:] = 1
    by_object, doubles = by_user.T.tocsr(), by_user.astype(np.float64)
    function, settings = {
        "sal": (similaripy.cosine, {}),
        "cos": (similaripy.cosine, {}),
        "jac": (similaripy.jaccard, {}),
        "md": (similaripy.p3alpha, {"alpha": 1}),
        "rp3beta": (similaripy.rp3beta, {"alpha": 1, "beta": 0.5}),
    }[measure]

    def with_similaripy(block_size):
        options = {"k": K + 1, "verbose": False, "num_threads": threads, "format_output": "csr"}
        return lambda: function(by_object, by_user, block_size=block_size, **options, **settings)

    def scaled(matrix, of_rows=None, of_columns=None):
        data = matrix.data if of_rows is None else matrix.data * np.repeat(of_rows, np.diff(matrix.indptr))
        data = data if of_columns is None else data * of_columns[matrix.indices]
        return scipy.sparse.csr_matrix(
            (data.astype(matrix.dtype, copy=False), matrix.indices, matrix.indptr), matrix.shape
        )

    def inverse(values):
        return (1 / np.maximum(values, 1e-30)).astype(np.float32)

    def inverse_norms():
        return inverse(np.sqrt(np.bincount(by_user.indices, by_user.data**2, by_user.shape[1])))

    def with_product(multiply, **options):
        if measure in ("sal", "cos"):
            norms = inverse_norms()
            left, right = scaled(by_object, norms), scaled(by_user, None, norms)
        else:
            degrees = inverse(np.diff(by_object.indptr))
            left = scaled(by_object, degrees)
            right = scaled(
                by_user, inverse(np.diff(by_user.indptr)), np.sqrt(degrees) if measure == "rp3beta" else None
            )
        return multiply(left, right, K + 1, n_threads=threads, **options)

    def with_implicit():
        options = {"num_threads": threads, "show_progress": False}
        if measure != "md":
            return all_pairs_knn(scaled(doubles, None, inverse_norms()), K + 1, **options)
        found = all_pairs_knn(scaled(doubles, np.sqrt(inverse(np.diff(by_user.indptr)))), K + 1, **options)
        found.data *= inverse(np.diff(by_object.indptr))[found.row]
        return found

    runs = {"similaripy": [with_similaripy(0), with_similaripy(None)]}
    if measure != "jac":
        runs["sparse_dot_topn"] = [partial(with_product, sparse_dot_topn.sp_matmul_topn)]
        widths = (None, ratings.shape[1])  # of its chunks of columns
        runs["sp_matmul_rs"] = [partial(with_product, sp_matmul_rs.sp_matmul_topn, chunk_cols=each) for each in widths]
    if measure in ("sal", "cos", "md"):
        runs["implicit"] = [with_implicit]
    return runs


def _bm25(ratings: scipy.sparse.csr_matrix) -> scipy.sparse.csr_matrix:
    from implicit.nearest_neighbours import bm25_weight

    weights = bm25_weight(ratings.T, K1=1.2, B=0.75).data.astype(np.float32)
    return scipy.sparse.csr_matrix((weights, ratings.indices, ratings.indptr), ratings.shape)


def mkl_runs(ratings: scipy.sparse.csr_matrix, threads: int) -> list[Callable]:
    """`cos` by MKL's sparse product into dense strips, and then NumPy's selection. None where MKL is missing."""
    for library in Path(sys.prefix, "lib").glob("libmkl_rt.so*"):
        os.environ.setdefault("MKL_RT", str(library))
    try:
        from sparse_dot_mkl import dot_product_mkl, mkl_set_num_threads_local
    except ImportError:
        return []
    by_object, count = ratings.T.tocsr(), ratings.shape[1]

    def run(height):
        norms = 1 / np.sqrt(np.bincount(ratings.indices, ratings.data**2, count)).clip(1e-30).astype(np.float32)

        def strip(first):
            mkl_set_num_threads_local(1)  # a strip to a thread, so that selecting is parallel too
            scores = dot_product_mkl(by_object[first : first + height], ratings, dense=True)
            scores *= norms
            best = np.argpartition(scores, -K - 1, axis=1)[:, -K - 1 :]
            return np.take_along_axis(scores, best, 1) * norms[first : first + height, None], best.copy()

        with ThreadPoolExecutor(threads) as pool:
            values, columns = map(np.concatenate, zip(*pool.map(strip, range(0, count, height)), strict=True))
        return scipy.sparse.csr_matrix(
            (values.ravel(), columns.ravel(), np.arange(count + 1) * (K + 1)), (count, count)
        )

    return [lambda height=height: run(height) for height in (64, 256)]


def check_same_neighbors(ours, theirs) -> None:
    """Each row's best K scores must agree. Which of several tied objects is listed may differ."""
    theirs = scipy.sparse.coo_matrix(theirs)
    kept = (theirs.row != theirs.col) & (theirs.data > 0)
    theirs = scipy.sparse.csr_matrix((theirs.data[kept], (theirs.row[kept], theirs.col[kept])), theirs.shape)
    np.testing.assert_allclose(_best_scores(ours), _best_scores(theirs), rtol=5e-4, atol=1e-9)


def _best_scores(matrix) -> np.ndarray:
    scores = np.zeros((matrix.shape[0], K + 1), np.float32)
    scores[np.arange(K + 1) < np.diff(matrix.indptr)[:, None]] = matrix.data
    return np.sort(scores, axis=1)[:, 1:]

"""The engine turns a network into rows of similarity scores.

Start with `similarity.Engine`, which is given a `score_spec`. Most measures are sums over shared users, and come from
the backend that `backends` chooses. The Numba backend prepares its kernels' arguments in `bipartite_index`,
`kernel_tables` and `gram_cache`. Two measures need no shared user, and have their own code: `attachment` and `ease`.
`sample_comparison` compares the scores of two samples, and `group_tests` applies --fdr to groups of users.
"""

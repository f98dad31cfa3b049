"""Kernels that compute rows of a similarity matrix, by Gustavson's row-by-row sparse product.

Start with `arguments`, which defines the terms and the arrays. `indexing` builds those arrays. For each row,
`accumulators` adds up the sums over shared users (from `walks` or `gram_cache`), `formula_loops` turns them into
scores, and `top_k` selects the best. The kernels that the engine launches for this are in `similarity` and
`two_samples`.
"""

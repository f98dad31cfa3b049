"""Compiled loops: arrays in, arrays out.

`rows` computes rows of similarity scores, and `users` ranks objects for users. `forecasts`, `significance` and
`sampling` serve trust and the null models. `jit` compiles and launches them all. The engine prepares their arguments,
and simcore_fallback has a NumPy reference for each.
"""

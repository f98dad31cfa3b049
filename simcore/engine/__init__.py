"""Engines turn a network into rows of similarity scores, with the Numba kernels or with NumPy."""

"""All use of Numba's internals."""

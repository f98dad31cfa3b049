"""The plain NumPy implementation of simcore. It imports neither simcore nor Numba."""

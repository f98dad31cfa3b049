"""The plain NumPy implementation of simcore, installed as `simcore_fallback`. It imports neither simcore nor Numba.

It is the reference that the kernels are tested against, and the engine where Numba is missing. formulas.py has the
measures. dense.py computes them for small networks, and strips.py for any size. The other modules each mirror a group
of kernels.
"""

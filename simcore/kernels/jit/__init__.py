"""What kernels are written with, and all use of Numba's internals.

`compiler` makes and caches machine code, `launcher` runs it in threads, `pointers` has raw pointers with their checked
mode, and `simd` has vectors.
"""

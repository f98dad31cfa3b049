"""Kernels that gather and score rows of a similarity matrix."""

"""Kernels for the figures of listed pairs, and for the test against chance."""

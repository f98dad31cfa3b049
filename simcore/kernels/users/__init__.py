"""Kernels that sum and rank users' scores."""

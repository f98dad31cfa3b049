"""Kernels that sum and rank users' scores. `fallback/user_scoring.py` defines their records, and is their reference."""

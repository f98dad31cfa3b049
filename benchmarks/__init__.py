"""Measurements of speed, memory and robustness. `python -m benchmarks` runs them."""

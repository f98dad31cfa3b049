"""Seeded samples of a network: splits, hold-outs, null models and permutations. Nothing here reads a file."""

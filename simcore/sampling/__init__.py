"""Seeded samples of a network: splits, hold-outs and null models."""

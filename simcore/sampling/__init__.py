"""Seeded samples of a network. Nothing here reads a file.

Start with splits.py, which draws two samples from one network. holdouts.py makes training and test links from those
draws. null_models.py reshuffles a network, and permutations.py exchanges users between two networks.
"""

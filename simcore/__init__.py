"""Similarity in bipartite networks, and whether it can be trusted."""

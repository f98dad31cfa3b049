"""Engines turn a network and some rows into a strip."""

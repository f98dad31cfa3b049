"""Cells to links."""

"""Figures and pages. The only package that imports Matplotlib."""

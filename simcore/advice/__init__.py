"""Advice: which measure and settings to use, weighing accuracy against stability."""

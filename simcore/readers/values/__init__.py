"""Ids, ratings and times."""

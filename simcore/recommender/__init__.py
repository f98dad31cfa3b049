"""Recommendations from similarities: models, users' scores, lists, single requests and accuracy."""

"""Recommends objects to users by item-based collaborative filtering: w(u, b) is the sum of s(a, b) over u's objects a.

A `Model` (model.py) holds the settings. From a network it makes a source of similarity rows (row_sources.py, with the
filters of top_n.py), and from those a `Scorer` (scorer.py, sum_scorers.py). A scorer ranks the objects for some users'
`Histories`. recency.py adds time to those, and baselines.py has the scorers without similarities.
Three jobs use scorers: lists.py makes the lists of `recommend`, accuracy.py tests them on held-out links,
and mean_rank.py measures their stability. serving.py answers single requests from a stored result.
"""

"""Chooses a recommender for `advise`: a search for accuracy, with stability to decide between equals.

candidates.py says what can be tried, and evaluator.py tries one candidate. search.py tunes the candidates within a
budget of work, and selection.py runs the whole: the search, a final round on more users, and the test.
"""

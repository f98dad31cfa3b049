"""Communities of objects, and whether each would be found again in a fresh sample.

partitions.py finds the communities of one sample, and matches those of two. forecast.py learns their stability from
halves and quarters of the input. search.py chooses the resolution, and runs it all. findings.py holds the outcome,
layout.py places the objects on a map, and folder.py writes the tables and the graph.
"""

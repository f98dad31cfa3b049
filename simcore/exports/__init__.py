"""Results and recommendations in the formats of other tools.

pairs.py chooses the pairs of a result, and streams them in batches. formats.py has a writer for each format, and the
table of formats. lists.py writes recommendations. text.py has what the text formats share.
"""

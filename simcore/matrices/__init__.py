"""The similarity job behind `compute` and `similarity`.

job.py turns options and a network into a `SimilarityJob`, and computes its rows a strip at a time. sizes.py estimates
how large they will be. run.py runs the strips into a file or into memory, under the header that provenance.py makes.
"""

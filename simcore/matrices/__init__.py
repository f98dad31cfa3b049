"""The similarity job: matrices in memory or in a result file."""

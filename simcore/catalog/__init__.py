"""What simcore can compute: one record for each measure and for each statistic of a pair, and the ways to name one."""

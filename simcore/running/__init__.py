"""Runs the tasks of a long job, here or on a cluster, and keeps finished ones across interruptions."""

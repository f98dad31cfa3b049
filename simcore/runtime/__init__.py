"""Runs the tasks of a job, here or on a cluster, and keeps its output whole."""

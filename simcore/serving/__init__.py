"""One list of recommendations at a time, from stored similarities, in microseconds."""

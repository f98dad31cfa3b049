"""The public functions, each in the file of its name."""

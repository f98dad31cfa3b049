"""The public functions. Each checks its options, reads its input, and hands over to the package that does the work.

Their signatures and docstrings are also the command line's flags and help, the typing stub, and docs/api.md.
"""

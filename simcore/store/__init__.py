"""Results in HDF5 files and in memory. It knows nothing of how they are computed.

schema.py names the parts of a file. writer.py takes a `Header` and a stream of strips, and writes them through
matrix_writers.py and datasets.py; in_memory.py collects the same stream. result_file.py opens a file, and
stored_matrices.py reads rows from either. All that is read is checked by checksums.py.
"""

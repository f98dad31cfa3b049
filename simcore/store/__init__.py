"""Result files. The only package that knows HDF5."""

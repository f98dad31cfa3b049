"""What every long job needs, whatever it computes.

A job is cut into tasks (tasks.py), which runner.py runs here or on a cluster (cluster.py) and saves as checkpoints.
outputs.py makes an output appear whole or not at all. hdf5.py opens HDF5 files safely, for the store and the readers.
"""

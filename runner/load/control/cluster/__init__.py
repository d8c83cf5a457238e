"""Load from many machines: the generators of a local load, started on Dask workers."""

"""The steps of the flows, as plain functions that run on Dask workers or in process."""

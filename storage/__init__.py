"""What a collection keeps: the SQL catalog, the experience log and the Zarr arrays."""

"""The pipelines as Prefect flows. They take paths and plain values, as parameters go to the server."""

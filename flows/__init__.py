"""Prefect flows: each pipeline as the list of its steps."""

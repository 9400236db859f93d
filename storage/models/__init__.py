"""Candidates, model versions and their indexes."""

"""Pixels or text to vectors."""

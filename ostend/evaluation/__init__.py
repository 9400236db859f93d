"""Simulated users, metrics and figures."""

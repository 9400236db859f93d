"""Checking, compaction, clean-up and backups."""

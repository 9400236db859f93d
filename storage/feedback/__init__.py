"""The experience log, and what is read from it."""

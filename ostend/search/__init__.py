"""Ranking, the concept index, refinement and questions."""

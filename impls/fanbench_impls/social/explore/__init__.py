"""Explore: what the most similar users have liked lately."""

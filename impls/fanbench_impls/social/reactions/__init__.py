"""Likes, comments, shares and saves, with their counters."""

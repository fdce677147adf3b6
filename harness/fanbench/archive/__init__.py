"""Writes and reads run folders."""

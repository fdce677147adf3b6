"""Runs trials: start, seed, warm up, drive, drain, verify, save, stop."""

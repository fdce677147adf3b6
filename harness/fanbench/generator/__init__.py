"""Arrivals, the open-loop HTTP generator and its probes."""

"""The HTTP adapter, the worker process and the work counters, shared by every system."""

"""What every system's processes share: HTTP, the clients of the servers, workers and work counters."""

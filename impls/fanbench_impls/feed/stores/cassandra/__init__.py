"""The feed on Cassandra, with Redis for the queue and the page cache: Cassandra's tombstones suit neither."""

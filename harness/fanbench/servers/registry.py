"""The servers that fanbench can run. Each is imported when it is first asked for."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name

from fanbench.core.lazy import LazyMapping
from fanbench.servers.server import Server

_CLASSES = {
    "redis": "fanbench.servers.redis:Redis",
    "redis-cluster": "fanbench.servers.redis:RedisCluster",
    "postgres": "fanbench.servers.postgres:Postgres",
    "postgres-replica": "fanbench.servers.postgres:PostgresReplica",
    "cassandra": "fanbench.servers.cassandra:Cassandra",
    "s3": "fanbench.servers.seaweedfs:SeaweedFs",
}

SERVERS: Mapping[str, Callable[[], Server]] = LazyMapping(_CLASSES, lambda name: resolve_name(_CLASSES[name]))

"""The servers that fanbench can run."""

from collections.abc import Callable

from fanbench.services.cassandra import Cassandra
from fanbench.services.postgres import Postgres, PostgresReplica
from fanbench.services.redis import Redis, RedisCluster
from fanbench.services.seaweedfs import SeaweedFs
from fanbench.services.service import Service

SERVICES: dict[str, Callable[[], Service]] = {
    "redis": Redis,
    "redis-cluster": RedisCluster,
    "postgres": Postgres,
    "postgres-replica": PostgresReplica,
    "cassandra": Cassandra,
    "s3": SeaweedFs,
}
# Servers that are slow until they have been under load for a while.
WARM_UP_S = {"cassandra": 60.0}

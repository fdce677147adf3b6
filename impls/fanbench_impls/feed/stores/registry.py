"""The feed's stores. Each is imported when it is used, so that a process loads one client library."""

from importlib import import_module
from typing import NamedTuple

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.stores.backend import Backend

REPLICA = "postgres-replica"


class Kind(NamedTuple):
    module: str
    name: str
    possible_services: tuple[str, ...]
    """The first holds the data. A store with none lives inside one process."""

    @property
    def shared(self) -> bool:
        return bool(self.possible_services)

    def services(self, settings: Settings) -> tuple[str, ...]:
        return tuple(name for name in self.possible_services if name != REPLICA or settings.replica_lag_s)

    def backend(self) -> type[Backend]:
        found: type[Backend] = getattr(import_module(f"{__package__}.{self.module}"), self.name)
        return found


STORES = {
    "redis": Kind("redis.backend", "RedisBackend", ("redis",)),
    "redis-cluster": Kind("cluster.backend", "ClusterBackend", ("redis-cluster",)),
    "postgres": Kind("postgres.backend", "PostgresBackend", ("postgres", REPLICA)),
    "cassandra": Kind("cassandra.backend", "CassandraBackend", ("cassandra", "redis")),
    "memory": Kind("memory", "MemoryBackend", ()),
}

"""The feed's stores. Each is imported when it is used, so that a process loads one client library."""

from pkgutil import resolve_name
from typing import NamedTuple

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.stores.backend import Backend

REPLICA = "postgres-replica"
_SHARDED = "cluster.backend:ClusterBackend"


class StoreKind(NamedTuple):
    backend_class: str
    """The name of its `Backend`, as `module:Class` within this package."""
    possible_services: tuple[str, ...]
    """The servers that it may need, of which the first holds the data. A store with none lives inside one process."""
    sharded_class: str = ""
    """The `Backend` that spreads the data over several of the first server, if there is one."""
    embeds_workers: bool = False
    """Its inboxes are inside each API process, so the fan-out workers run there."""
    format_version: int = 1
    """It rises when stored data takes another form, so that a namespace from an earlier release is refused."""

    @property
    def shared(self) -> bool:
        return bool(self.possible_services)

    def services(self, settings: Settings) -> tuple[str, ...]:
        return tuple(name for name in self.possible_services if name != REPLICA or settings.replica_lag_s)

    def backend(self, sharded: bool = False) -> type[Backend]:
        found: type[Backend] = resolve_name(f"{__package__}.{self.sharded_class if sharded else self.backend_class}")
        return found


STORES = {
    "redis": StoreKind("redis.backend:RedisBackend", ("redis",), sharded_class=_SHARDED, format_version=2),
    "redis-cluster": StoreKind(_SHARDED, ("redis-cluster",), sharded_class=_SHARDED, format_version=2),
    "postgres": StoreKind("postgres.backend:PostgresBackend", ("postgres", REPLICA)),
    "cassandra": StoreKind("cassandra.backend:CassandraBackend", ("cassandra", "redis")),
    "memory-log": StoreKind("memory_log.backend:MemoryLogBackend", ("redis",), embeds_workers=True),
    "memory": StoreKind("memory:MemoryBackend", (), embeds_workers=True),
}

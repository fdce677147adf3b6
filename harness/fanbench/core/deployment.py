"""The interface between the harness and the implementations that it starts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from fanbench.core.footprint import DatasetSize, Footprint
from fanbench.core.summary import Profile
from fanbench.core.workload import Contender

USER_HEADER = "x-user-id"
# Requests with this header (warm-up, probes, final reads) stay out of the work counts.
UNCOUNTED_HEADER = "x-uncounted"
# A virtual clock is set by this header, in milliseconds since 1970. A GET of the path does nothing but set it.
CLOCK_HEADER, CLOCK_PATH = "x-virtual-ms", "/v1/clock"
# Set for a process that is started again after a fault. Its store may still be down, and it should wait for that.
RESTARTED_VARIABLE = "FANBENCH_RESTARTED"
# Timers are coarse, so a fan-out worker under a delivery_cap that overslept may catch up by this much.
CATCH_UP_S = 0.005
# Each API process reports its work counters this often, at the least.
COUNTERS_GAP_S = 0.15


def shard_names(server: str, shards: int) -> list[str]:
    """Returns the keys in `Deployment.urls` of a server's shards, in order."""
    return [server, *(f"{server}#{number}" for number in range(2, shards + 1))]


def server_of(shard_name: str) -> str:
    return shard_name.partition("#")[0]


class Deployment(Struct, frozen=True, kw_only=True):
    """Everything that the processes of one running contender need to know."""

    system: str
    contender: Contender
    host: str = "127.0.0.1"
    port: int
    urls: dict[str, str] = {}
    """The address of each server that the store needs, and of each further shard."""
    namespace: str
    """Everything that is stored goes under this name, and nothing outside it is touched."""
    dataset_file: str | None = None
    clock_offset_ms: int = 0
    """Added to the wall clock, so that every trial begins at the dataset's own present."""
    stepped_from_ms: int | None = None
    """If set, one process does everything, on a virtual clock that starts here and only requests move."""


class Stats(Struct, frozen=True):
    """The reply to `GET /v1/stats`."""

    backlog: int
    work: dict[str, int] = {}
    by_operation: dict[str, dict[str, int]] = {}
    apart: dict[str, dict[str, int]] = {}

    def since(self, earlier: "Stats") -> "Stats":
        def less(now: Mapping[str, int], before: Mapping[str, int]) -> dict[str, int]:
            return {name: amount - before.get(name, 0) for name, amount in now.items()}

        return Stats(
            self.backlog,
            less(self.work, earlier.work),
            {name: less(each, earlier.by_operation.get(name, {})) for name, each in self.by_operation.items()},
            {name: less(each, earlier.apart.get(name, {})) for name, each in self.apart.items()},
        )


class Provider(Protocol):
    """The implementations of one system."""

    def implementations(self) -> Mapping[str, str]:
        """Returns each implementation's name, with its idea in a sentence."""

    def completed(self, contender: Contender) -> Contender:
        """Loads the strategy, and fills in its `code` and its own settings. Other strategies' settings are left out."""

    def stores(self) -> Mapping[str, tuple[str, ...]]:
        """Returns each store's name, with the servers that it may need."""

    def services(self, contender: Contender) -> tuple[str, ...]:
        """Returns the servers that this contender needs. The first one holds the data."""

    def can_shard(self, contender: Contender) -> bool:
        """Says whether the contender can spread its data over several of its first server."""

    def footprints(self, contender: Contender, size: DatasetSize) -> Mapping[str, Footprint]:
        """Estimates the room that the dataset takes in each server, and in all the processes of each role."""

    def embedded_roles(self, contender: Contender) -> Mapping[str, str]:
        """Names each role that has no process of its own, with the role in whose processes it runs."""

    def seeded_names(self, contender: Contender, dataset_file: Path) -> Sequence[str]:
        """Returns the name that `seed` gives each item of the dataset, if the implementation makes its own."""

    def profile(self, contender: Contender, dataset_file: Path) -> Profile: ...

    def commands(self, deployment: Deployment, saved_at: Path) -> list[tuple[str, list[str]]]:
        """Returns each process's role and command line. `saved_at` holds the deployment as JSON."""

    def seed(self, deployment: Deployment) -> None:
        """Checks that the store answers, and bulk-loads the dataset file if there is one."""

    def can_restore(self, contender: Contender) -> bool:
        """Says whether a copy of a store after `seed_shared` can serve later trials: nothing expires within a day."""

    def seed_shared(self, deployment: Deployment) -> None:
        """Seeds the part of the dataset that is the same in every repeat."""

    def seed_repeat(self, deployment: Deployment) -> None:
        """Adds the rest of the dataset. The store then holds what `seed` would have put there."""

    def stored_bytes(self, deployment: Deployment) -> int | None:
        """Returns the size of the data. It is also called before seeding, with some URLs only, as a ping."""

    def drop_cache(self, deployment: Deployment) -> bool:
        """Empties the cache, and says whether there is one."""

    def clean(self, deployment: Deployment) -> None:
        """Removes everything under the namespace."""


class InstalledProvider(Provider, Protocol):
    def own_settings(self, impls: Sequence[str]) -> Mapping[str, Mapping[str, Any]]:
        """Returns the types of the settings that each of these strategies declares, or each installed one if none."""

    async def run(self, role: str, deployment: Deployment) -> None:
        """Runs as the process with this role, until it is stopped."""

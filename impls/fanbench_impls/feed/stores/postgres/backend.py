"""Opens, loads and removes one schema."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack
from importlib.resources import files
from typing import TYPE_CHECKING

from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients.postgres import Database, PostgresMetadata
from fanbench_impls.feed.ports import Store
from fanbench_impls.feed.stores.postgres import queries
from fanbench_impls.feed.stores.postgres.jobs import PostgresJobs
from fanbench_impls.feed.stores.postgres.replica import Replica, up_to_date
from fanbench_impls.feed.stores.registry import REPLICA

if TYPE_CHECKING:
    from fanbench_impls.feed.seeding import Seeding

# Every query is a look-up by key. So one plan serves all values, and none may count on a table staying small.
_SESSION = (
    "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off"
)
_CATCH_UP_TIMEOUT_S = 300


def _script(name: str) -> str:
    return (files(__package__) / f"{name}.sql").read_text()


class PostgresBackend:
    def __init__(self, urls: Mapping[str, str], namespace: str, settings: Settings) -> None:
        self._urls = {name: url.replace("postgresql+replica:", "postgresql:", 1) for name, url in urls.items()}
        self._namespace = namespace
        self._settings = settings

    async def open(self, stack: AsyncExitStack, serves_reads: bool) -> Store:
        settings = self._settings

        async def pooled(service: str) -> Database:
            stack.push_async_callback((database := self._database(service)).close)
            await database.open(
                settings.db_connections if serves_reads else min(settings.db_connections, settings.worker_concurrency)
            )
            return database

        primary = await pooled("postgres")
        lagging = primary.query
        if serves_reads and REPLICA in self._urls:
            replica = Replica(primary, await pooled(REPLICA), settings.replica_lag_s)
            await replica.catch_up(_CATCH_UP_TIMEOUT_S)
            stack.callback(asyncio.create_task(replica.keep_measuring()).cancel)
            lagging = replica.query
        stack.push_async_callback((jobs := PostgresJobs(primary, settings.job_lease_s)).close)
        return Store(
            queries.PostgresPosts(primary.query, lagging),
            queries.PostgresRelations(primary.query, lagging),
            queries.PostgresFollowers(primary.query, lagging),
            queries.PostgresInboxes(primary.query, lagging, settings),
            queries.PostgresCelebrities(primary.query, lagging),
            queries.PostgresPages(primary.query, lagging),
            jobs,
            PostgresMetadata(primary),
            up_to_date,
        )

    async def prepare(self, seeding: "Seeding | None") -> None:
        database = self._database("postgres")
        # Indexes are built far sooner over rows that are there than row by row.
        await database.create(_script("tables") + _script("functions") + (_script("indexes") if not seeding else ""))
        if seeding is not None:
            from fanbench_impls.feed.stores.postgres.bulk import load

            await load(database, seeding)
            await database.script(f"SET maintenance_work_mem = '256MB'; {_script('indexes')}")

    async def amend(self, before: "Seeding", after: "Seeding") -> None:
        from fanbench_impls.feed.stores.postgres.amending import amend

        await amend(self._database("postgres"), before, after)

    async def drop_pages(self) -> None:
        await self._database("postgres").script("DELETE FROM {schema}.pages")

    async def stored_bytes(self) -> int:
        """Measures the primary alone, though the replica has to answer too."""
        sizes = {service: await self._database(service).stored_bytes() for service in self._urls}
        return sizes.get("postgres", 0)

    async def clean(self) -> None:
        await self._database("postgres").remove()

    def _database(self, service: str) -> Database:
        return Database(self._urls[service], self._namespace, _SESSION)

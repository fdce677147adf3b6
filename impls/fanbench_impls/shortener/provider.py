"""Assembles a strategy, a store and a cache into the processes of a shortener."""

from collections.abc import Sequence
from random import Random
from typing import TYPE_CHECKING

from msgspec.structs import replace

from fanbench.core.workload import Contender
from fanbench.systems.codes.api.contract import PRESENT_MS
from fanbench.systems.shortener.api.settings import Settings
from fanbench_impls.clients.servers import Servers
from fanbench_impls.codes.cache.aside import CacheAside
from fanbench_impls.codes.cache.backends import cache_backend
from fanbench_impls.codes.provider import MEMORY, CodeProvider
from fanbench_impls.codes.routes import CodeRoutes
from fanbench_impls.provider import Process
from fanbench_impls.serving.clock import Clock
from fanbench_impls.serving.snowflake import Snowflakes
from fanbench_impls.serving.stepping import random_for
from fanbench_impls.shortener.ports import Links
from fanbench_impls.shortener.registry import STRATEGIES
from fanbench_impls.shortener.service import Shortener
from fanbench_impls.shortener.stores.memory import MemoryLinks
from fanbench_impls.shortener.strategy import Parts

if TYPE_CHECKING:
    from fanbench.systems.codes.api.seed import Seed


class ShortenerProvider(CodeProvider[Settings]):
    strategies = STRATEGIES
    settings_type = Settings
    possible_services = ("postgres", "redis")

    def storage_services(self, contender: Contender) -> tuple[str, ...]:
        return ("postgres",)

    async def codes_for(self, contender: Contender, seed: "Seed") -> list[str]:
        return await self._shorten_all(contender, seed, MemoryLinks())

    async def load(self, servers: Servers, contender: Contender, seed: "Seed | None") -> list[str]:
        links = MemoryLinks()
        codes = await self._shorten_all(contender, seed, links) if seed else []
        if contender.store == MEMORY:
            servers.in_process["links"] = links
        else:
            from fanbench_impls.shortener.stores.postgres import PostgresLinks

            await PostgresLinks(servers.database()).create(links.by_code.values(), links.last_number)
        return codes

    async def open(self, contender: Contender, servers: Servers, clock: Clock) -> Shortener:
        links: Links
        if contender.store == MEMORY:
            links = servers.in_process["links"]
        else:
            from fanbench_impls.shortener.stores.postgres import PostgresLinks

            links = PostgresLinks(servers.database())
        settings = self.settings(contender)
        snowflakes = Snowflakes(await servers.metadata.claim_machine_id(), clock)
        strategy = STRATEGIES.of(contender)(Parts(links, settings, random_for(clock), snowflakes))
        await strategy.start()
        return Shortener(strategy, CacheAside(cache_backend(servers, settings, clock), links.get, settings, clock))

    async def assemble(self, process: Process, roles: Sequence[str]) -> CodeRoutes:
        from fanbench_impls.shortener.routes import ShortenerRoutes

        shortener = await self.open(process.deployment.contender, process.servers, process.clock)
        process.scheduler.after_each(shortener.settle)
        return ShortenerRoutes(shortener, process.servers.metadata)

    async def _shorten_all(self, contender: Contender, seed: "Seed", links: MemoryLinks) -> list[str]:
        """The real service makes the dataset's codes, with a seeded random generator and a stopped clock."""
        settings = replace(self.settings(contender), codes_per_claim=1)

        def clock() -> int:
            return PRESENT_MS

        strategy = STRATEGIES.of(contender)(Parts(links, settings, Random(0), Snowflakes(0, clock)))
        shortener = Shortener(strategy, CacheAside(None, links.get, settings, clock))
        return [
            await shortener.shorten(url, owner)
            for url, owner in zip(seed.contents(), seed.owners.tolist(), strict=True)
        ]

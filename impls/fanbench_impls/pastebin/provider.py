"""Assembles a strategy, a store and a cache into the processes of a pastebin."""

from collections.abc import Sequence
from random import Random
from typing import TYPE_CHECKING

from msgspec.structs import replace

from fanbench.core.workload import Contender
from fanbench.systems.pastebin.api.settings import Settings
from fanbench_impls.clients.servers import Servers
from fanbench_impls.codes.base62 import RESERVED, random_code
from fanbench_impls.codes.cache.aside import CacheAside
from fanbench_impls.codes.cache.backends import cache_backend
from fanbench_impls.codes.provider import MEMORY, CodeProvider
from fanbench_impls.codes.routes import CodeRoutes
from fanbench_impls.pastebin.registry import STRATEGIES
from fanbench_impls.pastebin.routes import PastebinRoutes
from fanbench_impls.pastebin.service import Pastebin
from fanbench_impls.pastebin.stores.memory import MemoryStore
from fanbench_impls.pastebin.stores.servers import ServerStore
from fanbench_impls.pastebin.strategy import Strategy
from fanbench_impls.provider import API, Process
from fanbench_impls.serving.clock import Clock, wall_clock
from fanbench_impls.serving.scheduler import BackgroundTask
from fanbench_impls.serving.stepping import random_for
from fanbench_impls.serving.work import EXPIRY, VIEWS

if TYPE_CHECKING:
    from fanbench.systems.codes.api.seed import Seed

_EXPIRY_ROLE = "sweeper"


class PastebinProvider(CodeProvider[Settings]):
    strategies = STRATEGIES
    settings_type = Settings
    possible_services = ("postgres", "redis", "s3")
    other_roles = (_EXPIRY_ROLE,)

    def settings(self, contender: Contender) -> Settings:
        settings = super().settings(contender)
        return settings if STRATEGIES.of(contender).uses_cache else replace(settings, cache=False)

    def storage_services(self, contender: Contender) -> tuple[str, ...]:
        return STRATEGIES.of(contender).services

    async def codes_for(self, contender: Contender, seed: "Seed") -> list[str]:
        random, length = Random(0), self.settings(contender).code_length
        codes: dict[str, None] = {}
        while len(codes) < len(seed):
            if (code := random_code(random, length)) not in RESERVED:
                codes[code] = None
        return list(codes)

    async def load(self, servers: Servers, contender: Contender, seed: "Seed | None") -> list[str]:
        codes = await self.codes_for(contender, seed) if seed else []
        pastes = list(zip(codes, seed.contents(), strict=True)) if seed else []
        await _strategy(contender, servers, wall_clock()).create(pastes)
        return codes

    async def open(self, contender: Contender, servers: Servers, clock: Clock) -> Pastebin:
        strategy, settings = _strategy(contender, servers, clock), self.settings(contender)
        cache = CacheAside(cache_backend(servers, settings, clock), strategy.get, settings, clock)
        return Pastebin(strategy, cache, settings, random_for(clock))

    async def assemble(self, process: Process, roles: Sequence[str]) -> CodeRoutes:
        pastebin = await self.open(process.deployment.contender, process.servers, process.clock)
        settings, routes = pastebin.settings, PastebinRoutes(pastebin, process.servers.metadata)

        def counted(task: BackgroundTask, cause: str) -> BackgroundTask:
            async def perform() -> None:
                routes.reporter.work_counters.charge_to(cause)
                await task()
                # An API process reports when it is asked for the stats.
                if API not in roles:
                    await routes.reporter.report()

            return perform

        if API in roles:
            process.scheduler.every(settings.views_flush_every_s, counted(pastebin.flush_views, VIEWS))
        if _EXPIRY_ROLE in roles:
            process.scheduler.every(settings.sweep_every_s, counted(pastebin.remove_expired, EXPIRY))
            process.scheduler.every(settings.orphan_scan_every_s, counted(pastebin.remove_orphans, EXPIRY))
        return routes


def _strategy(contender: Contender, servers: Servers, clock: Clock) -> Strategy:
    store = (
        servers.in_process.setdefault("pastes", MemoryStore()) if contender.store == MEMORY else ServerStore(servers)
    )
    return STRATEGIES.of(contender)(store, clock)

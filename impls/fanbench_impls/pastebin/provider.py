"""Assembles a strategy, a store and a cache into the processes of a pastebin."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from random import Random, SystemRandom
from typing import TYPE_CHECKING

from fanbench.model.deployment import Deployment
from fanbench.model.workload import Contender
from fanbench.systems.pastebin.api.settings import Settings
from fanbench_impls.codes.cache.aside import CacheAside
from fanbench_impls.codes.provider import MEMORY, CodeProvider
from fanbench_impls.codes.routes import CodeRoutes
from fanbench_impls.codes.servers import Servers
from fanbench_impls.codes.spelling import RESERVED, random_code
from fanbench_impls.pastebin.registry import STRATEGIES
from fanbench_impls.pastebin.routes import PastebinRoutes
from fanbench_impls.pastebin.service import Pastebin
from fanbench_impls.pastebin.stores.memory import MemoryStore
from fanbench_impls.pastebin.stores.servers import ServerStore
from fanbench_impls.pastebin.strategy import Strategy
from fanbench_impls.serving.clock import Clock, wall_clock
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.housekeeping import Bookkeeper
from fanbench_impls.serving.work import SWEEP, VIEWS

if TYPE_CHECKING:
    from fanbench.systems.codes.api.seed import Seed

_SWEEPER = "sweeper"
_log = logging.getLogger(__name__)


class PastebinProvider(CodeProvider[Settings]):
    strategies = STRATEGIES
    settings_type = Settings
    possible_services = ("postgres", "redis", "s3")
    other_roles = (_SWEEPER,)

    def storage_services(self, contender: Contender) -> tuple[str, ...]:
        return STRATEGIES[contender.impl].services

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
        return Pastebin(strategy, CacheAside(servers.shelf, strategy.get, settings, clock), settings, SystemRandom())

    async def assemble(
        self, role: str, deployment: Deployment, servers: Servers, tasks: asyncio.TaskGroup
    ) -> CodeRoutes:
        pastebin = await self.open(deployment.contender, servers, wall_clock(deployment.clock_offset_ms))
        settings, routes = pastebin.settings, PastebinRoutes(pastebin, servers.housekeeping)
        reports = role == _SWEEPER
        if role == "api":
            tasks.create_task(_repeat(pastebin.flush_views, settings.views_flush_every_s, VIEWS, routes.books, reports))
        if role == _SWEEPER or deployment.contender.store == MEMORY:
            tasks.create_task(_repeat(pastebin.sweep, settings.sweep_every_s, SWEEP, routes.books, reports))
            tasks.create_task(
                _repeat(pastebin.sweep_orphans, settings.orphan_scan_every_s, SWEEP, routes.books, reports)
            )
        return routes


def _strategy(contender: Contender, servers: Servers, clock: Clock) -> Strategy:
    store = (
        servers.in_process.setdefault("pastes", MemoryStore()) if contender.store == MEMORY else ServerStore(servers)
    )
    return STRATEGIES[contender.impl](store, clock)


async def _repeat(
    chore: Callable[[], Awaitable[None]], every_s: float, cause: str, books: Bookkeeper, reports: bool
) -> None:
    books.ledger.open(cause)
    while True:
        await asyncio.sleep(every_s)
        try:
            await chore()
            if reports:
                await books.report()
        except StoreUnavailable as error:
            _log.warning("%s will be tried again: %s", cause, error)

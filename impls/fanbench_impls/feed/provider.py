"""Assembles a strategy and a store into the processes of a feed.

What needs numpy is imported where it is used, so that those processes start sooner and stay smaller.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from fanbench.core.deployment import Deployment, server_of
from fanbench.core.footprint import DatasetSize, Footprint
from fanbench.core.summary import Profile
from fanbench.core.units import SECONDS_PER_DAY
from fanbench.core.workload import Contender
from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.clients.servers import Servers
from fanbench_impls.feed.choosing import rule_of
from fanbench_impls.feed.delivery import Delivery
from fanbench_impls.feed.embedded import embedded_workers, while_current
from fanbench_impls.feed.groups import OneGroup
from fanbench_impls.feed.ports import Job
from fanbench_impls.feed.registry import STRATEGIES
from fanbench_impls.feed.routes import FeedRoutes
from fanbench_impls.feed.service import Feed
from fanbench_impls.feed.stores.backend import Amendable, Backend
from fanbench_impls.feed.stores.footprints import footprints
from fanbench_impls.feed.stores.registry import REPLICA, STORES
from fanbench_impls.feed.stores.stepped import stepped
from fanbench_impls.feed.strategy import Layout, Parts
from fanbench_impls.provider import API, WORKER, BaseProvider, Process
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.metadata import check_namespace
from fanbench_impls.serving.snowflake import Snowflakes
from fanbench_impls.serving.stepping import RECLAIM_GRACE_S
from fanbench_impls.serving.strategy_files import OWN_CODE
from fanbench_impls.serving.worker import Worker

if TYPE_CHECKING:
    from fanbench.systems.feed.api.seed import Seed

_CATCH_UP_GAP_S = 0.01


class FeedProvider(BaseProvider[Settings]):
    strategies = STRATEGIES
    settings_type = Settings

    def stores(self) -> Mapping[str, tuple[str, ...]]:
        return {name: kind.possible_services for name, kind in STORES.items()}

    def services(self, contender: Contender) -> tuple[str, ...]:
        return STORES[contender.store].services(self.settings(contender))

    def can_shard(self, contender: Contender) -> bool:
        return bool(STORES[contender.store].sharded_class)

    def profile(self, contender: Contender, dataset_file: Path) -> Profile:
        from fanbench_impls.feed.profile import profile

        own, shared = STRATEGIES.profile(contender), STORES[contender.store].shared
        found = profile(own.idea, self._layout(contender), self.settings(contender), dataset_file, shared)
        # What a user's strategy does cannot be told from its layout alone.
        return replace(found, facts=found.facts | own.facts, behaves_as="", because="") if contender.code else found

    def footprints(self, contender: Contender, size: DatasetSize) -> Mapping[str, Footprint]:
        found = footprints(contender.store, self._layout(contender), self.settings(contender), size.counts)
        return {name: each for name, each in found.items() if name in (API, *self.services(contender))}

    def roles(self, deployment: Deployment) -> list[str]:
        contender, settings = deployment.contender, self.settings(deployment.contender)
        if not STORES[contender.store].shared or deployment.stepped_from_ms is not None:
            return [API]
        has_workers = self._layout(contender).inboxes and not STORES[contender.store].embeds_workers
        return [API] * settings.api_processes + [WORKER] * settings.workers * has_workers

    def embedded_roles(self, contender: Contender) -> Mapping[str, str]:
        kind = STORES[contender.store]
        return {WORKER: API} if kind.shared and kind.embeds_workers and self._layout(contender).inboxes else {}

    async def prepare(self, servers: Servers, deployment: Deployment) -> None:
        contender, seeding = deployment.contender, None
        if deployment.dataset_file is not None:
            from fanbench_impls.feed.seeding import Seeding

            seeding = Seeding(_seed_of(deployment), self._layout(contender), self.settings(contender))
        await self._backend(servers, deployment).prepare(seeding)

    def can_restore(self, contender: Contender) -> bool:
        is_amendable = issubclass(STORES[contender.store].backend(), Amendable)
        return is_amendable and self.settings(contender).inbox_life_s >= SECONDS_PER_DAY

    async def prepare_shared(self, servers: Servers, deployment: Deployment) -> None:
        from fanbench_impls.feed.seeding import Seeding

        contender, shared = deployment.contender, _seed_of(deployment).shared()
        seeding = Seeding(shared, self._layout(contender), self.settings(contender), is_amended_later=True)
        await self._backend(servers, deployment).prepare(seeding)

    async def prepare_repeat(self, servers: Servers, deployment: Deployment) -> None:
        from fanbench_impls.feed.seeding import around_probes

        contender, backend = deployment.contender, self._backend(servers, deployment)
        assert isinstance(backend, Amendable)
        await backend.amend(*around_probes(_seed_of(deployment), self._layout(contender), self.settings(contender)))

    async def count_bytes(self, servers: Servers, deployment: Deployment) -> int | None:
        return await self._backend(servers, deployment).stored_bytes()

    async def remove(self, servers: Servers, deployment: Deployment) -> None:
        await self._backend(servers, deployment).clean()

    def has_cache(self, contender: Contender) -> bool:
        return bool(self.settings(contender).page_cache_s)

    async def clear_cache(self, servers: Servers, deployment: Deployment) -> None:
        await self._backend(servers, deployment).drop_pages()

    async def start(self, process: Process) -> None:
        contender, tasks = process.deployment.contender, process.tasks
        parts, layout = await self._open(process), self._layout(contender)
        await check_namespace(parts.store.metadata, self._config(contender))
        rule = rule_of(STRATEGIES.of(contender), parts)

        def new_worker() -> Worker[Job]:
            return Worker(parts.store.jobs, Delivery(parts, layout, rule).perform, parts.settings.worker_concurrency)

        if process.role == WORKER:
            tasks.create_task(new_worker().run())
            return None
        routes = await self._routes(process, parts)
        if process.is_stepped:
            process.scheduler.after_each(new_worker().drain)
        else:
            tasks.create_task(routes.reporter.keep_reporting())
            for worker in embedded_workers(parts, layout, rule) if STORES[contender.store].embeds_workers else ():
                tasks.create_task(worker)
        if (replica := parts.store.replica) is None:
            return process.serve(routes)
        # The port opens only after the replay, so that other API processes take the connections meanwhile.
        while not replica.is_current():
            with suppress(StoreUnavailable):
                await replica.catch_up()
            await asyncio.sleep(_CATCH_UP_GAP_S)
        return process.serve(while_current(routes, replica))

    async def _open(self, process: Process) -> Parts:
        backend = self._backend(process.servers, process.deployment)
        store = await backend.open(process.servers, serves_reads=process.role == API)
        settings = self.settings(process.deployment.contender)
        return Parts(stepped(store) if process.is_stepped else store, settings, process.clock)

    async def _routes(self, process: Process, parts: Parts) -> FeedRoutes:
        ids = Snowflakes(await parts.store.metadata.claim_machine_id(), parts.clock)
        return FeedRoutes(parts, Feed(parts, STRATEGIES.of(process.deployment.contender), ids))

    def _backend(self, servers: Servers, deployment: Deployment) -> Backend:
        kind, settings = STORES[deployment.contender.store], self.settings(deployment.contender)
        urls = {name: url for name, url in deployment.urls.items() if server_of(name) in kind.possible_services}
        backend_class = kind.backend(sharded=any(name != server_of(name) for name in urls))
        if deployment.stepped_from_ms is not None:
            # A replica's lag goes by the wall clock.
            urls.pop(REPLICA, None)
            # A store takes an inbox's life only as the time after which to reclaim it.
            life_s = settings.inbox_life_s + RECLAIM_GRACE_S
            settings = replace(settings, inbox_life_s=life_s, skip_inactive_after_s=settings.active_window_s)
        # A memory store has to be opened by the same object that loaded it.
        backend: Backend = servers.in_process.setdefault("feed", backend_class(urls, deployment.namespace, settings))
        return backend

    def _layout(self, contender: Contender) -> Layout:
        with OWN_CODE.blamed():
            return STRATEGIES.of(contender).layout(self.settings(contender))

    def _config(self, contender: Contender) -> str:
        """Names the settings that decide the form of the stored state."""
        settings, version = self.settings(contender), STORES[contender.store].format_version
        feed = f"the feed {contender.impl}" + f" in storage format {version}" * (version > 1)
        if isinstance(grouping := self._layout(contender).grouping, OneGroup):
            return feed
        groups = "sequential" if grouping.capacity else f"{settings.hash_groups} hash"
        lanes = " by tier" * settings.group_tiers + f" in {settings.group_zones} zones" * (settings.group_zones > 1)
        return f"{feed} with {groups} groups{lanes}"


def _seed_of(deployment: Deployment) -> "Seed":
    from fanbench.systems.feed.api.seed import Seed

    assert deployment.dataset_file is not None
    return Seed.load(Path(deployment.dataset_file))

"""The feed's processes, and those of the features beside them. With no feature turned on, this is the feed.

The features need numpy, so they are imported only by the processes that run them.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from fanbench.core.deployment import Deployment
from fanbench.core.summary import Profile
from fanbench.core.workload import Contender
from fanbench.systems.social.api.settings import Settings
from fanbench_impls.clients.servers import Servers
from fanbench_impls.feed.provider import FeedProvider
from fanbench_impls.feed.routes import FeedRoutes
from fanbench_impls.feed.stores.registry import STORES
from fanbench_impls.feed.strategy import Parts
from fanbench_impls.provider import API, WORKER, Process
from fanbench_impls.social.designs import designs_of
from fanbench_impls.social.roles import DELIVERY_ROLE, PERIODIC_ROLE, background_roles, sidecar_names

if TYPE_CHECKING:
    from fanbench_impls.social.storage import Storage


class SocialProvider(FeedProvider):
    def settings(self, contender: Contender) -> Settings:
        return msgspec.convert(contender.settings, Settings)

    def stores(self) -> Mapping[str, tuple[str, ...]]:
        return {
            store: tuple(dict.fromkeys([*STORES[store].possible_services, "redis", "postgres", "s3"]))
            for store in ("redis", "postgres")
        }

    def services(self, contender: Contender) -> tuple[str, ...]:
        settings = self.settings(contender)
        wanted = {
            "redis": bool(settings.features),
            "postgres": settings.has("search") and settings.search_engine == "postgres",
            "s3": settings.has("media"),
        }
        return tuple(dict.fromkeys([*super().services(contender), *filter(wanted.get, wanted)]))

    def profile(self, contender: Contender, dataset_file: Path) -> Profile:
        profile = super().profile(contender, dataset_file)
        return replace(profile, facts=designs_of(self.settings(contender)) | profile.facts)

    def roles(self, deployment: Deployment) -> list[str]:
        settings = self.settings(deployment.contender)
        if not settings.features or deployment.stepped_from_ms is not None:
            return super().roles(deployment)
        # The API waits for the sidecars. They come first, so that the harness notices when one fails to start.
        return [*sidecar_names(settings), *background_roles(settings), *super().roles(deployment)]

    def can_restore(self, contender: Contender) -> bool:
        """What the features store depends on every follow, those of a repeat's probe readers too."""
        return not self.settings(contender).features and super().can_restore(contender)

    async def prepare(self, servers: Servers, deployment: Deployment) -> None:
        await super().prepare(servers, deployment)
        if (storage := self._storage(servers, deployment)) is not None:
            await storage.prepare()

    async def count_bytes(self, servers: Servers, deployment: Deployment) -> int:
        total = 0
        if servers.urls.keys() & STORES[deployment.contender.store].possible_services:
            total += await super().count_bytes(servers, deployment) or 0
        if (storage := self._storage(servers, deployment)) is not None:
            total += await storage.stored_bytes()
        return total

    async def remove(self, servers: Servers, deployment: Deployment) -> None:
        await super().remove(servers, deployment)
        if (storage := self._storage(servers, deployment)) is not None:
            await storage.remove()

    async def start(self, process: Process) -> None:
        # This must be set before numpy is imported. Its threads would spin on cores that the other processes need.
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
        if process.role in (API, WORKER):
            return await super().start(process)
        from fanbench_impls.social import processes

        if process.role in (PERIODIC_ROLE, DELIVERY_ROLE):
            return await processes.start_background(process, await self._open(process))
        return await processes.start_sidecar(process)

    async def _routes(self, process: Process, parts: Parts) -> FeedRoutes:
        if not self.settings(process.deployment.contender).features:
            return await super()._routes(process, parts)
        from fanbench_impls.social.processes import api_routes

        return await api_routes(process, parts)

    def _storage(self, servers: Servers, deployment: Deployment) -> "Storage | None":
        if not self.settings(deployment.contender).features:
            return None
        from fanbench_impls.social.storage import Storage

        return Storage(servers, deployment)

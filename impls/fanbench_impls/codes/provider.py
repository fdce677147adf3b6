"""What the providers of the shortener and the pastebin share."""

import asyncio
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from fanbench.core.deployment import Deployment
from fanbench.core.summary import Profile
from fanbench.core.workload import Contender
from fanbench.systems.codes.api.settings import CodeSettings
from fanbench_impls.clients import BULK_TIMEOUT_S
from fanbench_impls.clients.servers import Servers
from fanbench_impls.codes.cache.backends import open_cache
from fanbench_impls.codes.entry import CACHE_KEYS, DATA_KEYS, Entry
from fanbench_impls.codes.routes import CodeRoutes
from fanbench_impls.provider import API, BaseProvider, Process
from fanbench_impls.serving.metadata import check_namespace
from fanbench_impls.serving.strategy_files import OWN_CODE

if TYPE_CHECKING:
    from fanbench.systems.codes.api.seed import Seed

S = TypeVar("S", bound=CodeSettings)
MEMORY = "memory"


class CodeProvider(BaseProvider[S]):
    possible_services: tuple[str, ...]
    other_roles: tuple[str, ...] = ()

    @abstractmethod
    def storage_services(self, contender: Contender) -> tuple[str, ...]:
        """Names the servers that hold the data, leaving out the cache."""

    @abstractmethod
    async def codes_for(self, contender: Contender, seed: "Seed") -> list[str]:
        """Returns the code of each item of the dataset. Every call gives the same codes."""

    @abstractmethod
    async def load(self, servers: Servers, contender: Contender, seed: "Seed | None") -> list[str]:
        """Creates the namespace, fills it in bulk, and returns the codes."""

    @abstractmethod
    async def assemble(self, process: Process, roles: Sequence[str]) -> CodeRoutes:
        """Schedules the background work of a process with these roles, and returns what an API process serves."""

    def stores(self) -> Mapping[str, tuple[str, ...]]:
        return {"postgres": self.possible_services, MEMORY: ()}

    def services(self, contender: Contender) -> tuple[str, ...]:
        if contender.store == MEMORY:
            return ()
        cache = ("redis",) if self.has_cache(contender) else ()
        return tuple(dict.fromkeys(self.storage_services(contender) + cache))

    def seeded_names(self, contender: Contender, dataset_file: Path) -> Sequence[str]:
        with OWN_CODE.blamed():
            return asyncio.run(self.codes_for(contender, _seed_in(dataset_file)))

    def profile(self, contender: Contender, dataset_file: Path) -> Profile:
        facts = {"Servers": ", ".join(self.services(contender)) or "none"}
        own = self.strategies.profile(contender)
        return Profile(idea=own.idea, facts=facts | own.facts, timings_comparable=contender.store != MEMORY)

    def roles(self, deployment: Deployment) -> list[str]:
        if _is_one_process(deployment):
            return [API]
        return [API] * self.settings(deployment.contender).api_processes + [*self.other_roles]

    async def prepare(self, servers: Servers, deployment: Deployment) -> None:
        seed = _seed_in(Path(deployment.dataset_file)) if deployment.dataset_file else None
        codes = await self.load(servers, deployment.contender, seed)
        if seed is not None and (settings := self.settings(deployment.contender)).cache:
            recent = seed.last_read[::-1].tolist()
            await open_cache(servers, settings).warm((codes[item], Entry(seed.content(item))) for item in recent)

    async def count_bytes(self, servers: Servers, deployment: Deployment) -> int:
        stored = 0
        if "postgres" in servers.urls:
            stored += await servers.database().stored_bytes()
        if "s3" in servers.urls:
            stored += await servers.bucket.stored_bytes()
        if "redis" in servers.urls:
            from fanbench_impls.clients.redis_namespace import bytes_under, check_version

            await check_version(redis := servers.redis(timeout_s=BULK_TIMEOUT_S))
            stored += await bytes_under(redis, servers.prefix + DATA_KEYS)
        return stored

    def can_restore(self, contender: Contender) -> bool:
        return True

    def has_cache(self, contender: Contender) -> bool:
        return self.settings(contender).cache

    async def clear_cache(self, servers: Servers, deployment: Deployment) -> None:
        await servers.remove_keys(servers.prefix + CACHE_KEYS)

    async def start(self, process: Process) -> None:
        deployment, servers, role = process.deployment, process.servers, process.role
        settings, is_alone = self.settings(deployment.contender), _is_one_process(deployment)
        if "postgres" in servers.urls:
            await servers.database().open(settings.db_connections if role == API else 1)
        await check_namespace(servers.metadata, f"the {deployment.system} {deployment.contender.impl}")
        routes = await self.assemble(process, [role, *self.other_roles] if is_alone else [role])
        if role == API:
            process.serve(routes)
            # At a pastebin's rates, reports that nobody needs would show in the cost.
            if settings.api_processes > 1 and not is_alone:
                process.tasks.create_task(routes.reporter.keep_reporting())


def _is_one_process(deployment: Deployment) -> bool:
    return deployment.contender.store == MEMORY or deployment.stepped_from_ms is not None


def _seed_in(path: Path) -> "Seed":
    # This needs numpy, which a process that only serves should not load.
    from fanbench.systems.codes.api.seed import Seed

    return Seed.load(path)

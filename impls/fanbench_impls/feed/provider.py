"""Assembles a strategy and a store into the processes of a feed."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec
import uvloop

from fanbench.model.deployment import Deployment
from fanbench.model.errors import InputError, ServiceError
from fanbench.model.summary import Profile
from fanbench.model.workload import Contender
from fanbench.systems.feed.api.settings import Settings
from fanbench_impls.feed.delivery import Delivery
from fanbench_impls.feed.registry import strategy_named, strategy_names
from fanbench_impls.feed.routes import FeedRoutes
from fanbench_impls.feed.service import Feed
from fanbench_impls.feed.snowflake import Snowflakes
from fanbench_impls.feed.stores.backend import Backend
from fanbench_impls.feed.stores.memory import MemoryBackend
from fanbench_impls.feed.stores.redis.backend import RedisBackend
from fanbench_impls.feed.strategy import Layout, Parts
from fanbench_impls.serving.clock import wall_clock
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.http import serve
from fanbench_impls.serving.worker import Worker

if TYPE_CHECKING:
    from fanbench_impls.feed.seeding import Seeding

T = TypeVar("T")

BACKENDS: dict[str, type[Backend]] = {"redis": RedisBackend, "memory": MemoryBackend}
_REPORT_EVERY_S = 0.1


class FeedProvider:
    """What needs numpy is imported where it is used, so that servers start sooner and stay smaller."""

    def implementations(self) -> Mapping[str, str]:
        return {name: _idea(name) for name in strategy_names()}

    def stores(self) -> Mapping[str, tuple[str, ...]]:
        return {name: backend.services for name, backend in BACKENDS.items()}

    def services(self, contender: Contender) -> tuple[str, ...]:
        return BACKENDS[contender.store].services

    def seeded_names(self, contender: Contender, dataset_file: Path) -> Sequence[str]:
        return ()

    def profile(self, contender: Contender, dataset_file: Path) -> Profile:
        from fanbench_impls.feed.profile import profile

        return profile(_idea(contender.impl), _layout(contender), dataset_file, BACKENDS[contender.store].shared)

    def commands(self, deployment: Deployment, saved_at: Path) -> list[tuple[str, list[str]]]:
        contender = deployment.contender
        settings = _settings(contender)
        roles = ["api"]
        if BACKENDS[contender.store].shared:
            workers = settings.workers if _layout(contender).inboxes else 0
            roles = ["api"] * settings.api_processes + ["worker"] * workers
        return [(role, [sys.executable, "-P", "-m", "fanbench_impls.serving", role, str(saved_at)]) for role in roles]

    def seed(self, deployment: Deployment) -> None:
        if BACKENDS[deployment.contender.store].shared:
            _with_backend(deployment, lambda backend: backend.prepare(_seeding(deployment)))

    def stored_bytes(self, deployment: Deployment) -> int | None:
        return _with_backend(deployment, lambda backend: backend.stored_bytes())

    def clean(self, deployment: Deployment) -> None:
        _with_backend(deployment, lambda backend: backend.clean())

    async def run(self, role: str, deployment: Deployment) -> None:
        contender = deployment.contender
        settings, layout = _settings(contender), _layout(contender)
        backend = BACKENDS[contender.store](deployment.urls, deployment.namespace, settings)
        if not backend.shared:
            await backend.prepare(_seeding(deployment))
        parts = Parts(backend.open(), settings, wall_clock(deployment.clock_offset_ms))
        async with asyncio.TaskGroup() as tasks:
            own_workers = 0 if backend.shared else settings.workers
            for _ in range(1 if role == "worker" else own_workers):
                delivery = Delivery(parts, layout)
                tasks.create_task(Worker(parts.store.jobs, delivery.perform, settings.worker_concurrency).run())
            if role == "api":
                ids = Snowflakes(await parts.store.housekeeping.claim_machine_id(), parts.clock)
                routes = FeedRoutes(parts, Feed(parts, strategy_named(contender.impl), ids))
                tasks.create_task(serve(routes, deployment.host, deployment.port))
                tasks.create_task(_keep_reporting(routes))
            print("ready", flush=True)


async def _keep_reporting(routes: FeedRoutes) -> None:
    """Whichever API process is asked for the stats then knows the others' work."""
    while True:
        await asyncio.sleep(_REPORT_EVERY_S)
        with suppress(StoreUnavailable):
            await routes.report_counts()


def _idea(name: str) -> str:
    try:
        return " ".join((strategy_named(name).__doc__ or "").split("\n\n")[0].split())
    except InputError as error:
        # One broken package must not stop the strategies that work.
        return str(error)


def _settings(contender: Contender) -> Settings:
    return msgspec.convert(contender.settings, Settings)


def _layout(contender: Contender) -> Layout:
    return strategy_named(contender.impl).layout(_settings(contender))


def _seeding(deployment: Deployment) -> "Seeding | None":
    if deployment.dataset_file is None:
        return None
    from fanbench_impls.feed.seeding import Seeding

    contender = deployment.contender
    return Seeding(Path(deployment.dataset_file), _layout(contender), _settings(contender))


def _with_backend(deployment: Deployment, act: Callable[[Backend], Awaitable[T]]) -> T:
    contender = deployment.contender

    async def run() -> T:
        return await act(BACKENDS[contender.store](deployment.urls, deployment.namespace, _settings(contender)))

    try:
        return uvloop.run(run())
    except StoreUnavailable as error:
        raise ServiceError(
            f"the {contender.store} store cannot be used: {error}. "
            "If it is your own, check store.url and that the server is up"
        ) from None

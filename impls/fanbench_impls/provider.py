"""The base class of every system's provider.

A provider is used in two places. In the harness's process it describes a contender, seeds and measures its store, and
gives the command lines of its processes. Each of those processes then calls `run` with its role.
"""

import asyncio
import sys
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import uvloop
from msgspec.structs import fields, replace

from fanbench.core.deployment import Deployment
from fanbench.core.errors import InputError, ServiceError
from fanbench.core.footprint import DatasetSize, Footprint
from fanbench.core.own_strategies import class_in_file
from fanbench.core.summary import Profile
from fanbench.core.workload import Contender
from fanbench_impls.clients.servers import Servers
from fanbench_impls.serving.clock import Clock, VirtualClock, clock_of
from fanbench_impls.serving.errors import StoreUnavailable
from fanbench_impls.serving.http import Routes
from fanbench_impls.serving.scheduler import Scheduler, WallClockScheduler
from fanbench_impls.serving.server import serve
from fanbench_impls.serving.stepping import SteppedScheduler
from fanbench_impls.serving.strategies import StrategyRegistry
from fanbench_impls.serving.strategy_files import OWN_CODE

S = TypeVar("S", bound=msgspec.Struct)
T = TypeVar("T")
API, WORKER = "api", "worker"


@dataclass(frozen=True)
class Process:
    """One running process of a deployment. It lives for as long as any of its tasks does."""

    role: str
    deployment: Deployment
    servers: Servers
    tasks: asyncio.TaskGroup
    clock: Clock
    scheduler: Scheduler

    @property
    def is_stepped(self) -> bool:
        return self.deployment.stepped_from_ms is not None

    def serve(self, routes: Routes) -> None:
        self.tasks.create_task(serve(self.scheduler.around(routes), self.deployment.host, self.deployment.port))


class BaseProvider(ABC, Generic[S]):
    """A system sets the two attributes and writes the abstract methods."""

    strategies: StrategyRegistry[Any]
    settings_type: type[S]

    @abstractmethod
    def stores(self) -> Mapping[str, tuple[str, ...]]:
        """Names each store, with the servers that it may need."""

    @abstractmethod
    def services(self, contender: Contender) -> tuple[str, ...]:
        """Names the servers that this contender needs. The first holds the data."""

    @abstractmethod
    def profile(self, contender: Contender, dataset_file: Path) -> Profile:
        """Describes the contender for the report."""

    @abstractmethod
    def roles(self, deployment: Deployment) -> list[str]:
        """Gives the role of each process to start."""

    @abstractmethod
    async def prepare(self, servers: Servers, deployment: Deployment) -> None:
        """Creates the namespace, and loads the dataset file into it if there is one."""

    @abstractmethod
    async def count_bytes(self, servers: Servers, deployment: Deployment) -> int | None:
        """Measures what is stored. The deployment may name only some of its servers, and each has to answer."""

    @abstractmethod
    async def start(self, process: Process) -> None:
        """Starts the tasks of one process, and returns when it is ready."""

    async def prepare_shared(self, servers: Servers, deployment: Deployment) -> None:
        """A system whose dataset file differs between repeats loads only what they share."""
        await self.prepare(servers, deployment)

    async def prepare_repeat(self, servers: Servers, deployment: Deployment) -> None:
        """Such a system adds the rest here."""

    async def remove(self, servers: Servers, deployment: Deployment) -> None:
        await servers.remove()

    def has_cache(self, contender: Contender) -> bool:
        return False

    async def clear_cache(self, servers: Servers, deployment: Deployment) -> None:
        """A system whose `has_cache` can be true empties the cache here."""

    def settings(self, contender: Contender) -> S:
        return msgspec.convert(contender.settings, self.settings_type)

    def implementations(self) -> Mapping[str, str]:
        return self.strategies.descriptions()

    def own_settings(self, impls: Sequence[str]) -> Mapping[str, Mapping[str, Any]]:
        """An unknown name is passed over here, and refused when the contenders are chosen."""
        installed = {name.lower(): name for name in self.strategies.names_here()}
        names = [name if class_in_file(name) else installed.get(name.strip().lower()) for name in impls or installed]
        return {name: self.strategies.find(name).settings.types for name in filter(None, names)}

    def completed(self, contender: Contender) -> Contender:
        found, given = self.strategies.find(contender.source or contender.impl), contender.settings
        try:
            own = found.settings.values(given)
        except ValueError as error:
            raise InputError(f"{contender.impl}: {error}") from None
        keys = {field.encode_name for field in fields(self.settings(contender))}
        return replace(contender, settings={key: given[key] for key in given if key in keys} | own, code=found.hashes)

    def can_shard(self, contender: Contender) -> bool:
        return False

    def footprints(self, contender: Contender, size: DatasetSize) -> Mapping[str, Footprint]:
        return {}

    def embedded_roles(self, contender: Contender) -> Mapping[str, str]:
        return {}

    def seeded_names(self, contender: Contender, dataset_file: Path) -> Sequence[str]:
        return ()

    def commands(self, deployment: Deployment, saved_at: Path) -> list[tuple[str, list[str]]]:
        program = [sys.executable, "-P", "-m", "fanbench_impls.serving"]
        return [(role, [*program, role, str(saved_at)]) for role in self.roles(deployment)]

    def seed(self, deployment: Deployment) -> None:
        if deployment.urls:
            _with_servers(deployment, self.prepare)

    def can_restore(self, contender: Contender) -> bool:
        return False

    def seed_shared(self, deployment: Deployment) -> None:
        _with_servers(deployment, self.prepare_shared)

    def seed_repeat(self, deployment: Deployment) -> None:
        _with_servers(deployment, self.prepare_repeat)

    def stored_bytes(self, deployment: Deployment) -> int | None:
        return _with_servers(deployment, self.count_bytes) if deployment.urls else None

    def drop_cache(self, deployment: Deployment) -> bool:
        if has_cache := bool(deployment.urls) and self.has_cache(deployment.contender):
            _with_servers(deployment, self.clear_cache)
        return has_cache

    def clean(self, deployment: Deployment) -> None:
        _with_servers(deployment, self.remove)

    async def run(self, role: str, deployment: Deployment) -> None:
        async with Servers(deployment.urls, deployment.namespace) as servers, asyncio.TaskGroup() as tasks:
            if not deployment.urls:
                # The store is in this process's memory, where `seed` could not reach it.
                await self.prepare(servers, deployment)
            clock = clock_of(deployment)
            scheduler = SteppedScheduler(clock) if isinstance(clock, VirtualClock) else WallClockScheduler(tasks)
            await self.start(Process(role, deployment, servers, tasks, clock, scheduler))
            print("ready", flush=True)


def _with_servers(deployment: Deployment, act: Callable[[Servers, Deployment], Awaitable[T]]) -> T:
    async def run() -> T:
        async with Servers(deployment.urls, deployment.namespace) as servers:
            return await act(servers, deployment)

    try:
        with OWN_CODE.blamed():
            return uvloop.run(run())
    except StoreUnavailable as error:
        raise ServiceError(
            f"the {deployment.contender.store} store cannot be used: {error}. "
            "If it is your own, check store.url and that the server is up"
        ) from None

"""Starts a contender on a fresh store, and takes both down again."""

import secrets
import socket
import sys
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from fanbench.core.deployment import Deployment, Provider, Stats, server_of, shard_names
from fanbench.core.errors import InputError, ServiceError
from fanbench.core.own_strategies import changed_files
from fanbench.core.secrets import redact_url
from fanbench.core.system import PreparedWorkload
from fanbench.core.workload import Contender, Store
from fanbench.generator.client import Client
from fanbench.generator.target import Target
from fanbench.machine.affinity import Affinity
from fanbench.machine.ports import reserved_port
from fanbench.machine.processes import Child, Supervisor
from fanbench.runner.deploy.snapshots import Snapshot, Snapshots
from fanbench.runner.network.relays import Relays
from fanbench.runner.network.urls import check_can_relay, relayed
from fanbench.runner.protocols import RunningTarget, Show, TrialSpec
from fanbench.servers.environment import as_client_of, client_environment
from fanbench.servers.interference import interference_check
from fanbench.servers.registry import SERVERS
from fanbench.servers.server import Restorable, Setup

# A store inside the API process loads the dataset as it starts.
_START_TIMEOUT_S = 600
OWN_SERVER = "the user's own"
# A fault's name for whichever server holds the data.
STORE = "store"
API = "api"
_CACHE = "cache"
# It starts its shards itself, and one URL leads to all of them.
_CLUSTER = "redis-cluster"


@dataclass(frozen=True)
class Part:
    """Some of the processes of a deployment whose others run elsewhere. Its data outlives them."""

    namespace: str
    role: str | None = None


def _address_of(host: str) -> str:
    return str(socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)[0][4][0])


@contextmanager
def _explained_by(interference: Callable[[], list[str]]) -> Iterator[None]:
    """A process that finds its keys evicted fails with a message that does not say so."""
    try:
        yield
    except ServiceError as error:
        if not (causes := interference()):
            raise
        raise ServiceError(f"{'; '.join(causes)}. The trial could not start: {error}") from None


class LocalDeployer:
    def __init__(
        self,
        system: str,
        provider: Provider,
        store: Store,
        supervisor: Supervisor,
        affinity: Affinity,
        address: Target | None = None,
        shards_are_optional: bool = False,
    ) -> None:
        """The URLs of `store` name servers of the user's, which take the place of those that we would start."""
        self._system = system
        self._provider = provider
        self._store = store
        self._supervisor = supervisor
        self._affinity = affinity
        self._address = address
        """Where the API listens in a trial, if not on loopback."""
        self._shards_are_optional = shards_are_optional
        """Whether a contender that cannot be sharded runs on one server, and is not refused."""
        self._servers = {name: server() for name, server in SERVERS.items()}
        self._own: dict[str, str] = {}
        """The same URLs, by server."""
        self._snapshots: Snapshots | None = None

    def restore_from(self, snapshots: Snapshots) -> None:
        """From now on, trials start from a snapshot where they can. All of them must have the same dataset."""
        self._snapshots = snapshots

    def place_urls(self, contenders: Sequence[Contender]) -> None:
        """Find out which server each of the user's URLs names."""
        possible = list(dict.fromkeys(name for each in contenders for name in self._provider.stores()[each.store]))
        for url in self._store.urls:
            if self._own.setdefault(name := self._server_at(url, possible), url) != url:
                raise InputError(f"store.url names two {name} servers; keep one")

    def locate(self, contenders: Sequence[Contender], announce: Callable[[str], None]) -> dict[str, str]:
        """Make sure that every server can be had, and return their versions."""
        self.place_urls(contenders)
        for contender in contenders:
            self._check_shards(contender)
            self._check_rtt(contender)
            if own := {name: self._own[name] for name in self._provider.services(contender) if name in self._own}:
                # Any question shows whether they answer, before there is a run folder to leave empty.
                self._provider.stored_bytes(self._deployment(contender, own))
        return {
            name: OWN_SERVER if name in self._own else self._servers[name].locate(self._supervisor, announce)
            for name in self.servers_of(contenders)
        }

    def servers_of(self, contenders: Sequence[Contender]) -> list[str]:
        return list(dict.fromkeys(name for each in contenders for name in self._provider.services(each)))

    def is_own(self, server: str) -> bool:
        return server in self._own

    def can_shard(self, contender: Contender) -> bool:
        return self._provider.can_shard(contender) and not self.is_own(self._provider.services(contender)[0])

    def _check_shards(self, contender: Contender) -> None:
        if (shards := self._store.shards) is None or self._shards_are_optional or self.can_shard(contender):
            return
        if self._provider.can_shard(contender):
            if shards > 1 or self.is_own(_CLUSTER):
                raise InputError(
                    "store.shards is the number of servers that fanbench starts, and store.url names yours"
                )
        elif shards > 1:
            raise InputError(
                f"{self._system} on {contender.store} cannot be sharded, so leave store.shards out. It is for the feed "
                "and the social product on redis or redis-cluster, and in a gate both commits must support it"
            )

    def _check_rtt(self, contender: Contender) -> None:
        if not self._store.rtt_s:
            return
        if not (servers := self._provider.services(contender)):
            raise InputError(
                f"the {contender.store} store is inside the API process, so store.rtt has nothing to delay"
            )
        if sys.platform != "linux":
            raise InputError("store.rtt needs Linux, whose timers are fine enough for it")
        for name in self._own.keys() & servers:
            check_can_relay(self._own[name])

    def _store_of(self, contender: Contender) -> Store:
        return self._store if self._store.shards and self.can_shard(contender) else replace(self._store, shards=None)

    def _instances(self, contender: Contender) -> list[str]:
        """Names the contender's servers, with each shard by itself."""
        names = list(self._provider.services(contender))
        if (shards := self._store_of(contender).shards) and names[0] != _CLUSTER:
            names[:1] = shard_names(names[0], shards)
        return names

    def durability_of(self, server: str) -> str:
        return "your own server's" if server in self._own else self._servers[server].durability(self._store.durable)

    def roles_of(self, contender: Contender) -> list[str]:
        return [role for role, _ in self._provider.commands(self._deployment(contender, {}), Path())]

    def embedded_roles(self, contender: Contender) -> Mapping[str, str]:
        return self._provider.embedded_roles(contender)

    def _server_at(self, url: str, needed: Sequence[str]) -> str:
        try:
            parts = urlsplit(url)
            _ = parts.port
        except ValueError:
            raise InputError(f"store.url {redact_url(url)!r} is not a URL; percent-encode any password") from None
        for name in needed:
            if parts.scheme in self._servers[name].schemes:
                return name
        schemes = ", ".join(f"{scheme}://" for name in needed for scheme in self._servers[name].schemes)
        raise InputError(f"store.url must begin with one of {schemes}" if schemes else "this store takes no store.url")

    @contextmanager
    def start(self, spec: TrialSpec, show: Show) -> Iterator[tuple[RunningTarget, PreparedWorkload]]:
        prepared, file = spec.prepared, spec.prepared.dataset_file
        if prepared.bind is not None and file is not None:
            prepared = prepared.bind(prepared, self._provider.seeded_names(spec.contender, file))
        dataset = (file, prepared.present_ms) if file else None
        snapshot = self.snapshot_of(spec.contender, file, show) if file else None
        with self.running(spec.contender, dataset, show, self._address, spec.counts_only, snapshot=snapshot) as target:
            yield target, prepared

    def snapshot_of(self, contender: Contender, dataset_file: Path, announce: Callable[[str], None]) -> Snapshot | None:
        """The first trial starts from the snapshot too, so that all repeats are on equal terms."""
        servers = self._restorable(contender)
        if self._snapshots is None or not servers or not self._provider.can_restore(contender):
            return None

        def take(folder: Path) -> Snapshot:
            announce("seeding")
            with ExitStack() as stack:
                setup, urls = Setup(self._supervisor, stack, self._affinity.server, self._store), {}
                for name, server in servers.items():
                    (folder / name).mkdir()
                    urls[name] = stack.enter_context(server.recording(setup, folder / name))
                deployment = replace(self._deployment(contender, urls), dataset_file=str(dataset_file))
                with as_client_of(urls):
                    empty_bytes = self._provider.stored_bytes(deployment)
                    self._provider.seed_shared(deployment)
            return Snapshot(folder, deployment.namespace, empty_bytes)

        return self._snapshots.get((self, contender.label), take)

    def _restorable(self, contender: Contender) -> dict[str, Restorable]:
        """Returns the contender's servers if all of them can be restored, and otherwise none."""
        names = self._instances(contender)
        ours = {name: self._servers[server_of(name)] for name in names if name not in self._own}
        found = {name: each for name, each in ours.items() if isinstance(each, Restorable) and each.can_restore}
        # What a durable server writes to its log depends on how its data came there.
        return dict(found) if len(found) == len(names) and not self._store.durable else {}

    @contextmanager
    def running(
        self,
        contender: Contender,
        dataset: tuple[Path | None, int] | None,
        announce: Callable[[str], None],
        address: Target | None = None,
        stepped: bool = False,
        part: Part | None = None,
        snapshot: Snapshot | None = None,
    ) -> Iterator[RunningTarget]:
        """`dataset` is its file, if it has one, and the moment at which its history ends."""
        file = dataset[0] if dataset else None
        with ExitStack() as stack:
            children: list[Child] = []
            urls: dict[str, str] = {}
            ours: dict[str, str] = {}
            setup = Setup(self._supervisor, stack, self._affinity.server, self._store_of(contender), ours)
            for name in self._instances(contender):
                if name in self._own:
                    urls[name] = self._own[name]
                    continue
                announce(f"{'restoring' if snapshot else 'starting'} {name}")
                started, ours[name] = (
                    self._restorable(contender)[name].restore(setup, snapshot.folder / name)
                    if snapshot
                    else self._servers[server_of(name)].start(setup)
                )
                urls[name] = ours[name]
                children += started
            deployment = replace(self._deployment(contender, urls), dataset_file=str(file) if file else None)
            if named_by := part or snapshot:
                deployment = replace(deployment, namespace=named_by.namespace)
            if stepped:
                deployment = replace(deployment, stepped_from_ms=dataset[1] if dataset else 0)
            with as_client_of(ours):
                empty_bytes = snapshot.empty_bytes if snapshot else self._provider.stored_bytes(deployment)
            if self._own.keys() & urls and part is None:
                stack.callback(self._clean, deployment, ours, announce)
            interference = self._check_own_servers(contender) if part is None else list
            with _explained_by(interference):
                announce("seeding")
                with as_client_of(ours):
                    (self._provider.seed_repeat if snapshot else self._provider.seed)(deployment)

                announce("starting")
                host = address.host if address else deployment.host
                target = Target(host, stack.enter_context(reserved_port(host, address.port if address else 0)))
                offset_ms = dataset[1] - time.time_ns() // 1_000_000 if dataset else 0
                deployment = replace(deployment, host=_address_of(host), port=target.port, clock_offset_ms=offset_ms)
                # Only the services go through the relays. On a virtual clock, a delay would change nothing.
                relays, served = None, deployment
                if self._store.rtt_s and not stepped:
                    relays = Relays(self._store.rtt_s, self._supervisor, stack, self._affinity.relay)
                    with as_client_of(ours):
                        served = replace(deployment, urls={name: relayed(name, urls[name], relays) for name in urls})
                children += self._start(served, ours, target, stack, part.role if part else None)

            def spoilt_by() -> list[str]:
                return [*interference(), *(relays.failures() if relays else ())]

            def stored_bytes() -> int | None:
                with suppress(ServiceError), as_client_of(ours):
                    if (used := self._provider.stored_bytes(deployment)) is not None and empty_bytes is not None:
                        return max(0, used - empty_bytes)
                return None

            def drop_cache() -> bool:
                with as_client_of(ours):
                    return self._provider.drop_cache(deployment)

            yield RunningTarget(
                target,
                children,
                Stats(0),
                True,
                next(iter(urls), ""),
                stored_bytes,
                drop_cache,
                spoilt_by,
                relays,
                partial(self.embedded_roles, contender),
            )

    def _check_own_servers(self, contender: Contender) -> Callable[[], list[str]]:
        servers = holding_data = self._provider.services(contender)
        if contender.settings.get(_CACHE):
            # A server that the contender does not need with its cache off holds nothing but the cache.
            holding_data = self._provider.services(replace(contender, settings=contender.settings | {_CACHE: False}))
        checks = [
            interference_check(name, self._own[name], name not in holding_data) for name in servers if name in self._own
        ]
        return lambda: [sentence for check in checks for sentence in check()]

    def _deployment(self, contender: Contender, urls: dict[str, str]) -> Deployment:
        return Deployment(system=self._system, contender=contender, port=0, urls=urls, namespace=secrets.token_hex(4))

    def _start(
        self, deployment: Deployment, ours: Collection[str], target: Target, stack: ExitStack, only_role: str | None
    ) -> list[Child]:
        if changed := changed_files(deployment.contender.code):
            raise InputError(f"{changed[0]} has changed since the run began, and its trials must all run the same code")
        saved_at = self._supervisor.new_path("deployment.json")
        saved_at.write_bytes(msgspec.json.encode(deployment))
        environment = client_environment(ours)
        children = [
            stack.enter_context(self._supervisor.start(role, command, self._affinity.server, environment=environment))
            for role, command in self._provider.commands(deployment, saved_at)
            if only_role in (None, role)
        ]
        for child in children:
            child.becomes_ready(partial(child.said, "ready"), _START_TIMEOUT_S)
        if only_role in (None, API):
            with closing(Client(target, timeout_s=5)) as client:
                api = next(child for child in children if child.role == API)
                api.wait_until(lambda: client.get("/healthz")[0] == 200, _START_TIMEOUT_S / 10)
        return children

    def _clean(self, deployment: Deployment, ours: Collection[str], announce: Callable[[str], None]) -> None:
        announce("removing its data")
        try:
            with as_client_of(ours):
                self._provider.clean(deployment)
        except ServiceError as error:
            raise ServiceError(
                f"{error}. What is stored under fanbench's name {deployment.namespace} was left there"
            ) from None

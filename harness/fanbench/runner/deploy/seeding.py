"""Brings a user's service to the start of a trial through its API: the contract's, or the one that a file maps."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial

from msgspec.structs import replace

from fanbench.core.deployment import Stats
from fanbench.core.errors import ServiceError
from fanbench.core.history import describe_status, is_ok
from fanbench.core.routes import HEALTH, STATS, RouteMap
from fanbench.core.system import ApiSeeder, PreparedWorkload, Send
from fanbench.core.workload import Load
from fanbench.generator.client import Client
from fanbench.generator.encoding import encode_request
from fanbench.generator.fetcher import send_all
from fanbench.generator.mapped_client import MappedClient
from fanbench.generator.setup import after_setup
from fanbench.generator.target import Target
from fanbench.runner.deploy.mapped import mapped
from fanbench.runner.drive.drain import DrainCheck, EmptyBacklog, UnchangedAnswers, read_stats

_TIMEOUT_S = 30.0
_AT_ONCE = 8
_READY_TIMEOUT_S, _RUNNING_READY_TIMEOUT_S = 60.0, 1.0


class ServiceApi:
    def __init__(self, target: Target, mapping: RouteMap | None) -> None:
        self._target, self._mapping = target, mapping
        self.client = Client(target, _TIMEOUT_S) if mapping is None else MappedClient(target, mapping, _TIMEOUT_S)
        self._send: Send = partial(send_all, target, at_once=_AT_ONCE, timeout_s=_TIMEOUT_S)
        if isinstance(self.client, MappedClient):
            self._send = partial(self.client.send, at_once=_AT_ONCE)

    def wait_until_ready(self, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        while obstacle := self._why_not_ready():
            if time.monotonic() > deadline:
                raise ServiceError(f"{self._target.url} is not ready: {obstacle}")
            time.sleep(0.1)

    def _why_not_ready(self) -> str:
        if self._mapping is not None and HEALTH.name not in self._mapping.routes:
            try:
                self.client.check_connection()
            except OSError:
                return "it takes no connections"
            return ""
        status, _ = self.client.get(HEALTH.path)
        if self._mapping is None:
            # Any other answer comes from a service that is up, and has no health route.
            return "" if 0 < status < 500 else f"{HEALTH.path} gave {describe_status(status)}"
        route = f"the route [{HEALTH.name}] of {self._mapping.file_name}"
        return "" if is_ok(status) else f"{route} must succeed, and gave {describe_status(status)}"

    def try_out(self, seeder: ApiSeeder) -> None:
        try:
            seeder.try_out(self._send, reads_back=self._mapping is not None)
        except ServiceError as error:
            if self._mapping is not None:
                raise
            raise ServiceError(
                f"{error}. If {self._target.url} has routes of its own, map them with --routes"
            ) from None
        if self._mapping is not None and STATS.name in self._mapping.routes:
            self._send([encode_request("GET", STATS.path)])

    def seeded(self, prepared: PreparedWorkload, load: Load, is_empty: bool) -> tuple[PreparedWorkload, Stats | None]:
        """Returns the workload as it applies to this service, and its stats once it has worked off the seeding."""
        assert prepared.api_seeder is not None
        prepared, client = prepared.api_seeder.seeded(prepared, self._send, is_empty), self.client
        if self._mapping is not None:
            prepared = mapped(prepared, self._mapping)
        assert prepared.checker is not None
        check: DrainCheck = EmptyBacklog(lambda: stats.backlog if (stats := read_stats(client)) else None)
        if read_stats(client) is None:
            check = UnchangedAnswers(prepared.checker, client, load.quiet_s)
        deadline = time.monotonic() + max(load.drain_s, _READY_TIMEOUT_S)
        while check.drained_at() is None:
            if time.monotonic() > deadline:
                raise ServiceError(f"{self._target.url} had not worked off its seeding in time; raise load.drain")
            time.sleep(check.gap_s)
        return prepared, read_stats(client)


@contextmanager
def ready_api(target: Target, mapping: RouteMap | None, load: Load, may_be_starting: bool) -> Iterator[ServiceApi]:
    """Waits for the service, and sends the set-up of its routes file."""
    if mapping is not None:
        mapping = replace(mapping, prefix=target.prefix)
    with closing((api := ServiceApi(target, mapping)).client):
        api.wait_until_ready(_READY_TIMEOUT_S if may_be_starting else _RUNNING_READY_TIMEOUT_S)
    if mapping is not None and mapping.script.setup:
        mapping = replace(mapping, script=after_setup(mapping.script, target, load.timeout_s))
    with closing((api := ServiceApi(target, mapping)).client):
        yield api

"""The user's own services: those that are running, and those that fanbench starts from a command."""

import os
import ssl
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial

import msgspec

from fanbench.core.errors import ServiceError
from fanbench.core.history import describe_status
from fanbench.core.summary import EXTERNAL, Note, Profile
from fanbench.core.system import PreparedWorkload
from fanbench.core.workload import Contender
from fanbench.load.client import Client
from fanbench.load.fetcher import send_all
from fanbench.load.setup import after_setup
from fanbench.load.target import Target
from fanbench.machine.affinity import Affinity
from fanbench.machine.processes import Supervisor
from fanbench.machine.usage import ResourceMeter
from fanbench.machine.watched import WatchedProcess
from fanbench.runner.deploy.command import ServeCommand, address_of
from fanbench.runner.drive.drain import DrainCheck, EmptyBacklog, UnchangedAnswers, read_stats
from fanbench.runner.protocols import RunningTarget, Show, TrialSpec

IMPL = "target"

_CONNECT_TIMEOUT_S = 10.0
_SEEDING_TIMEOUT_S = 30.0
_SEEDING_AT_ONCE = 8
_RESET_TIMEOUT_S = 600.0
_READY_TIMEOUT_S = 60.0


@dataclass(frozen=True)
class WatchedTarget:
    target: Target
    process: WatchedProcess

    def check(self) -> bool:
        """Returns whether the process is known to be the one that listens."""
        return self.process.check_serves(address_of(self.target))


Service = Target | WatchedTarget | ServeCommand


@dataclass(frozen=True)
class ExternalTargets:
    targets: Sequence[Target] = ()
    reset: str | None = None
    """A shell command that empties the targets."""
    serve: Sequence[ServeCommand] = ()
    """How to start each service for each trial. There is one for each target, or there are no targets."""
    watched: Sequence[WatchedProcess] = ()
    """The process behind each target, or none at all."""

    @property
    def are_measured(self) -> bool:
        return bool(self.serve or self.watched)

    def services(self) -> Sequence[Service]:
        return self.serve or list(map(WatchedTarget, self.targets, self.watched)) or self.targets

    def contenders(self) -> dict[str, tuple[Contender, Service]]:
        services, found = self.services(), {}
        for at, service in enumerate(services):
            label = IMPL if len(services) == 1 else f"{IMPL} {at + 1}"
            settings = {"url": self.targets[at].url} if self.targets else {}
            found[label] = Contender(label, IMPL, EXTERNAL, settings), service
        return found

    def check(self) -> None:
        """Finds what it can before the first trial."""
        for service in self.services():
            if isinstance(service, ServeCommand):
                service.check_unused()
            elif isinstance(service, WatchedTarget):
                service.check()
                check_reachable(service.target)
            # A reset hook may be what starts the service.
            elif self.reset is None:
                check_reachable(service)

    def notes(self, prepared: PreparedWorkload) -> list[Note]:
        notes = [
            Note(
                f"fanbench cannot see whether the process of --pid is the one behind {each.target.url}, since it "
                "belongs to another user or is in a container. The CPU and memory are that process's either way.",
                "warning",
            )
            for each in self.services()
            if isinstance(each, WatchedTarget) and not each.check()
        ]
        if prepared.api_seeder is None or not self.services():
            return notes
        text = "A target's CPU and memory are not measured, and fanbench's settings do not apply to it."
        if self.are_measured:
            text = (
                "A target's CPU and memory are those of its process and that one's children, without any database "
                "that runs apart from them. fanbench's settings do not apply to it."
            )
        notes.append(Note(text))
        if self.reset is None and not self.serve:
            notes.append(
                Note("Without --reset, each trial adds its own dataset and writes to what the target already holds.")
            )
        return notes


def profile_of(service: Service) -> Profile:
    target = service if isinstance(service, Target) else service.target
    return Profile(idea=f"Your service at {target.url}." if target else "Your service.")


def check_reachable(target: Target) -> None:
    """Sends nothing, and closes at once: some servers can do nothing else while a connection is silent."""
    try:
        Client(target, _CONNECT_TIMEOUT_S).check_connection()
    except ssl.SSLCertVerificationError as error:
        raise ServiceError(
            f"the certificate of {target.url} is not trusted: {error.verify_message}; "
            "name its authority's file in SSL_CERT_FILE, or use --insecure"
        ) from None
    except OSError as error:
        cause = os.strerror(error.errno) if isinstance(error, ConnectionError) and error.errno else error.strerror
        advice = "check the URL and that the service is up"
        raise ServiceError(f"cannot connect to {target.url}: {cause or error}; {advice}") from None


@dataclass(frozen=True)
class ExternalDeployer:
    service: Service
    reset: str | None
    supervisor: Supervisor
    affinity: Affinity

    @contextmanager
    def start(self, spec: TrialSpec, show: Show) -> Iterator[tuple[RunningTarget, PreparedWorkload]]:
        if isinstance(self.service, Target):
            yield self._seeded(RunningTarget(self.service), spec, show)
        elif isinstance(self.service, WatchedTarget):
            process = self.service.process
            self.service.check()
            seeded = self._seeded(RunningTarget(self.service.target, [process]), spec, show)
            # The reset hook may have replaced it.
            is_confirmed, meter = self.service.check(), ResourceMeter([process])
            yield seeded
            if not is_confirmed and process.exit_status is None and not meter.costs()[0].cpu_s:
                raise ServiceError(
                    f"--pid {process.pid} used no CPU in a whole trial, so it is not behind its --target"
                )
        else:
            show("starting")
            with self.service.running(self.supervisor, self.affinity) as (child, address):
                yield self._seeded(RunningTarget(address, [child]), spec, show)

    def _seeded(self, target: RunningTarget, spec: TrialSpec, show: Show) -> tuple[RunningTarget, PreparedWorkload]:
        address, prepared, load = target.address, spec.prepared, spec.workload.load
        if self.reset is not None:
            show("resetting")
            _run_hook(self.reset, address)
        if (script := prepared.trace.script) is not None and script.setup:
            show("setting up")
            trace = msgspec.structs.replace(prepared.trace, script=after_setup(script, address, load.timeout_s))
            return target, replace(prepared, trace=trace)
        if prepared.api_seeder is None:
            return target, prepared
        with closing(Client(address, _SEEDING_TIMEOUT_S)) as client:
            _wait_until_ready(client, address, _READY_TIMEOUT_S if self.reset or target.children else 1)
            show("seeding through its API")
            send = partial(send_all, address, at_once=_SEEDING_AT_ONCE, timeout_s=_SEEDING_TIMEOUT_S)
            prepared = prepared.api_seeder.seeded(prepared, send, is_empty=self.reset is not None)
            assert prepared.checker is not None
            check: DrainCheck = EmptyBacklog(lambda: stats.backlog if (stats := read_stats(client)) else None)
            if read_stats(client) is None:
                check = UnchangedAnswers(prepared.checker, client, load.quiet_s)
            deadline = time.monotonic() + max(load.drain_s, _READY_TIMEOUT_S)
            while check.drained_at() is None:
                if time.monotonic() > deadline:
                    raise ServiceError(f"{address.url} had not worked off its seeding in time; raise load.drain")
                time.sleep(check.gap_s)
            return replace(target, stats_before=read_stats(client)), prepared


def _run_hook(command: str, target: Target) -> None:
    # Not one of our children: a hook that restarts the service must be able to leave it running.
    try:
        status = subprocess.run(
            command,
            shell=True,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            env=os.environ | {"FANBENCH_TARGET": target.direct_url},
            timeout=_RESET_TIMEOUT_S,
            check=False,
        ).returncode
    except subprocess.TimeoutExpired:
        raise ServiceError(f"the --reset command did not end within {_RESET_TIMEOUT_S:g} s") from None
    if status:
        raise ServiceError(f"the --reset command ended with status {status}")


def _wait_until_ready(client: Client, target: Target, timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while (status := client.get("/healthz")[0]) != 200:
        if time.monotonic() > deadline:
            raise ServiceError(f"{target.url}/healthz must answer 200, and gave: {describe_status(status)}")
        time.sleep(0.1)
